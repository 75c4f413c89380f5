package store

import (
	"context"
	"database/sql"
	"time"
)

// Notice is one event for the webhook.
type Notice struct {
	ID       string // the same for the same event, on every replica
	Body     []byte
	Attempts int64
}

// Queue adds the notices that were never queued before.
func (s *Store) Queue(ctx context.Context, notices ...Notice) error {
	return s.write(ctx, func(tx *sql.Tx) error { return queue(ctx, tx, notices) })
}

func queue(ctx context.Context, tx *sql.Tx, notices []Notice) error {
	for _, n := range notices {
		_, err := tx.ExecContext(ctx, `INSERT INTO notices (id, body, attempts, due) VALUES ($1, $2, 0, $3) ON CONFLICT DO NOTHING`,
			n.ID, n.Body, millis(time.Now()))
		if err != nil {
			return err
		}
	}
	return nil
}

// DueNotices returns the notices to send now, oldest first.
func (s *Store) DueNotices(ctx context.Context, now time.Time) ([]Notice, error) {
	return list(ctx, s, func(row scanner) (n Notice, err error) {
		err = row.Scan(&n.ID, &n.Body, &n.Attempts)
		return n, err
	}, `SELECT id, body, attempts FROM notices WHERE due > 0 AND due <= $1 ORDER BY due LIMIT 100`, millis(now))
}

// ClaimNotice takes one attempt at a notice for this replica, or returns ErrConflict.
// Unless it is closed, the notice is due again at retry.
func (s *Store) ClaimNotice(ctx context.Context, n Notice, retry time.Time) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		return changeOne(ctx, tx, ErrConflict, `UPDATE notices SET attempts = attempts + 1, due = $1 WHERE id = $2 AND attempts = $3 AND due > 0`,
			millis(retry), n.ID, n.Attempts)
	})
}

// RetryNotice sets when a claimed notice is next due. The zero time closes it.
func (s *Store) RetryNotice(ctx context.Context, id string, due time.Time) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE notices SET due = $1 WHERE id = $2 AND due > 0`, millis(due), id)
	return err
}
