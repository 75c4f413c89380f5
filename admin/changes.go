package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/bundle/delta"
)

// Difference lists every field that signing the proposal would change, in the release and in the trust root.
func (p *Proposal) Difference(ctx context.Context) (sections delta.Sections, err error) {
	var before delta.Release
	if latest := p.repo.Latest; latest != nil {
		before.Manifest = latest.Manifest
		if before.Bundles, err = p.repo.Bundles(ctx, latest, p.Bundles); err != nil {
			return nil, err
		}
	}
	sections = delta.Releases(before, delta.Release{Manifest: p.Manifest, Bundles: p.Bundles})
	if p.Root == nil {
		return sections, nil
	}
	var oldRoot any
	if old := p.repo.Roots.Latest(); old != nil {
		oldRoot = old.Meta.Signed
	}
	return append(sections, delta.Values("Trust root", oldRoot, p.Root.Meta.Signed)...), nil
}

// Changes sums up what a proposal changes beside the policy: keys, directives, revocations and the server's address.
func (p *Proposal) Changes() (lines []string) {
	if old := p.repo.Roots.Latest(); old != nil && p.Root != nil {
		lines = p.Root.ChangesSince(old)
	}
	var before bundle.Manifest
	if p.repo.Latest != nil {
		before = *p.repo.Latest.Manifest
	}
	was, is := directiveTexts(before.Directives, p.Manifest.Created), directiveTexts(p.Manifest.Directives, p.Manifest.Created)
	for _, text := range without(was, is) {
		lines = append(lines, "end "+text)
	}
	for _, text := range without(is, was) {
		lines = append(lines, "add "+text)
	}
	for _, id := range without(p.Manifest.Revoked, before.Revoked) {
		lines = append(lines, "revoke device "+string(id))
	}
	for _, id := range without(before.Revoked, p.Manifest.Revoked) {
		lines = append(lines, "lift the signed revocation of device "+string(id))
	}
	if p.Manifest.Server != before.Server {
		lines = append(lines, fmt.Sprintf("move devices to the server at %q", p.Manifest.Server))
	}
	return lines
}

func directiveTexts(directives bundle.Directives, now time.Time) (texts []string) {
	for _, d := range directives.InForce(now) {
		texts = append(texts, d.String())
	}
	return texts
}

// without returns the items of a that b lacks.
func without[T comparable](a, b []T) []T {
	inB := make(map[T]bool, len(b))
	for _, item := range b {
		inB[item] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return inB[item] })
}
