package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"example.com/policyd/internal/atomicfile"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

// Backup writes all data, as it is at one moment, to a SQLite file that only its owner can read.
func (s *Store) Backup(ctx context.Context, path string) error {
	return atomicfile.Replace(path, atomicfile.Private, func(file *os.File) error {
		if s.postgres {
			return s.copyToFile(ctx, file.Name())
		}
		_, err := s.db.ExecContext(ctx, `VACUUM INTO $1`, file.Name())
		return err
	})
}

func (s *Store) copyToFile(ctx context.Context, path string) error {
	file, err := Open(ctx, path)
	if err != nil {
		return err
	}
	tables, err := file.tables(ctx)
	if err == nil {
		err = file.write(ctx, func(tx *sql.Tx) error { return s.copyTo(ctx, tx, tables) })
	}
	return errors.Join(err, file.Close())
}

// Restore replaces all data with a backup's, in one transaction, using scratch for a copy of it.
// Tokens and devices that are revoked or retired now stay so, and erased events stay erased.
func (s *Store) Restore(ctx context.Context, backup io.Reader, scratch string) error {
	path := filepath.Join(scratch, "backup.db") // opening migrates it
	from, err := openBackup(ctx, backup, path)
	if err != nil {
		return problem.New("bad-backup", "give a whole file that policy-server backup wrote", "cannot use the backup, so nothing was changed: %w", err)
	}
	defer from.Close()
	tables, err := from.tables(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(s.carryRevocations(ctx, from), s.carryErasures(ctx, from)); err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := from.copyTo(ctx, tx, tables); err != nil {
			return err
		}
		if newest, err := scanValue[int64](tx.QueryRowContext(ctx, `SELECT newest FROM head`)); err != nil {
			return err
		} else if newest > 0 {
			if err := markRestored(ctx, tx, "policy-server restore was run", time.Now()); err != nil {
				return err
			}
		}
		return restartServers(ctx, tx)
	})
}

func openBackup(ctx context.Context, backup io.Reader, path string) (*Store, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(file, backup)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	from, err := Open(ctx, path)
	if err != nil {
		return nil, err
	}
	verdict, err := scanValue[string](from.db.QueryRowContext(ctx, `PRAGMA quick_check`))
	if keys, _ := from.ServerKeys(ctx); err != nil || verdict != "ok" || len(keys) == 0 {
		return nil, errors.Join(errors.New("it is damaged, or not from policy-server"), from.Close())
	}
	return from, nil
}

func (s *Store) carryRevocations(ctx context.Context, to *Store) error {
	return to.write(ctx, func(tx *sql.Tx) error {
		carry := func(update, query string, args ...any) error {
			return each(ctx, s, func(row scanner) error {
				var id, word string
				var at int64
				err := row.Scan(&id, &word, &at)
				if err == nil {
					_, err = tx.ExecContext(ctx, update, id, word, at)
				}
				return err
			}, query, args...)
		}
		return errors.Join(
			carry(`UPDATE tokens SET revoked = $3 WHERE id = $1 AND hash = $2`, `SELECT id, hash, revoked FROM tokens WHERE revoked > 0`),
			carry(`UPDATE devices SET standing = $2, left_fleet = $3 WHERE id = $1`, `SELECT id, standing, left_fleet FROM devices WHERE standing <> $1`, api.Active))
	})
}
