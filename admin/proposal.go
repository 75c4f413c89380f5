package admin

import (
	"context"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// Proposal is a release, and perhaps a root, that is collecting signatures.
type Proposal struct {
	Manifest *bundle.Manifest
	Bundles  map[bundle.Digest]*bundle.Bundle
	Root     *trust.Root // nil if no key changes
	// Replace lets it drop a waiting proposal that someone else has signed.
	Replace bool

	repo        *Repository
	storedID    string // under which it waits for approval; empty for a new one
	manifestRaw []byte
	targets     *metadata.Metadata[metadata.TargetsType]
}

// newProposal rebuilds the signed metadata from the parsed manifest, so a field that this program cannot show is never signed.
func (r *Repository) newProposal(manifest *bundle.Manifest, bundles map[bundle.Digest]*bundle.Bundle, root []byte) (*Proposal, error) {
	sizes := map[bundle.Digest]int64{}
	for digest, b := range bundles {
		sizes[digest] = int64(len(b.Raw))
	}
	unsigned, err := publish.Release(0, manifest, sizes)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Manifest: manifest, Bundles: bundles, repo: r, manifestRaw: unsigned.Manifest}
	if p.targets, err = metadata.Targets().FromBytes(unsigned.Targets); err == nil && root != nil {
		p.Root, err = trust.ParseProposed(root)
	}
	return p, err
}

// Pending returns the proposal that waits for approval.
func (r *Repository) Pending(ctx context.Context) (*Proposal, error) {
	stored, err := r.source.proposal(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.merge(slices.Concat(r.Roots[:r.serverRoots].Raw(), stored.Roots)); err != nil {
		return nil, err
	}
	manifest, err := bundle.ParseManifest(stored.Release.Manifest)
	if err != nil {
		return nil, err
	}
	if len(r.Roots) == 0 || stored.Base != r.Server.Release || r.Latest != nil && manifest.Version <= r.Latest.Manifest.Version {
		return nil, problem.New(wire.CodeConflict, "its author should run their command again", "the proposal is out of date")
	}
	if plan := manifest.Rollout; plan != nil && plan.Stages[plan.Promoted].NotBefore.Equal(manifest.Created) && plan.SettlesSoon(time.Now()) {
		return nil, problem.New(wire.CodeConflict, "its author should run their command again",
			"the proposal is out of date: its stages were timed on %s, so a halt could soon take no device back", manifest.Created.Format(time.DateOnly))
	}
	bundles, err := r.bundlesOf(ctx, manifest, nil)
	if err != nil {
		return nil, err
	}
	p, err := r.newProposal(manifest, bundles, stored.NextRoot)
	if err != nil {
		return nil, err
	}
	theirs, err := metadata.Targets().FromBytes(stored.Release.Targets)
	if err != nil {
		return nil, problem.New(trust.CodeUntrusted, "reject it with policyctl approve --reject", "the proposal is damaged: %w", err)
	}
	p.targets.Signatures, p.storedID = theirs.Signatures, stored.ID
	return p, nil
}

// Reject drops the proposal that waits for approval.
func (r *Repository) Reject(ctx context.Context) error {
	if _, err := r.source.proposal(ctx); err != nil {
		return err
	}
	return r.source.withdraw(ctx)
}

// ID names what is proposed, whoever has signed it.
func (p *Proposal) ID() string {
	var root []byte
	if p.Root != nil {
		unsigned := *p.Root.Meta
		unsigned.Signatures = nil
		root, _ = unsigned.ToBytes(false) // it was decoded from JSON
	}
	return bundle.Sum(slices.Concat(p.manifestRaw, root)).Short()
}

// requirement is the threshold of signatures that one root asks of one role, on one document.
type requirement struct {
	root *trust.Root
	kind trust.KeyRole
	meta any
}

func (d requirement) signed() []string { return d.root.SignedBy(d.kind, d.meta) }
func (d requirement) missing() int     { return d.root.Role(d.kind).Threshold - len(d.signed()) }

// requirements lists the signatures needed, the release's first. A new root needs its own root keys, and those of the root before it.
func (p *Proposal) requirements() []requirement {
	current := p.repo.Roots.Latest()
	if p.Root == nil {
		return []requirement{{current, trust.PublisherKey, p.targets}}
	}
	requirements := []requirement{{p.Root, trust.PublisherKey, p.targets}, {p.Root, trust.RootKey, p.Root.Meta}}
	if current != nil {
		requirements = append(requirements, requirement{current, trust.RootKey, p.Root.Meta})
	}
	return requirements
}

// Signers names the keys that have signed so far, of those that the fleet trusts now.
func (p *Proposal) Signers() (names []string) {
	current := p.repo.Roots.Latest()
	for _, d := range p.requirements() {
		for _, id := range d.signed() {
			if name := current.KeyLabel(d.kind, id); current.Trusts(d.kind.TUF(), id) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
