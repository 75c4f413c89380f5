package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

const memoryFile = "fleet.json"

// memory is what this admin has verified before. No server can take it back.
type memory struct {
	Roots   [][]byte `json:"roots"`
	Highest int64    `json:"highest"` // release version
}

// Repository is what has been published, as verified at one moment.
type Repository struct {
	Server api.Server
	Roots  trust.Chain    // empty before the first release
	Latest *trust.Release // nil before the first release

	session     *Session
	serverRoots int   // how many of Roots the server has
	highest     int64 // of the releases that this admin has seen
}

// Repository fetches and verifies the roots and the newest release. The first roots that a home sees are pinned.
func (s *Session) Repository(ctx context.Context) (*Repository, error) {
	known, _, err := load[memory](s.Home, memoryFile)
	if err != nil {
		return nil, err
	}
	r := &Repository{session: s, highest: known.Highest}
	if r.Server, err = Get[api.Server](ctx, s, api.ServerPath); err != nil {
		return nil, err
	}
	offered, err := Get[[][]byte](ctx, s, api.RootsPath)
	if err != nil {
		return nil, err
	}
	shared := min(len(offered), len(known.Roots))
	if !slices.EqualFunc(offered[:shared], known.Roots[:shared], slices.Equal) {
		return nil, problem.New(trust.CodeUntrusted, "check the address; for another fleet, use another POLICYCTL_HOME",
			"the server's trust root is not the one pinned in %s", s.Home.path(memoryFile))
	}
	r.serverRoots = len(offered)
	if r.Roots, err = r.Roots.Extend(slices.Concat(known.Roots, offered[shared:])...); err != nil {
		return nil, err
	}
	if r.Server.Release > 0 {
		if r.Latest, err = r.Release(ctx, r.Server.Release); err != nil {
			return nil, err
		}
	}
	if len(r.Roots) > len(known.Roots) || r.Server.Release > known.Highest {
		err = r.remember(r.Server.Release)
	}
	return r, err
}

func (r *Repository) remember(version int64) error {
	r.highest = max(r.highest, version)
	return save(r.session.Home, memoryFile, memory{Roots: r.Roots.Raw(), Highest: r.highest})
}

// Published returns the newest release, or an error that says how to make the first.
func (r *Repository) Published() (*trust.Release, error) {
	if r.Latest == nil {
		return nil, problem.New("no-release", "run policyctl push first", "nothing has been published yet")
	}
	return r.Latest, nil
}

// Release fetches and verifies one release.
func (r *Repository) Release(ctx context.Context, version int64) (*trust.Release, error) {
	stored, err := Get[api.Release](ctx, r.session, fmt.Sprintf("%s/%d", api.ReleasesPath, version))
	if err != nil {
		return nil, err
	}
	stored.Version = version
	return r.verify(stored)
}

func (r *Repository) verify(stored api.Release) (*trust.Release, error) {
	release, err := r.Roots.Verify(stored.Signed)
	if err == nil && release.Manifest.Version != stored.Version {
		return nil, problem.New(trust.CodeUntrusted, "check the server", "the server gave release %d for release %d", release.Manifest.Version, stored.Version)
	}
	return release, err
}

// History passes each release to visit, verified and newest first, until visit returns false.
func (r *Repository) History(ctx context.Context, visit func(api.Release, *trust.Release) bool) error {
	for before := r.Server.Release + 1; ; {
		page, err := Get[[]api.Release](ctx, r.session, fmt.Sprintf("%s?before=%d", api.ReleasesPath, before))
		if err != nil || len(page) == 0 {
			return err
		}
		for _, stored := range page {
			release, err := r.verify(stored)
			if err != nil || stored.Version >= before || !visit(stored, release) {
				return err
			}
			before = stored.Version
		}
	}
}

// Bundles fetches and verifies a release's bundles. Those in have are not fetched again.
func (r *Repository) Bundles(ctx context.Context, release *trust.Release, have map[bundle.Digest]*bundle.Bundle) (map[bundle.Digest]*bundle.Bundle, error) {
	bundles := map[bundle.Digest]*bundle.Bundle{}
	for digest, size := range release.Sizes {
		if bundles[digest] = have[digest]; bundles[digest] != nil {
			continue
		}
		raw, err := r.session.Do(ctx, transport.Request{Method: http.MethodGet, Target: wire.RepoPath + trust.BundleFile(digest), Limit: size})
		if err != nil {
			return nil, err
		}
		if bundles[digest], err = trust.OpenBundle(digest, raw); err != nil {
			return nil, err
		}
	}
	return bundles, nil
}

// Static reports whether the repository is a folder for a static host, which has no staging and hears from no device.
func (r *Repository) Static() bool { return false }
