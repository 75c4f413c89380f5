package store

import (
	"context"
	"database/sql"
	"time"
)

// changeEvents runs a transaction that holds the lock on events.
func (s *Store) changeEvents(ctx context.Context, change func(*batch) error) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		b := s.newBatch(ctx, tx)
		if _, err := b.change(`UPDATE event_head SET newest = newest`); err != nil {
			return err
		}
		return change(b)
	})
}

// PruneEvents deletes the events that arrived before a time, a segment at a time so that other writers get their turn.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) error {
	segments, err := list(ctx, s, scanValue[int64],
		`SELECT segment FROM event_segments WHERE received < $1 UNION ALL SELECT (newest + 1) / $2 FROM event_head`, millis(before), segmentSize)
	if err != nil {
		return err
	}
	for _, segment := range segments {
		err := s.changeEvents(ctx, func(b *batch) error {
			if _, err := b.change(`DELETE FROM events WHERE seq >= $1 AND seq < $2 AND received < $3`, segment*segmentSize, (segment+1)*segmentSize, millis(before)); err != nil {
				return err
			}
			return b.reindexSegment(segment)
		})
		if err != nil {
			return err
		}
	}
	for _, statement := range []string{`DELETE FROM event_runs WHERE received < $1`, `DELETE FROM rule_counts WHERE hour < $1`, `DELETE FROM last_uses WHERE happened < $1`, `DELETE FROM erasures WHERE happened < $1`} {
		err := s.changeEvents(ctx, func(b *batch) error {
			_, err := b.change(statement, millis(before))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
