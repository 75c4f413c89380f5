package dashboard

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/effect"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/trust"
)

// listPage is one page of a list that runs from the newest to the oldest.
type listPage[T any] struct {
	Rows  []T
	Pager pager
}

type releaseRow struct {
	*trust.Release
	Publisher  string
	SignedBy   []string
	Effects    []string
	Fate       string
	KeyChanges []string
}

// Unsaid returns the effects that the release's message does not spell out already.
func (r releaseRow) Unsaid() []string {
	return slices.DeleteFunc(slices.Clone(r.Effects), func(effect string) bool { return strings.Contains(r.Manifest.Message, effect) })
}

func (d *Dashboard) releaseRows(ctx context.Context, before int64, limit int) ([]releaseRow, error) {
	stored, err := d.Store.Releases(ctx, before, limit+1) // with the one before the last, for its keys
	if err != nil {
		return nil, err
	}
	latest, underWay := d.View().Latest, d.Rollout()
	rows := make([]releaseRow, min(len(stored), limit))
	for i, release := range stored[:len(rows)] {
		rows[i].Publisher = release.Publisher
		if rows[i].Release, err = d.Roots().Verify(release.Signed); err != nil {
			return nil, err
		}
		for _, id := range rows[i].Signers {
			rows[i].SignedBy = append(rows[i].SignedBy, d.Roots().At(release.Signed.Root).KeyLabel(trust.PublisherKey, id))
		}
		rows[i].Effects, rows[i].Fate = d.effects(release.Version), d.fate(rows[i].Manifest, latest, underWay)
		if i+1 < len(stored) {
			rows[i].KeyChanges = d.keyChanges(stored[i+1].Signed.Root, release.Signed.Root)
		}
	}
	return rows, nil
}

func (d *Dashboard) releases(v *visit) (err error) {
	const size = 20
	var page struct {
		listPage[releaseRow]
		Proposal *waitingChange
	}
	if page.Proposal, err = d.proposal(v); err != nil {
		return err
	}
	if page.Rows, err = d.releaseRows(v.Context(), v.number("before", math.MaxInt64), size); err != nil {
		return err
	}
	if n := len(page.Rows); n > 0 {
		oldest := page.Rows[n-1].Manifest.Version
		page.Pager = v.cursorPager(n == size && oldest > 1, map[string]int64{"before": oldest})
	}
	return v.show("releases", "Releases", page)
}

// waitingChange is a proposal, and what its manifest says. Whoever approves it checks that.
type waitingChange struct {
	api.Proposal
	Message string
	Effects []string
}

// proposal returns the change that waits for signatures, or nil.
func (d *Dashboard) proposal(v *visit) (waiting *waitingChange, err error) {
	proposal, err := d.Store.Proposal(v.Context())
	if errors.Is(err, store.ErrNotFound) {
		return waiting, nil
	} else if err != nil {
		return nil, err
	}
	waiting = &waitingChange{Proposal: proposal}
	if manifest, err := bundle.ParseManifest(proposal.Release.Manifest); err == nil {
		waiting.Message, waiting.Effects = manifest.Message, effect.Of(manifest, d.Manifest)
	}
	if len(proposal.NextRoot) > 0 {
		waiting.Effects = append(waiting.Effects, "changes the trust root")
	}
	return waiting, nil
}
