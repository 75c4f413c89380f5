package admin

import (
	"context"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// Bundles fetches and verifies a release's bundles. What those in have hold is not fetched again.
func (r *Repository) Bundles(ctx context.Context, release *trust.Release, have map[bundle.Digest]*bundle.Bundle) (map[bundle.Digest]*bundle.Bundle, error) {
	return r.bundlesOf(ctx, release.Manifest, have)
}

func (r *Repository) bundlesOf(ctx context.Context, manifest *bundle.Manifest, have map[bundle.Digest]*bundle.Bundle) (map[bundle.Digest]*bundle.Bundle, error) {
	bundles, fetch := map[bundle.Digest]*bundle.Bundle{}, r.objectFetcher(ctx, object.SetOf(have))
	digests, bar := manifest.Bundles(), r.session.bar("bundles read")
	defer bar.Clear()
	for i, digest := range digests {
		bar.Set(i+1, len(digests))
		if bundles[digest] = have[digest]; bundles[digest] != nil {
			continue
		}
		raw, err := r.bundleFile(ctx, digest)
		if err == nil {
			bundles[digest], err = trust.LoadBundle(&r.cache, digest, raw, fetch)
		}
		if problem.Is(err, wire.CodeNotFound) {
			return nil, problem.New(wire.CodeNotFound, "have the admin who published it run policyctl recover",
				"neither the repository nor your home has bundle %s of release %d whole", digest.Short(), manifest.Version)
		} else if err != nil {
			return nil, err
		}
	}
	return bundles, nil
}

// index fetches and verifies a bundle without its files.
func (r *Repository) index(ctx context.Context, digest bundle.Digest) (*bundle.Index, error) {
	raw, err := r.bundleFile(ctx, digest)
	if err != nil {
		return nil, err
	}
	b, err := trust.OpenCached(&r.cache, digest, raw, r.objectFetcher(ctx, object.Set{}))
	if err != nil {
		return nil, err
	}
	return new(b.Index), nil
}

// bundleFile prefers this admin's own copy, unless that is damaged.
func (r *Repository) bundleFile(ctx context.Context, digest bundle.Digest) ([]byte, error) {
	if raw, _ := r.local.read(trust.BundleFile(digest)); bundle.Sum(raw) == digest {
		return raw, nil
	}
	return r.source.bundle(ctx, digest)
}

// objectFetcher looks in have, then in this admin's home, and then in the repository.
func (r *Repository) objectFetcher(ctx context.Context, have object.Set) bundle.Fetch {
	return func(wanted []bundle.Object) ([][]byte, error) {
		for _, o := range have.Lacks(wanted) {
			if compressed, _ := r.local.read(object.File(o.SHA256)); compressed != nil {
				_ = have.Add(o.SHA256, compressed) // the repository has what is damaged here
			}
		}
		if err := r.source.objects(ctx, have.Lacks(wanted), have); err != nil {
			return nil, err
		}
		return have.Fetch(wanted)
	}
}

// upload sends what the repository lacks of some bundles.
func (r *Repository) upload(ctx context.Context, bundles map[bundle.Digest]*bundle.Bundle) error {
	unserved := map[bundle.Digest]*bundle.Bundle{}
	for digest, b := range bundles {
		if r.Static() || r.served == nil || r.served.Sizes[digest] == 0 {
			unserved[digest] = b
		}
	}
	return r.source.putBundles(ctx, unserved)
}
