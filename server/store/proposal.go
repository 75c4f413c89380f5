package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/trust"
)

// Proposal returns the release that waits for signatures, or ErrNotFound.
func (s *Store) Proposal(ctx context.Context) (api.Proposal, error) {
	return scanProposal(s.db.QueryRowContext(ctx, `SELECT proposal FROM head WHERE proposal IS NOT NULL`))
}

// lockProposal is [Store.Proposal] for a transaction that will change it.
func lockProposal(ctx context.Context, tx *sql.Tx) (api.Proposal, error) {
	return scanProposal(tx.QueryRowContext(ctx, `UPDATE head SET newest = newest WHERE proposal IS NOT NULL RETURNING proposal`))
}

func scanProposal(row scanner) (proposal api.Proposal, err error) {
	raw, err := scanValue[[]byte](row)
	if err == nil {
		err = json.Unmarshal(raw, &proposal)
	}
	return proposal, err
}

// Propose replaces the proposal, or returns ErrConflict if its base is no longer the newest release.
func (s *Store) Propose(ctx context.Context, proposal api.Proposal, notices ...Notice) error {
	raw, err := json.Marshal(proposal)
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := replaceProposal(ctx, tx, proposal.Sender, proposal.Release, fmt.Sprintf("proposal %.12s", proposal.ID)); err != nil {
			return err
		}
		if err := changeOne(ctx, tx, ErrConflict, `UPDATE head SET proposal = $1 WHERE newest = $2`, raw, proposal.Base); err != nil {
			return err
		}
		if err := queue(ctx, tx, notices); err != nil {
			return err
		}
		return record(ctx, tx, proposal.Sender, "sign proposal", describeProposal(proposal))
	})
}

// Withdraw drops the proposal, if there is one.
func (s *Store) Withdraw(ctx context.Context, actor string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		waiting, err := lockProposal(ctx, tx)
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE head SET proposal = NULL`); err != nil {
			return err
		}
		return record(ctx, tx, actor, "reject proposal", fmt.Sprintf("%s, signed by %s", describeProposal(waiting), waiting.Sender))
	})
}

// replaceProposal records that the waiting proposal gives way to another release, unless that is the one proposed.
func replaceProposal(ctx context.Context, tx *sql.Tx, actor string, next trust.Signed, name string) error {
	waiting, err := lockProposal(ctx, tx)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil || bytes.Equal(waiting.Release.Manifest, next.Manifest) {
		return err
	}
	return record(ctx, tx, actor, "replace proposal", fmt.Sprintf("%s, signed by %s, gives way to %s", describeProposal(waiting), waiting.Sender, name))
}

func describeProposal(p api.Proposal) string {
	text := fmt.Sprintf("proposal %.12s, after release %d", p.ID, p.Base)
	if manifest, err := bundle.ParseManifest(p.Release.Manifest); err == nil && manifest.Message != "" {
		text += fmt.Sprintf(": %.200q", manifest.Message)
	}
	return text
}
