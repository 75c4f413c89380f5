package admin

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// CodeUnconfirmed is the problem of a proposal that was sent, and may or may not have been stored.
// After any other error of [Proposal.Submit], it was not.
const CodeUnconfirmed problem.Code = "unconfirmed"

// Outcome says what became of a proposal.
type Outcome struct {
	Missing map[trust.KeyRole]int // signatures
	// NeedsAdmin says that it has every signature, but changes keys, which this login may not publish.
	NeedsAdmin bool
	Cosigned   bool    // a waiting proposal with the same content was signed in its place
	Replaced   string  // the id of another proposal that was waiting
	Restored   int     // past releases that a restored server got back
	Warnings   []error // what failed after it was published
}

// Submit signs with this admin's keys. It publishes if that is enough, and otherwise leaves the proposal for others to approve.
func (p *Proposal) Submit(ctx context.Context, ask Passphrase) (outcome Outcome, err error) {
	r := p.repo
	ring, err := r.session.Home.keyring(ctx, ask)
	if err != nil {
		return outcome, err
	}
	if waiting := p.waitingWithSameContent(ctx, ring); waiting != nil {
		*p, outcome.Cosigned = *waiting, true
	}
	var publisher publish.Signer
	if outcome.Missing, publisher, err = p.signAll(ctx, ring); err != nil {
		return outcome, err
	}
	if err := r.upload(ctx, p.Bundles); err != nil {
		return outcome, err
	}
	if err := r.saveBundles(p.Bundles); err != nil {
		return outcome, err
	}
	proposal, err := p.encode()
	if err != nil {
		return outcome, err
	}
	if outcome.Replaced, err = p.replaces(ctx, ring); err != nil {
		return outcome, err
	}
	if err := ctx.Err(); err != nil {
		return outcome, err
	}
	// The last call cannot be taken back, so an interrupt waits for its answer.
	uninterrupted := context.WithoutCancel(ctx)
	outcome.NeedsAdmin = len(outcome.Missing) == 0 && p.Root != nil && p.storedID != "" && !r.Static() && !r.Server.Caller.Role.Allows(api.Admin)
	if len(outcome.Missing) > 0 || outcome.NeedsAdmin {
		return outcome, r.propose(uninterrupted, proposal)
	}
	if err := r.publish(uninterrupted, proposal, publisher); err != nil {
		return outcome, err
	}
	if err := r.saveLocalCopy(); err != nil {
		outcome.Warnings = append(outcome.Warnings, fmt.Errorf("your home has no copy of this release: %w", err))
	}
	if outcome.Restored, err = r.restoreHistory(ctx, proposal.Base); err != nil {
		outcome.Warnings = append(outcome.Warnings, fmt.Errorf("the history has a gap: %w", err))
	}
	return outcome, nil
}

// signAll adds every signature that the ring can, and counts those still missing.
// For a static host, it also returns the key that will sign the timestamp.
func (p *Proposal) signAll(ctx context.Context, ring *keyring) (missing map[trust.KeyRole]int, publisher publish.Signer, err error) {
	missing = map[trust.KeyRole]int{}
	added, root := false, p.requirements()[0].root
	for _, d := range p.requirements() {
		signed, err := p.sign(ctx, d, ring)
		if err != nil {
			return nil, nil, err
		}
		if added = added || signed; d.missing() > 0 {
			missing[d.kind] = max(missing[d.kind], d.missing())
		}
	}
	if p.repo.Static() && len(missing) == 0 {
		if publisher, err = ring.signer(ctx, root, trust.PublisherKey); problem.Is(err, codeNoKey) {
			missing[trust.PublisherKey] = 1
		} else if err != nil {
			return nil, nil, err
		}
	}
	if len(missing) > 0 && !added {
		return nil, nil, ring.errNoKey(root)
	}
	return missing, publisher, nil
}

// sign adds the signatures that a requirement lacks and the ring can give.
func (p *Proposal) sign(ctx context.Context, d requirement, ring *keyring) (added bool, err error) {
	for _, key := range ring.trusted(d.root, d.kind) {
		if d.missing() <= 0 || !ring.mayAdd(key, d.signed()) {
			continue
		}
		signer, err := ring.unlock(ctx, key)
		if err != nil {
			return false, err
		}
		if d.kind == trust.RootKey {
			_, err = publish.Sign(p.Root.Meta, signer)
		} else {
			_, err = publish.Sign(p.targets, signer)
		}
		if err != nil {
			return false, err
		}
		if added = true; !slices.Contains(d.signed(), key.ID) {
			return false, fmt.Errorf("the signature that %s made does not verify", d.root.KeyLabel(d.kind, key.ID))
		}
	}
	return added, nil
}

func (p *Proposal) encode() (proposal api.Proposal, err error) {
	r := p.repo
	proposal.ID, proposal.Base, proposal.Roots = p.ID(), r.Server.Release, r.Roots[r.serverRoots:].Raw()
	proposal.Release.Manifest = p.manifestRaw
	if proposal.Release.Targets, err = publish.Sign(p.targets); err == nil && p.Root != nil {
		proposal.NextRoot, err = publish.Sign(p.Root.Meta)
	}
	return proposal, err
}

// propose leaves a proposal for others to approve.
func (r *Repository) propose(ctx context.Context, p api.Proposal) error {
	err := r.source.propose(ctx, p)
	if err == nil {
		return nil
	}
	stored, lookupErr := r.source.proposal(ctx)
	if lookupErr == nil && stored.ID == p.ID && bytes.Equal(stored.Release.Targets, p.Release.Targets) && bytes.Equal(stored.NextRoot, p.NextRoot) {
		return nil // only the reply was lost
	}
	return sendError(err, lookupErr, "policyctl approve shows whether it waits")
}

// publish sends a fully signed proposal, if devices would accept it.
func (r *Repository) publish(ctx context.Context, p api.Proposal, publisher publish.Signer) (err error) {
	roots := r.Roots
	if p.NextRoot != nil {
		if roots, err = roots.Extend(p.NextRoot); err != nil {
			return err
		}
	}
	release, err := roots.Latest().Verify(p.Release)
	if err != nil {
		return err
	}
	if err := r.source.publish(ctx, p.Base, roots[r.serverRoots:], release, publisher); err != nil {
		stored, lookupErr := r.source.release(ctx, release.Manifest.Version)
		// A static folder has the release's file before it serves it, so there the file proves nothing.
		if lookupErr != nil || r.Static() || !bytes.Equal(stored.Signed.Targets, p.Release.Targets) {
			return sendError(err, lookupErr, "policyctl log shows whether it was published")
		}
		release.Published = stored.Published // only the reply was lost
	}
	r.Roots, r.serverRoots, r.Latest, r.served, r.Server.Release = roots, len(roots), release, release, release.Manifest.Version
	return nil
}

// sendError tells a refusal from a call that may yet take effect. lookupErr is from looking for its result afterwards.
func sendError(err, lookupErr error, remedy string) error {
	refusals := []problem.Code{wire.CodeConflict, wire.CodeForbidden, wire.CodeUnauthorized, wire.CodeBadRequest, trust.CodeUntrusted}
	if slices.Contains(refusals, problem.Summarize(err).Code) && (lookupErr == nil || problem.Is(lookupErr, wire.CodeNotFound)) {
		return err
	}
	if first := problem.Summarize(err).Remedy; first != "" {
		remedy = first + "; " + remedy
	}
	return problem.New(CodeUnconfirmed, remedy, "%w", err)
}
