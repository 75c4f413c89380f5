package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/guard/audit"
	"example.com/policyd/server/store"
)

// maxCached bounds how many manifests, and how many bundle indexes, stay in memory.
const maxCached = 256

// archive is [attest.Releases] over the store, whose releases were verified on their way in.
type archive struct {
	manifests   cache[int64, bundle.Manifest]
	indexes     cache[bundle.Digest, indexed]
	ruleNames   cache[bundle.Digest, []string]
	checkpoints cache[int64, struct{}]
}

// indexed is a bundle without any content.
type indexed struct {
	bundle.Index
	objects []bundle.Object
}

func newArchive(data *store.Store) *archive {
	a := new(archive)
	a.manifests.load = func(ctx context.Context, version int64) (*bundle.Manifest, error) {
		release, err := data.Release(ctx, version)
		if err != nil {
			return nil, err
		}
		return bundle.ParseManifest(release.Signed.Manifest)
	}
	a.indexes.load = func(ctx context.Context, digest bundle.Digest) (*indexed, error) {
		b, err := data.OpenBundle(ctx, digest)
		if err != nil {
			return nil, err
		}
		return &indexed{b.Index, slices.Concat(b.IndexObjects(), b.FileObjects())}, nil
	}
	a.ruleNames.load = func(ctx context.Context, digest bundle.Digest) (*[]string, error) {
		b, err := data.OpenBundle(ctx, digest)
		if err != nil {
			return nil, err
		}
		if err := b.LoadSome(data.Fetch(ctx), func(f bundle.File) bool { return f.Path == audit.RuleNamesFile }); err != nil {
			return nil, err
		}
		names, _ := b.Content(audit.RuleNamesFile)
		return new(strings.Fields(string(names))), nil
	}
	a.checkpoints.load = func(ctx context.Context, id int64) (*struct{}, error) {
		return new(struct{}), data.FindCheckpoint(ctx, id)
	}
	return a
}

func (a *archive) Manifest(version int64) *bundle.Manifest {
	manifest, _ := a.manifests.get(context.Background(), version)
	return manifest
}

func (a *archive) Index(digest bundle.Digest) *bundle.Index {
	index, _ := a.index(context.Background(), digest)
	return index
}

// index returns nil, and no error, for a bundle that the store lacks.
func (a *archive) index(ctx context.Context, digest bundle.Digest) (*bundle.Index, error) {
	found, err := a.indexes.get(ctx, digest)
	if found == nil {
		return nil, err
	}
	return &found.Index, nil
}

// objects returns the objects of those of some bundles that the store has, by digest.
func (a *archive) objects(ctx context.Context, bundles []bundle.Digest) (map[bundle.Digest]bundle.Object, error) {
	objects := map[bundle.Digest]bundle.Object{}
	for _, digest := range bundles {
		found, err := a.indexes.get(ctx, digest)
		if err != nil {
			return nil, err
		}
		if found != nil {
			for _, o := range found.objects {
				objects[o.SHA256] = o
			}
		}
	}
	return objects, nil
}

// rulesOf returns the names under which devices count the matches of a release's guard rules.
func (a *archive) rulesOf(ctx context.Context, m *bundle.Manifest) (map[string]bool, error) {
	rules := map[string]bool{audit.OtherRules: true}
	for _, policy := range m.Policies() {
		for group := range policy.Groups { // an exception adds no rule
			names, err := a.ruleNames.get(ctx, policy.Plain(group))
			if err != nil {
				return nil, err
			}
			for _, name := range *cmp.Or(names, new([]string)) {
				rules[name] = true
			}
		}
	}
	return rules, nil
}

// sameSettings is a [rollout.SameSettings]. Settings are the documents that another source can hold or outrank: all but drop-ins.
func (a *archive) sameSettings(first, second bundle.Digest, system bundle.OS) bool {
	one, other := a.Index(first), a.Index(second)
	return one != nil && other != nil && !slices.ContainsFunc(client.Slots(), func(spec client.Spec) bool {
		return !spec.DropIn && one.Targets[system].Documents[spec.Slot] != other.Targets[system].Documents[spec.Slot]
	})
}

// prefetch loads what a report names, so that a failing database is not mistaken for an unknown release.
func (a *archive) prefetch(ctx context.Context, status *attest.Status) error {
	if !status.Bundle.Valid() {
		return nil
	}
	_, policyErr := a.manifests.get(ctx, status.Policy)
	_, releaseErr := a.manifests.get(ctx, status.Release)
	_, indexErr := a.indexes.get(ctx, status.Bundle)
	return errors.Join(policyErr, releaseErr, indexErr)
}

// cache holds values that never change.
type cache[K comparable, V any] struct {
	load    func(context.Context, K) (*V, error)
	loading sync.Mutex // apart from mu, so that what is held never waits for the database
	mu      sync.Mutex
	values  map[K]*V
}

// get returns nil, and no error, for what the store lacks.
func (c *cache[K, V]) get(ctx context.Context, key K) (*V, error) {
	if value := c.held(key); value != nil {
		return value, nil
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	if value := c.held(key); value != nil {
		return value, nil
	}
	value, err := c.load(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || len(c.values) >= maxCached {
		c.values = map[K]*V{}
	}
	c.values[key] = value
	return value, nil
}

func (c *cache[K, V]) held(key K) *V {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.values[key]
}
