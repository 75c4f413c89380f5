package admin

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

const (
	proposalFile   = "proposal.json"
	lastFolderFile = "static/folder.json" // in the home
)

// OpenStatic starts a session with a folder for a static host. Its calls to a server all fail.
func OpenStatic(dir string) (*Session, error) {
	if dir == "" {
		return nil, problem.New("usage", "name the folder that the host serves", "--to is empty")
	}
	home, err := FindHome()
	if err != nil {
		return nil, err
	}
	if err := home.CheckOutside(dir); err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	client, err := transport.New("http://localhost", nil)
	if err != nil {
		return nil, err
	}
	client.Authorize = func(transport.Request) (string, error) {
		return "", problem.New("static", "a static host hears from no device: ask each with policyd status", "that needs a policy server")
	}
	return &Session{Client: client, Home: home, folder: dir}, nil
}

type staticSource struct{ repoDir }

func (s staticSource) describe(context.Context) (server api.Server, roots [][]byte, err error) {
	if roots, err = s.roots(); err != nil {
		return server, nil, err
	}
	if versions := s.versions(); len(versions) > 0 {
		server.Release, server.Highest = s.served(), versions[0] // they differ if a push was interrupted
	}
	return server, roots, nil
}

// served returns the release that the timestamp leads to, or 0.
func (s staticSource) served() int64 {
	timestamp, err := metadata.Timestamp().FromFile(s.path(trust.TimestampFile))
	if err != nil {
		return 0
	}
	snapshot, err := metadata.Snapshot().FromFile(s.path(trust.MetadataFile(metadata.SNAPSHOT, timestamp.Signed.Version)))
	if err != nil || snapshot.Signed.Meta[trust.TargetsMeta] == nil {
		return 0
	}
	return snapshot.Signed.Meta[trust.TargetsMeta].Version
}

func (s staticSource) release(_ context.Context, version int64) (api.Release, error) {
	release, found, err := s.findRelease(version)
	if err == nil && !found {
		err = problem.New(wire.CodeNotFound, "policyctl log lists the releases", "there is no release %d", version)
	}
	return release, err
}

func (s staticSource) releases(ctx context.Context, before int64) (page []api.Release, err error) {
	for _, version := range s.versions() {
		if version < before && len(page) < 100 {
			release, err := s.release(ctx, version)
			if err != nil {
				return nil, err
			}
			page = append(page, release)
		}
	}
	return page, nil
}

func (s staticSource) bundle(_ context.Context, digest bundle.Digest) ([]byte, error) {
	raw, err := s.read(trust.BundleFile(digest))
	if err == nil && raw == nil {
		err = problem.New(wire.CodeNotFound, "", "%s has no bundle %s", s.dir, digest.Short())
	}
	return raw, err
}

func (s staticSource) proposal(context.Context) (api.Proposal, error) {
	proposal, found, err := load[api.Proposal](Home(s.dir), proposalFile)
	if err == nil && !found {
		err = problem.New(wire.CodeNotFound, "", "nothing is waiting for approval")
	}
	return proposal, err
}

func (s staticSource) objects(_ context.Context, wanted []bundle.Object, to object.Set) error {
	for _, o := range wanted {
		compressed, err := s.read(object.File(o.SHA256))
		if compressed != nil {
			err = to.Add(o.SHA256, compressed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s staticSource) putBundles(_ context.Context, bundles map[bundle.Digest]*bundle.Bundle) error {
	return s.repoDir.putBundles(bundles)
}

// packsOf returns the objects of each pack that a release needs, by page.
func (s staticSource) packsOf(release *trust.Release) (map[bundle.Digest][]bundle.Object, error) {
	packs := map[bundle.Digest][]bundle.Object{}
	fetch := object.FetchEach(func(digest bundle.Digest) ([]byte, error) { return s.read(object.File(digest)) })
	var cache bundle.Cache
	for digest := range release.Sizes {
		raw, err := s.read(trust.BundleFile(digest))
		if err != nil {
			return nil, err
		}
		b, err := trust.OpenCached(&cache, digest, raw, fetch)
		if err != nil {
			return nil, err
		}
		maps.Copy(packs, object.Packs(b.FileObjects()))
	}
	return packs, nil
}

// putPacks writes the packs of a release, and deletes all others: a device that misses one fetches its objects one by one.
func (s staticSource) putPacks(release *trust.Release) error {
	packs, err := s.packsOf(release)
	if err != nil {
		return err
	}
	for page, objects := range packs {
		var pack []byte
		for _, o := range objects {
			compressed, err := s.read(object.File(o.SHA256))
			if err != nil {
				return err
			}
			pack = object.Append(pack, o.SHA256, compressed)
		}
		if err := s.write(object.PackFile(page), pack); err != nil {
			return err
		}
	}
	stored, _ := os.ReadDir(s.path(object.PacksDir))
	for _, file := range stored {
		if page := bundle.Digest(file.Name()); page.Valid() && packs[page] == nil {
			_ = os.Remove(s.path(object.PackFile(page))) // the next release tries again
		}
	}
	return nil
}

// publish writes the timestamp last, so that a device never sees half a release.
func (s staticSource) publish(ctx context.Context, base int64, roots trust.Chain, release *trust.Release, publisher publish.Signer) error {
	unlock, err := lockedfile.MutexAt(s.path(".lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if s.served() != base {
		return problem.New(wire.CodeConflict, "see what changed with policyctl log, and run this again", "someone else published first; nothing was changed")
	}
	release.Published = time.Now().UTC()
	online, err := publish.SignOnline(release, 0, release.Published, publish.ReleaseLifetime, publisher)
	if err != nil {
		return err
	}
	for name, data := range publish.Files(release, online) {
		if name != trust.TimestampFile {
			err = errors.Join(err, s.write(name, data))
		}
	}
	for _, step := range []func() error{
		func() error { return s.putPacks(release) },
		func() error { return s.putRelease(release) },
		func() error { return s.putRoots(roots) },
		func() error { return s.write(trust.TimestampFile, online.Timestamp) },
		func() error { return s.withdraw(ctx) },
	} {
		if err == nil {
			err = step()
		}
	}
	return err
}

func (s staticSource) backfill(_ context.Context, release *trust.Release) error {
	return s.putRelease(release)
}

func (s staticSource) propose(_ context.Context, proposal api.Proposal) error {
	return s.write(proposalFile, encode(proposal))
}

func (s staticSource) withdraw(context.Context) error {
	if err := os.Remove(s.path(proposalFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
