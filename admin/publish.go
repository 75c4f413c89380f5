package admin

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
)

// maxClaimedLead bounds how far above ours a device's unsigned claim can move the next version.
const maxClaimedLead = 100_000

// Behind reports whether devices, or this admin, have seen a newer release than the server has.
func (r *Repository) Behind() bool { return r.highestKnown() > r.Server.Release }

func (r *Repository) highestKnown() int64 {
	signed := max(r.Server.Release, r.highest)
	return max(signed, min(r.Server.Highest, signed+maxClaimedLead))
}

// Serves reports whether the newest release already has this policy, so that there is nothing to publish.
func (r *Repository) Serves(policy bundle.Policy) bool {
	if r.Latest == nil || r.Behind() {
		return false
	}
	newest := r.Latest.Manifest.Newest()
	policy.Version = newest.Version
	offered, _ := json.Marshal(policy)
	published, _ := json.Marshal(newest)
	return slices.Equal(offered, published)
}

// Draft starts the next release. Until the caller changes it, it says what the newest says.
func (r *Repository) Draft(message string) *bundle.Manifest {
	var draft bundle.Manifest
	if r.Latest != nil {
		draft = *r.Latest.Manifest
		draft.Previous = r.Latest.Digest
	}
	draft.Format, draft.MinAgent, draft.Version = bundle.Format, bundle.AgentLevel, r.highestKnown()+1
	draft.Created, draft.Message, draft.GitCommit = time.Now().UTC().Truncate(time.Second), message, ""
	return &draft
}

// Publish signs a draft and makes it the newest release. bundles has those that the newest release lacks.
func (r *Repository) Publish(ctx context.Context, draft *bundle.Manifest, bundles map[bundle.Digest]*bundle.Bundle, ask Passphrase) error {
	roots := r.Roots
	if len(roots) == 0 {
		var err error
		if roots, err = r.firstRoot(ask); err != nil {
			return err
		}
	}
	signers, err := r.session.Home.Signers(roots.Latest(), metadata.TARGETS, ask)
	if err != nil {
		return err
	}
	sizes, err := r.upload(ctx, draft, bundles)
	if err != nil {
		return err
	}
	signed, err := publish.Release(roots.Latest().Version(), draft, sizes, signers...)
	if err != nil {
		return err
	}
	publication := api.Publication{Base: r.Server.Release, Roots: roots[r.serverRoots:].Raw(), Release: signed}
	if err := r.session.JSON(ctx, http.MethodPost, api.ReleasesPath, publication, nil); err != nil {
		return err
	}
	r.Roots = roots
	return r.remember(draft.Version)
}

// upload sends the bundles that the server may lack, and returns the size of every one.
func (r *Repository) upload(ctx context.Context, draft *bundle.Manifest, bundles map[bundle.Digest]*bundle.Bundle) (map[bundle.Digest]int64, error) {
	sizes := map[bundle.Digest]int64{}
	if r.Latest != nil {
		maps.Copy(sizes, r.Latest.Sizes)
	}
	for _, digest := range draft.Bundles() {
		if sizes[digest] > 0 {
			continue
		}
		raw := bundles[digest].Raw
		if _, err := r.session.Do(ctx, transport.Request{Method: http.MethodPut, Target: api.BundlesPath + string(digest), Body: raw}); err != nil {
			return nil, err
		}
		sizes[digest] = int64(len(raw))
	}
	return sizes, nil
}

// firstRoot starts the fleet with this admin's two keys and the server's.
func (r *Repository) firstRoot(ask Passphrase) (trust.Chain, error) {
	home := r.session.Home
	if _, err := home.EnsureKeys(ask); err != nil {
		return nil, err
	}
	keys, err := home.Keys()
	if err != nil {
		return nil, err
	}
	find := func(role KeyRole) int { return slices.IndexFunc(keys, func(k Key) bool { return k.Role == role }) }
	rootKey, publisherKey := find(RootKey), find(PublisherKey)
	if rootKey < 0 || publisherKey < 0 {
		return nil, problem.New("no-key", "put both back in "+home.path("keys"), "the first release needs a root key and a publisher key")
	}
	signer, err := keys[rootKey].Unlock(ask)
	if err != nil {
		return nil, err
	}
	publisher, err := keys[publisherKey].Public.ToPublicKey()
	if err != nil {
		return nil, err
	}
	server, err := r.Server.Key.Parse()
	if err != nil {
		return nil, err
	}
	raw, err := publish.FirstRoot(signer, publisher, server, time.Now())
	if err != nil {
		return nil, err
	}
	return trust.Chain{}.Extend(raw)
}

// Signers unlocks this home's keys that a root trusts for a TUF role. There is at least one.
func (h Home) Signers(root *trust.Root, role string, ask Passphrase) (signers []publish.Signer, err error) {
	keys, err := h.Keys()
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if !root.Trusts(role, key.ID) {
			continue
		}
		signer, err := key.Unlock(ask)
		if err != nil {
			return nil, err
		}
		signers = append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, problem.New("no-key", "restore your keys, or ask the holder of the root key to add yours",
			"%s has no key that this fleet trusts to sign that", h.path("keys"))
	}
	return signers, nil
}
