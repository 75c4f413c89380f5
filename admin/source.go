package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// source is where releases are published: a server, or a folder for a static host. Nothing that it returns is trusted.
type source interface {
	describe(ctx context.Context) (server api.Server, roots [][]byte, err error)
	release(ctx context.Context, version int64) (api.Release, error)
	// releases returns some of the newest releases below a version, and none only if there are none.
	releases(ctx context.Context, before int64) ([]api.Release, error)
	bundle(ctx context.Context, digest bundle.Digest) ([]byte, error)
	// objects adds to a set those of the wanted objects that the source has.
	objects(ctx context.Context, wanted []bundle.Object, to object.Set) error
	proposal(ctx context.Context) (api.Proposal, error)

	// putBundles stores bundles, after those of their objects that the source lacks.
	putBundles(ctx context.Context, bundles map[bundle.Digest]*bundle.Bundle) error
	// publish makes a release the newest, unless base no longer is, and sets its time of publication.
	// Only a static host needs the publisher's key.
	publish(ctx context.Context, base int64, roots trust.Chain, release *trust.Release, publisher publish.Signer) error
	backfill(ctx context.Context, release *trust.Release) error
	propose(ctx context.Context, proposal api.Proposal) error
	withdraw(ctx context.Context) error
}

type serverSource struct{ *Session }

func (s serverSource) describe(ctx context.Context) (server api.Server, roots [][]byte, err error) {
	if server, err = Get[api.Server](ctx, s.Session, api.ServerPath); err == nil {
		roots, err = Get[[][]byte](ctx, s.Session, api.RootsPath)
	}
	return server, roots, err
}

func (s serverSource) release(ctx context.Context, version int64) (api.Release, error) {
	return Get[api.Release](ctx, s.Session, fmt.Sprintf("%s/%d", api.ReleasesPath, version))
}

func (s serverSource) releases(ctx context.Context, before int64) ([]api.Release, error) {
	return Get[[]api.Release](ctx, s.Session, fmt.Sprintf("%s?before=%d", api.ReleasesPath, before))
}

func (s serverSource) bundle(ctx context.Context, digest bundle.Digest) ([]byte, error) {
	return s.Do(ctx, transport.Request{Method: http.MethodGet, Target: wire.RepoPath + trust.BundleFile(digest), Limit: bundle.MaxSize})
}

func (s serverSource) objects(ctx context.Context, wanted []bundle.Object, to object.Set) error {
	return pull.RequestObjects(ctx, s.Client, wanted, to.Add)
}

func (s serverSource) proposal(ctx context.Context) (api.Proposal, error) {
	return Get[api.Proposal](ctx, s.Session, api.ProposalPath)
}

func (s serverSource) putBundles(ctx context.Context, bundles map[bundle.Digest]*bundle.Bundle) error {
	objects := object.SetOf(bundles)
	for digests := range slices.Chunk(objects.Digests(), wire.MaxObjects) {
		var missing wire.Objects
		if err := s.JSON(ctx, http.MethodPost, api.MissingPath, wire.Objects{Digests: digests}, &missing); problem.Is(err, wire.CodeNotFound) {
			return problem.New(wire.CodeNotFound, "upgrade policy-server first, then the devices, then policyctl; nothing was published",
				"the server cannot store bundles of format %d: %w", bundle.Format, err)
		} else if err != nil {
			return err
		}
		if err := s.putObjects(ctx, objects, missing.Digests); err != nil {
			return err
		}
	}
	bar := s.bar("bundles sent")
	defer bar.Clear()
	for i, digest := range slices.Sorted(maps.Keys(bundles)) {
		if _, err := s.Do(ctx, transport.Request{Method: http.MethodPut, Target: api.BundlesPath + string(digest), Body: bundles[digest].Raw}); err != nil {
			return err
		}
		bar.Set(i+1, len(bundles))
	}
	return nil
}

func (s serverSource) putObjects(ctx context.Context, objects object.Set, digests []bundle.Digest) error {
	bar, total := s.bar("files sent"), len(digests)
	defer bar.Clear()
	for len(digests) > 0 {
		var pack []byte
		for count := 0; len(digests) > 0 && count < api.MaxUploadObjects && len(pack) < api.MaxUploadSize/2; count++ {
			if content := objects[digests[0]]; content != nil {
				pack = object.Append(pack, digests[0], object.Compress(content))
			}
			digests = digests[1:]
		}
		if _, err := s.Do(ctx, transport.Request{Method: http.MethodPost, Target: api.ObjectsPath, Body: pack}); err != nil {
			return err
		}
		bar.Set(total-len(digests), total)
	}
	return nil
}

func (s serverSource) publish(ctx context.Context, base int64, roots trust.Chain, release *trust.Release, _ publish.Signer) error {
	var stored api.Release
	err := s.JSON(ctx, http.MethodPost, api.ReleasesPath, api.Publication{Base: base, Roots: roots.Raw(), Release: release.Signed}, &stored)
	release.Published = stored.Published
	return err
}

func (s serverSource) backfill(ctx context.Context, release *trust.Release) error {
	return s.JSON(ctx, http.MethodPost, api.ReleasesPath+"/past", api.PastRelease{Signed: release.Signed, Published: release.Published}, nil)
}

func (s serverSource) propose(ctx context.Context, proposal api.Proposal) error {
	return s.JSON(ctx, http.MethodPut, api.ProposalPath, proposal, nil)
}

func (s serverSource) withdraw(ctx context.Context) error {
	return s.JSON(ctx, http.MethodDelete, api.ProposalPath, nil, nil)
}
