package admin

import (
	"context"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/trust"
)

// Repository is what has been published, as verified at one moment.
type Repository struct {
	Server api.Server
	Roots  trust.Chain // empty before the first release
	// Latest is the newest release that the newest root accepts, from the server or, after a restore, from this admin's home.
	Latest *trust.Release

	// FirstUse says that this home had no roots and no pin, and so took the roots on the repository's word.
	FirstUse bool

	session     *Session
	source      source
	local       repoDir        // the copy in this admin's home, which outlasts a restore of the server
	served      *trust.Release // the server's newest
	serverRoots int            // how many of Roots the server has
	revoked     revocations
	cache       bundle.Cache
}

// Repository fetches and verifies the roots and the newest release. The first roots that a home sees are pinned.
func (s *Session) Repository(ctx context.Context) (*Repository, error) {
	r := &Repository{session: s, source: serverSource{s}, local: repoDir{dir: s.Home.path("server")}}
	if r.Static() {
		r.source, r.local = staticSource{repoDir{s.folder, true}}, repoDir{dir: s.Home.path("static")}
	}
	known, err := r.local.roots()
	if err != nil {
		return nil, err
	}
	if r.Roots, err = r.Roots.Extend(known...); err != nil {
		return nil, err
	}
	r.FirstUse = len(known) == 0 && len(s.Pins) == 0
	var offered [][]byte
	if r.Server, offered, err = r.source.describe(ctx); err != nil {
		return nil, err
	}
	if err := r.merge(offered); err != nil {
		return nil, err
	}
	if r.serverRoots = len(offered); slices.ContainsFunc(s.Pins, func(pin bundle.Digest) bool { return !r.Roots.Pins(pin) }) {
		return nil, problem.New(trust.CodeUntrusted, "check the address, and the fingerprint that policyctl keys shows another admin", "the server does not have the trust root that your token or --root names")
	}
	if err := r.findLatest(ctx); err != nil {
		return nil, err
	}
	return r, r.saveLocalCopy()
}

// Static reports whether the repository is a folder for a static host, which has no staging and hears from no device.
func (r *Repository) Static() bool { return r.session.Static() }

// merge adds those of a chain of roots, from version 1, that are new.
func (r *Repository) merge(offered [][]byte) (err error) {
	shared := min(len(offered), len(r.Roots))
	if !slices.EqualFunc(offered[:shared], r.Roots[:shared].Raw(), slices.Equal) {
		return problem.New(trust.CodeUntrusted, "check the address; for another fleet, use another POLICYCTL_HOME",
			"the repository's trust root is not the one pinned in %s", r.local.dir)
	}
	if r.Roots, err = r.Roots.Extend(offered[shared:]...); err == nil && len(r.Roots) > 0 && r.Roots[0].Version() != 1 {
		return problem.New(trust.CodeUntrusted, "check the server", "the trust roots do not start with version 1")
	}
	return err
}

// findLatest accepts only what the newest root does, so that no draft starts from what a retired key signed.
func (r *Repository) findLatest(ctx context.Context) (err error) {
	var candidates []api.Release
	if r.Server.Release > 0 {
		stored, err := r.source.release(ctx, r.Server.Release)
		if err != nil {
			return err
		}
		if r.served, err = r.verify(stored, r.Server.Release); err != nil {
			return err
		}
		candidates = append(candidates, stored)
	}
	versions := r.local.versions()
	if len(versions) > 0 {
		stored, _, err := r.local.findRelease(versions[0])
		if err != nil {
			return err
		}
		candidates = append(candidates, stored)
	}
	if len(r.Roots) == 0 {
		return nil
	}
	for _, stored := range candidates {
		if release, err := r.Roots.Latest().Verify(stored.Signed); err == nil && (r.Latest == nil || release.Manifest.Version > r.Latest.Manifest.Version) {
			release.Signed.Root, release.Published, r.Latest = stored.Signed.Root, stored.Published, release
		}
	}
	if r.Latest == nil {
		return problem.New(trust.CodeUntrusted, "run this again; if it persists, the repository was tampered with: restore it from a backup",
			"the newest release is not signed by the keys of trust root %d", r.Roots.Latest().Version())
	}
	return nil
}

// Published returns the newest release, or an error that says how to make the first.
func (r *Repository) Published() (*trust.Release, error) {
	if r.Latest == nil {
		return nil, problem.New("no-release", "run policyctl push first", "nothing has been published yet")
	}
	return r.Latest, nil
}

// Release returns one release. If the keys that signed it are retired, a later release must vouch for it.
func (r *Repository) Release(ctx context.Context, version int64) (*trust.Release, error) {
	release, err := r.fetch(ctx, version)
	if err != nil {
		return nil, err
	}
	if _, err := r.Roots.Latest().Verify(release.Signed); err == nil {
		return release, nil
	}
	wanted := r.Latest.Digest
	follow := func(_ api.Release, later *trust.Release) bool {
		if later.Digest == wanted && wanted != release.Digest {
			wanted = later.Manifest.Previous
		}
		return later.Manifest.Version > version
	}
	follow(api.Release{}, r.Latest)
	if err := r.History(ctx, follow); err != nil || wanted == release.Digest {
		return release, err
	}
	return nil, problem.New(trust.CodeUntrusted, "push that policy from its folder instead", "only retired keys vouch for release %d", version)
}

// fetch prefers this admin's own copy of a release.
func (r *Repository) fetch(ctx context.Context, version int64) (*trust.Release, error) {
	stored, found, err := r.local.findRelease(version)
	if !found {
		stored, err = r.source.release(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	return r.verify(stored, version)
}

func (r *Repository) verify(stored api.Release, version int64) (*trust.Release, error) {
	release, err := r.Roots.Verify(stored.Signed)
	if err != nil {
		return nil, err
	}
	if release.Manifest.Version != version {
		return nil, problem.New(trust.CodeUntrusted, "check the server", "the server gave release %d for release %d", release.Manifest.Version, version)
	}
	release.Published = stored.Published
	return release, nil
}

// History passes each release to visit, newest first and verified under the keys of its time, until visit returns false.
func (r *Repository) History(ctx context.Context, visit func(api.Release, *trust.Release) bool) error {
	for before := r.Server.Release + 1; ; {
		page, err := r.source.releases(ctx, before)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, stored := range page {
			release, err := r.verify(stored, stored.Version)
			if err != nil || stored.Version >= before || !visit(stored, release) {
				return err
			}
			before = stored.Version
		}
	}
}
