package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/internal/display"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
)

// Head is the newest release, and the server's signed word that it is.
type Head struct {
	Release int64 // 0 before the first
	Online  publish.Online

	Checkpoint int64 // the latest
	Restore    api.Restore
}

// Head returns what the repository now offers.
func (s *Store) Head(ctx context.Context) (h Head, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT newest, version, expires, tuf_timestamp, tuf_snapshot,
		checkpoint, restore_noticed, restore_cause, restore_release, restore_confirmed FROM head`).
		Scan(&h.Release, &h.Online.Version, (*millis)(&h.Online.Expires), &h.Online.Timestamp, &h.Online.Snapshot,
			&h.Checkpoint, (*millis)(&h.Restore.Noticed), &h.Restore.Cause, &h.Restore.Release, (*millis)(&h.Restore.Confirmed))
	return h, err
}

// Resign replaces the timestamp and snapshot, or returns ErrConflict if the head is no longer from.
func (s *Store) Resign(ctx context.Context, from Head, online publish.Online) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		return changeOne(ctx, tx, ErrConflict, `UPDATE head SET version = $1, expires = $2, tuf_timestamp = $3, tuf_snapshot = $4 WHERE version = $5`,
			online.Version, millis(online.Expires), online.Timestamp, online.Snapshot, from.Online.Version)
	})
}

// Publish makes a release the newest, or returns ErrConflict if base no longer is. Its effects go in the audit trail.
func (s *Store) Publish(ctx context.Context, base int64, roots trust.Chain, release api.Release, online publish.Online, effects ...string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := replaceProposal(ctx, tx, release.Publisher, release.Signed, fmt.Sprint("release ", release.Version)); err != nil {
			return err
		}
		err := changeOne(ctx, tx, ErrConflict, `UPDATE head SET newest = $1, version = $2, expires = $3, tuf_timestamp = $4, tuf_snapshot = $5, proposal = NULL WHERE newest = $6`,
			release.Version, online.Version, millis(online.Expires), online.Timestamp, online.Snapshot, base)
		if err != nil {
			return err
		}
		if err := notePublished(ctx, tx, release.Version); err != nil {
			return err
		}
		for _, root := range roots {
			if _, err := tx.ExecContext(ctx, `INSERT INTO roots (version, data) VALUES ($1, $2)`, root.Version(), root.Raw); err != nil {
				return err
			}
			if err := record(ctx, tx, release.Publisher, "change keys", fmt.Sprintf("trust root %d, %s", root.Version(), root.Digest())); err != nil {
				return err
			}
		}
		return addRelease(ctx, tx, release.Publisher, "publish", release, effects...)
	})
}

// Backfill puts back a past release, or returns ErrConflict if there is one of that number.
func (s *Store) Backfill(ctx context.Context, release api.Release) error {
	who := release.Publisher
	release.Publisher = "unknown, put back by " + who // the first sender is in nothing that was signed
	return s.write(ctx, func(tx *sql.Tx) error { return addRelease(ctx, tx, who, "put back", release) })
}

func addRelease(ctx context.Context, tx *sql.Tx, who, action string, release api.Release, effects ...string) error {
	err := changeOne(ctx, tx, ErrConflict, `INSERT INTO releases (`+releaseColumns+`) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		release.Version, release.Signed.Root, millis(release.Published), release.Publisher, release.Signed.Targets, release.Signed.Manifest)
	if err != nil {
		return err
	}
	detail := fmt.Sprintf("release %d under trust root %d", release.Version, release.Signed.Root)
	if len(effects) > 0 {
		detail += ": " + display.Text(strings.Join(effects, "; "))
	}
	return record(ctx, tx, who, action, detail)
}

// Roots returns every trust root, oldest first.
func (s *Store) Roots(ctx context.Context) ([][]byte, error) {
	return list(ctx, s, scanValue[[]byte], `SELECT data FROM roots ORDER BY version`)
}

const releaseColumns = `version, root, published, publisher, targets, manifest`

func scanRelease(row scanner) (r api.Release, err error) {
	err = row.Scan(&r.Version, &r.Signed.Root, (*millis)(&r.Published), &r.Publisher, &r.Signed.Targets, &r.Signed.Manifest)
	return r, err
}

// Release returns one release, or ErrNotFound.
func (s *Store) Release(ctx context.Context, version int64) (api.Release, error) {
	return scanRelease(s.db.QueryRowContext(ctx, `SELECT `+releaseColumns+` FROM releases WHERE version = $1`, version))
}

// Releases returns up to limit releases with versions below before, newest first.
func (s *Store) Releases(ctx context.Context, before int64, limit int) ([]api.Release, error) {
	return list(ctx, s, scanRelease, `SELECT `+releaseColumns+` FROM releases WHERE version < $1 ORDER BY version DESC LIMIT $2`, before, limit)
}

// Publications returns when each release was published.
func (s *Store) Publications(ctx context.Context) (attest.Publications, error) {
	all := attest.Publications{}
	return all, each(ctx, s, func(row scanner) error {
		var version int64
		var published time.Time
		err := row.Scan(&version, (*millis)(&published))
		all[version] = published
		return err
	}, `SELECT version, published FROM releases`)
}
