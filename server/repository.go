package server

import (
	"context"
	"crypto/ecdsa"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
)

// repository is what the server offers at one moment. It is never modified: a change replaces it.
type repository struct {
	head      store.Head
	roots     trust.Chain
	release   *trust.Release // nil before the first
	published attest.Publications
	key       *ecdsa.PrivateKey // the server's key that the latest root names
	rules     map[string]bool   // the names of the release's guard rules
	files     map[string][]byte // all but older releases' bundles

	waitingTag, advancedTag tagText // for the devices that a rollout has yet to reach, and for the rest
}

func (r *repository) manifest() *bundle.Manifest {
	if r.release == nil {
		return nil
	}
	return r.release.Manifest
}

func (r *repository) hasRollout() bool { return r.release != nil && r.release.Manifest.Rollout != nil }

// refresh reads the head, and reports whether devices must hear of it. It is part of [replica.catchUp].
func (s *replica) refresh(ctx context.Context) (changed bool, err error) {
	old := s.repository.Load()
	head, err := s.store.Head(ctx)
	if err != nil || head.Release == 0 {
		return false, err
	}
	if head.Checkpoint < old.head.Checkpoint && head.Restore.Noticed.Equal(old.head.Restore.Noticed) { // as after a failover
		if err := s.store.NoteRestore(ctx, "the database lost commits", time.UnixMilli(old.head.Checkpoint)); err != nil {
			return false, err
		}
		if head, err = s.store.Head(ctx); err != nil {
			return false, err
		}
	}
	changed = head.Release != old.head.Release || head.Checkpoint != old.head.Checkpoint
	if !changed && head.Online.Version == old.head.Online.Version && head.Restore == old.head.Restore {
		return false, nil
	}
	repo, err := s.loadRepository(ctx, head, old)
	if err != nil {
		return false, err
	}
	s.repository.Store(repo)
	return changed, nil
}

func (s *replica) loadRepository(ctx context.Context, head store.Head, old *repository) (*repository, error) {
	roots, err := s.store.Roots(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := s.store.Release(ctx, head.Release)
	if err != nil {
		return nil, err
	}
	repo := &repository{head: head}
	if repo.roots, err = repo.roots.Extend(roots[:stored.Signed.Root]...); err != nil {
		return nil, err
	}
	if repo.release, err = repo.roots.Verify(stored.Signed); err != nil {
		return nil, err
	}
	if repo.published, err = s.store.Publications(ctx); err != nil {
		return nil, err
	}
	if repo.key, err = s.keyNamedBy(ctx, repo.roots.Latest()); err != nil {
		return nil, err
	}
	if repo.rules, err = s.archive.rulesOf(ctx, repo.release.Manifest); err != nil {
		return nil, err
	}
	repo.makeTags()
	repo.files = publish.Files(repo.release, head.Online)
	for _, root := range repo.roots {
		repo.files[trust.RootFile(root.Version())] = root.Raw
	}
	for digest := range repo.release.Sizes {
		name := trust.BundleFile(digest)
		if repo.files[name] = old.files[name]; repo.files[name] == nil {
			if repo.files[name], err = s.store.Bundle(ctx, digest); err != nil {
				return nil, err
			}
		}
	}
	return repo, nil
}

func (s *replica) keyNamedBy(ctx context.Context, root *trust.Root) (*ecdsa.PrivateKey, error) {
	keys, err := s.store.ServerKeys(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if root.NamesServer(&key.PublicKey) {
			return key, nil
		}
	}
	return nil, problem.New(trust.CodeUntrusted, "run policyctl keys rotate server", "trust root %d names no key of this server", root.Version())
}
