package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"example.com/policyd/bundle"
)

// journalLength is how many entries are kept. A replica that is further behind reads the whole roster.
const journalLength = 2000

// Revisions says which devices a transaction changed, and the revision that it gave each.
type Revisions map[bundle.DeviceID]int64

// journal tells every replica of changed devices. It comes last in a transaction:
// its lock puts entries in the order of their commits, so that no reader skips one.
func journal(ctx context.Context, tx *sql.Tx, changed Revisions) error {
	if len(changed) == 0 {
		return nil
	}
	encoded, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	entry, err := scanValue[int64](tx.QueryRowContext(ctx, `UPDATE journal_end SET entry = entry + 1 RETURNING entry`))
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO journal (entry, devices) VALUES ($1, $2)`, entry, encoded); err != nil || entry%100 != 0 {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM journal WHERE entry <= $1`, entry-journalLength)
	return err
}

// JournalEnd returns the number of the newest entry.
func (s *Store) JournalEnd(ctx context.Context) (int64, error) {
	return scanValue[int64](s.db.QueryRowContext(ctx, `SELECT entry FROM journal_end`))
}

// Journal sums up the entries after one, and returns the last. It returns ErrNotFound if some are no longer kept.
func (s *Store) Journal(ctx context.Context, after int64) (changed Revisions, last int64, err error) {
	last = after
	err = each(ctx, s, func(row scanner) error {
		var entry int64
		var encoded []byte
		if err := row.Scan(&entry, &encoded); err != nil {
			return err
		}
		if last++; entry != last {
			return ErrNotFound
		}
		return json.Unmarshal(encoded, &changed)
	}, `SELECT entry, devices FROM journal WHERE entry > $1 ORDER BY entry`, after)
	return changed, last, err
}
