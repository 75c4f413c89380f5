package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/bundle/delta"
	"example.com/policyd/policy/diff"
	"example.com/policyd/server/effect"
	"example.com/policyd/server/store"
)

// These keep the page of a very large release quick to draw.
const (
	maxDiffLines = 3000
	maxDiffBytes = 8 << 20 // of the files that it loads
)

type releasePage struct {
	releaseRow
	Before   int64 // the release before it
	Replaces int64 // the release that published the policy that Summary starts from
	Summary  listing
	Fields   listing
	Revoked  []bundle.DeviceID // the first of those that it revokes
}

// listing is the start of a long text.
type listing struct {
	Lines []string
	More  int
}

func listingOf(write func(io.Writer)) listing {
	var text strings.Builder
	write(&text)
	lines := strings.Split(strings.TrimRight(text.String(), "\n"), "\n")
	return listing{lines[:min(len(lines), maxDiffLines)], max(0, len(lines)-maxDiffLines)}
}

// release shows what a release changes: for devices, in the words of policyctl push, and then field by field.
func (d *Dashboard) release(v *visit) error {
	version := min(v.number("version", 0), math.MaxInt64-1)
	rows, err := d.releaseRows(v.Context(), version+1, 2)
	if err != nil || len(rows) == 0 || rows[0].Manifest.Version != version {
		return cmp.Or(err, store.ErrNotFound)
	}
	page, after := releasePage{releaseRow: rows[0]}, rows[0].Manifest
	var before *bundle.Manifest
	if len(rows) == 2 {
		before = rows[1].Manifest
		page.Before, page.Revoked = before.Version, effect.NewlyRevoked(before, after)
		page.Revoked = page.Revoked[:min(len(page.Revoked), pageSize)]
	}
	bundles, err := d.bundlesToCompare(v.Context(), before, after)
	if err != nil {
		return err
	}
	page.Fields = listingOf(delta.Releases(delta.Release{Manifest: before, Bundles: bundles}, delta.Release{Manifest: after, Bundles: bundles}).WriteText)
	if after.Newest().Version == version {
		old := diff.Side{Bundles: bundles}
		if before != nil {
			old.Policy, old.Directives = replacedPolicy(before, after), before.Directives.InForce(after.Created)
			page.Replaces = old.Policy.Version
		}
		if summary := diff.Policies(old, diff.Side{Policy: after.Newest(), Bundles: bundles, Directives: after.Directives.InForce(after.Created)}); !summary.Empty() {
			page.Summary = listingOf(summary.WriteText)
		}
	}
	return v.show("release", fmt.Sprint("Release ", version), page)
}

// replacedPolicy returns the policy that the fleet ran when a release published another. One that never finished its rollout is not it,
// but for an abort, which changes only the devices that had that one.
func replacedPolicy(before, after *bundle.Manifest) *bundle.Policy {
	if after.Rollout != nil {
		return &after.Current
	}
	if after.Current.Replaces == before.Newest().Version || after.Aborts(before) {
		return before.Newest()
	}
	return &before.Current
}

// bundlesToCompare opens the bundles of two releases, and loads the files that their difference shows. before may be nil.
func (d *Dashboard) bundlesToCompare(ctx context.Context, before, after *bundle.Manifest) (map[bundle.Digest]*bundle.Bundle, error) {
	digests, bundles := after.Bundles(), map[bundle.Digest]*bundle.Bundle{}
	compared := map[bundle.Digest]*bundle.Bundle{"": {}} // a first release is compared with an empty bundle
	if before != nil {
		digests, compared = append(digests, before.Bundles()...), bundles
	}
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(digests))) {
		b, err := d.Store.OpenBundle(ctx, digest)
		if err != nil {
			return nil, err
		}
		bundles[digest] = b
	}
	maps.Copy(compared, bundles)
	differs := delta.Reads(compared, maxDiffBytes)
	for _, b := range bundles {
		if err := b.LoadSome(d.Store.Fetch(ctx), func(f bundle.File) bool { return diff.Describes(f) || differs(f) }); err != nil {
			return nil, err
		}
	}
	return bundles, nil
}
