package admin

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// The problems of a release that would discard someone else's work.
const (
	CodeNotInHistory  problem.Code = "not-in-history"
	CodeProposalWaits problem.Code = "proposal-waits"
)

// maxCommitsCompiled bounds the search for a published policy in a folder's history.
const maxCommitsCompiled = 20

// CompilesTo reports whether a policy folder, as read at a time, gives a policy.
type CompilesTo func(dir string, at time.Time, policy *bundle.Policy) bool

// CheckHistory refuses a folder that does not build on the published policy, such as one that lacks a hotfix.
func (r *Repository) CheckHistory(ctx context.Context, checkout Checkout, compilesTo CompilesTo) error {
	if r.Latest == nil {
		return nil
	}
	live := r.Latest.Manifest.Newest()
	origin, err := r.Origin(ctx, r.Latest, live)
	if err != nil {
		return err
	}
	if origin == nil {
		return r.checkNotStale(ctx, checkout, compilesTo)
	}
	commit, dirty := strings.CutSuffix(origin.Manifest.GitCommit, dirtySuffix)
	descends := checkout.descendsFrom(ctx, commit)
	if descends && (!dirty || checkout.keepsUncommitted(ctx, origin.Manifest.Newest(), commit)) {
		return nil
	}
	if checkout.committedSince(ctx, origin.Manifest.Created, live, compilesTo) {
		return nil
	}

	cause, remedy := "that commit is not in the history of "+checkout.dir, "merge it"
	switch {
	case checkout.commit == "":
		cause, remedy = "git finds no commit for "+checkout.dir, "push from a clone that has that commit"
	case descends:
		cause, remedy = "no later commit of "+checkout.dir+" has that policy", "commit those changes, and push from a clone that has them"
	case checkout.shallow(ctx):
		cause, remedy = "this shallow clone does not reach that commit", "run git fetch --unshallow, or give actions/checkout fetch-depth: 0"
	}
	source := "commit " + ShortID(commit)
	if dirty {
		source += " with uncommitted changes"
	}
	return problem.New(CodeNotInHistory, remedy+"; or, to discard what policyctl diff shows, pass --overwrite",
		"release %d was pushed from %s, and %s, so this could undo it; nothing was published", origin.Manifest.Version, source, cause)
}

// committedSince reports whether a commit made since a time compiles to a policy.
// It finds a published change that was committed, squashed, rebased or cherry-picked afterwards.
func (c Checkout) committedSince(ctx context.Context, since time.Time, published *bundle.Policy, compilesTo CompilesTo) bool {
	commits := c.commitsSince(ctx, since)
	return slices.ContainsFunc(commits[:min(len(commits), maxCommitsCompiled)], func(commit string) bool {
		dir, err := os.MkdirTemp("", "policyctl-")
		if err != nil {
			return false
		}
		defer os.RemoveAll(dir)
		return c.extract(ctx, commit, dir) == nil && compilesTo(dir, since, published)
	})
}

// Origin returns the release that names the git commit of one of from's policies, or nil if none does.
// A release that only signs a policy again, such as a renewal, names no commit.
func (r *Repository) Origin(ctx context.Context, from *trust.Release, p *bundle.Policy) (origin *trust.Release, err error) {
	search := func(_ api.Release, release *trust.Release) bool {
		m := release.Manifest
		if m.Version <= from.Manifest.Version && m.Newest().Version == p.Version && m.GitCommit != "" {
			origin = release
		}
		return origin == nil && m.Version > p.Version
	}
	if search(api.Release{}, from) {
		err = r.History(ctx, search)
	}
	return origin, err
}

// replaces returns the id of the other proposal that this one would drop, if any.
// It refuses to drop one that someone else has signed, unless p.Replace is set.
func (p *Proposal) replaces(ctx context.Context, keys *keyring) (string, error) {
	waiting, err := p.repo.source.proposal(ctx)
	if problem.Is(err, wire.CodeNotFound) || err == nil && p.storedID != "" && waiting.ID == p.storedID {
		return "", nil
	}
	switch {
	case p.Replace:
	case err != nil:
		return "", err
	case slices.ContainsFunc(claimedSigners(waiting), func(id string) bool { return !keys.holds(id) }):
		return "", problem.New(CodeProposalWaits, "policyctl approve shows it: sign it or reject it first, or pass --replace-proposal",
			"someone else's proposal %s is waiting for approval, and this would drop it; nothing was published", waiting.ID)
	}
	return waiting.ID, nil
}

// waitingWithSameContent returns someone else's proposal that is in this one's way and makes the same release, or nil.
// It leaves errors to [Proposal.replaces], which runs again before anything is sent.
func (p *Proposal) waitingWithSameContent(ctx context.Context, keys *keyring) *Proposal {
	if p.storedID != "" || p.Root != nil || p.Replace || p.repo.Latest == nil {
		return nil
	}
	if _, err := p.replaces(ctx, keys); !problem.Is(err, CodeProposalWaits) {
		return nil
	}
	waiting, err := p.repo.Pending(ctx)
	if err != nil || waiting.Root != nil || !sameRelease(*p.Manifest, waiting.Manifest, p.repo.Latest.Manifest.Created) {
		return nil
	}
	return waiting
}

// maxClockSkew is how far two admins' clocks may differ.
const maxClockSkew = 5 * time.Minute

// sameRelease reports whether theirs is ours as drafted at another time since the last release, with any message and commit.
func sameRelease(ours bundle.Manifest, theirs *bundle.Manifest, lastRelease time.Time) bool {
	shift := theirs.Created.Sub(ours.Created)
	if shift > maxClockSkew || lastRelease.Sub(theirs.Created) > maxClockSkew {
		return false
	}
	if ours.Rollout != nil && ours.Rollout.Next.Version == ours.Version { // its schedule counts from the draft
		plan := *ours.Rollout
		plan.Stages, plan.Settles = slices.Clone(plan.Stages), plan.Settles.Add(shift)
		for i := range plan.Stages {
			plan.Stages[i].NotBefore = plan.Stages[i].NotBefore.Add(shift)
		}
		ours.Rollout = &plan
	}
	ours.Created, ours.Message, ours.GitCommit = theirs.Created, theirs.Message, theirs.GitCommit
	a, errOurs := json.Marshal(&ours)
	b, errTheirs := json.Marshal(theirs)
	return errOurs == nil && errTheirs == nil && slices.Equal(a, b)
}

// claimedSigners lists the keys that a proposal says have signed it, unverified.
func claimedSigners(proposal api.Proposal) (ids []string) {
	var signatures []metadata.Signature
	if targets, err := metadata.Targets().FromBytes(proposal.Release.Targets); err == nil {
		signatures = targets.Signatures
	}
	if root, err := trust.ParseProposed(proposal.NextRoot); err == nil {
		signatures = append(signatures, root.Meta.Signatures...)
	}
	for _, signature := range signatures {
		ids = append(ids, signature.KeyID)
	}
	return ids
}
