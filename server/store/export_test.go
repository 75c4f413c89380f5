package store

import (
	"context"
	"database/sql"
)

// FillJournal adds entries, in one transaction.
func (s *Store) FillJournal(ctx context.Context, count int64) error {
	return s.write(ctx, func(tx *sql.Tx) (err error) {
		for i := int64(1); i <= count && err == nil; i++ {
			err = journal(ctx, tx, Revisions{"device": i})
		}
		return err
	})
}
