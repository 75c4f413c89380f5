package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/sync/object"
)

// The tables whose rows are named by digest.
const (
	bundlesTable = "bundles"
	objectsTable = "objects"
)

// digestsPerQuery keeps a statement within both databases' limits on parameters.
const digestsPerQuery = 500

// PutBundle stores a bundle file, once.
func (s *Store) PutBundle(ctx context.Context, b *bundle.Bundle) error {
	if b.Format == 1 { // never collected: a replica that is not yet upgraded could publish it without keeping it
		_, err := s.writer.ExecContext(ctx, `INSERT INTO bundles (digest, data) VALUES ($1, $2) ON CONFLICT DO NOTHING`, b.Digest, b.Raw)
		return err
	}
	return s.put(ctx, bundlesTable, map[bundle.Digest][]byte{b.Digest: b.Raw})
}

// PutObjects stores compressed objects, each once.
func (s *Store) PutObjects(ctx context.Context, objects map[bundle.Digest][]byte) error {
	return s.put(ctx, objectsTable, objects)
}

func (s *Store) put(ctx context.Context, table string, rows map[bundle.Digest][]byte) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		statements := &batch{ctx: ctx, tx: tx, statements: map[string]*sql.Stmt{}}
		for _, digest := range slices.Sorted(maps.Keys(rows)) { // in one order, so that two uploads cannot deadlock
			added, err := statements.change(`INSERT INTO `+table+` (digest, data) VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, rows[digest])
			if added && err == nil {
				_, err = statements.change(`INSERT INTO uploads (kind, digest, uploaded) VALUES ($1, $2, $3)`, table, digest, millis(time.Now()))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Bundle returns a bundle file, or ErrNotFound.
func (s *Store) Bundle(ctx context.Context, digest bundle.Digest) ([]byte, error) {
	return scanValue[[]byte](s.db.QueryRowContext(ctx, `SELECT data FROM bundles WHERE digest = $1`, digest))
}

// Object returns a compressed object, or ErrNotFound.
func (s *Store) Object(ctx context.Context, digest bundle.Digest) ([]byte, error) {
	return scanValue[[]byte](s.db.QueryRowContext(ctx, `SELECT data FROM objects WHERE digest = $1`, digest))
}

// Fetch returns the [bundle.Fetch] of the stored objects.
func (s *Store) Fetch(ctx context.Context) bundle.Fetch {
	return object.FetchEach(func(digest bundle.Digest) ([]byte, error) {
		compressed, err := s.Object(ctx, digest)
		if errors.Is(err, ErrNotFound) {
			err = object.Missing(digest)
		}
		return compressed, err
	})
}

// OpenBundle is [bundle.Open] for a stored bundle. It returns ErrNotFound if there is none.
func (s *Store) OpenBundle(ctx context.Context, digest bundle.Digest) (*bundle.Bundle, error) {
	return s.OpenCached(ctx, new(bundle.Cache), digest)
}

// OpenCached is [Store.OpenBundle] for one of many.
func (s *Store) OpenCached(ctx context.Context, cache *bundle.Cache, digest bundle.Digest) (*bundle.Bundle, error) {
	raw, err := s.Bundle(ctx, digest)
	if err != nil {
		return nil, err
	}
	return cache.Open(raw, s.Fetch(ctx))
}

// MissingObjects returns those of some objects that are not stored.
func (s *Store) MissingObjects(ctx context.Context, digests []bundle.Digest) ([]bundle.Digest, error) {
	missing := []bundle.Digest{}
	for some := range slices.Chunk(digests, digestsPerQuery) {
		stored, err := list(ctx, s, scanValue[bundle.Digest], `SELECT digest FROM objects WHERE digest IN (`+places(0, len(some))+`)`, arguments(some)...)
		if err != nil {
			return nil, err
		}
		for _, digest := range some {
			if !slices.Contains(stored, digest) {
				missing = append(missing, digest)
			}
		}
	}
	return missing, nil
}

// Keep saves uploads from [Store.CollectUploads] for good. What is found stored after it stays stored.
func (s *Store) Keep(ctx context.Context, bundles, objects []bundle.Digest) error {
	for table, digests := range map[string][]bundle.Digest{bundlesTable: bundles, objectsTable: objects} {
		for some := range slices.Chunk(digests, digestsPerQuery) {
			query := `DELETE FROM uploads WHERE kind = '` + table + `' AND digest IN (` + places(0, len(some)) + `)`
			if _, err := s.writer.ExecContext(ctx, query, arguments(some)...); err != nil {
				return err
			}
		}
	}
	return nil
}

// CollectUploads deletes what was uploaded before a time and never kept. It waits while a proposal may need it.
func (s *Store) CollectUploads(ctx context.Context, before time.Time) error {
	const due = -1 // marking a row locks it, so that a release cannot keep what is being deleted
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE uploads SET uploaded = $1 WHERE uploaded < $2 AND NOT EXISTS (SELECT 1 FROM head WHERE proposal IS NOT NULL)`, due, millis(before))
		if err != nil {
			return err
		}
		for _, table := range []string{bundlesTable, objectsTable} {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE digest IN (SELECT digest FROM uploads WHERE kind = $1 AND uploaded = $2)`, table, due); err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM uploads WHERE uploaded = $1`, due)
		return err
	})
}

func arguments(digests []bundle.Digest) []any {
	args := make([]any, len(digests))
	for i, digest := range digests {
		args[i] = digest
	}
	return args
}
