package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"example.com/policyd/bundle"
	"example.com/policyd/bundle/delta"
	"example.com/policyd/policy/diff"
	"example.com/policyd/server/store"
)

type policyPage struct {
	Published    int64 // the release that published the policy
	Fate         string
	Release      int64
	Group        string
	Groups       []string
	OS           bundle.OS
	Target       bundle.Target
	Rules, Parts []diff.Part // the guard's rules, and the hooks, settings and options
	Files        []bundle.File
	Pager        pager
	File         string
	Content      string
	Shown        bool // File is text, and not too large
}

// policy shows all that a release gives one group, or one of its files.
func (d *Dashboard) policy(v *visit) error {
	manifest := d.Manifest(v.number("release", 0))
	if manifest == nil {
		return store.ErrNotFound
	}
	policy := manifest.Newest()
	page := policyPage{Release: manifest.Version, Groups: slices.Sorted(maps.Keys(policy.Groups)), File: v.FormValue("file")}
	if published := d.Manifest(policy.Version); published != nil {
		page.Published, page.Fate = policy.Version, d.fate(published, d.View().Latest, d.Rollout())
	}
	group, groupErr := choice(v, "group", page.Groups)
	system, systemErr := choice(v, "os", bundle.Systems())
	if err := errors.Join(groupErr, systemErr); err != nil {
		return err
	}
	page.Group, page.OS = cmp.Or(group, bundle.DefaultGroup), cmp.Or(system, bundle.Linux)
	b, err := d.Store.OpenBundle(v.Context(), policy.Plain(page.Group))
	if err != nil {
		return err
	}
	first := v.offset("page", len(b.Files))
	page.Target, page.Files, page.Pager = b.Targets[page.OS], b.Files[first:min(first+pageSize, len(b.Files))], v.pager("page", len(b.Files))
	if page.File != "" && !slices.ContainsFunc(b.Files, func(f bundle.File) bool { return f.Path == page.File }) {
		return store.ErrNotFound
	}
	wanted := func(f bundle.File) bool { return diff.Describes(f) || f.Path == page.File && f.Size <= delta.MaxShown }
	if err := b.LoadSome(d.Store.Fetch(v.Context()), wanted); err != nil {
		return err
	}
	if data, loaded := b.Content(page.File); loaded && len(data) <= delta.MaxShown && utf8.Valid(data) {
		page.Content, page.Shown = string(data), true
	}
	side := diff.Side{Bundles: map[bundle.Digest]*bundle.Bundle{b.Digest: b}}
	for _, part := range diff.Show(side, &bundle.Choice{Span: bundle.Span{Bundle: b.Digest}}, page.OS).Parts {
		if part.Kind == diff.GuardRule {
			page.Rules = append(page.Rules, part)
		} else if part.Kind != diff.File {
			page.Parts = append(page.Parts, part)
		}
	}
	return v.show("policy", "Policy", page)
}
