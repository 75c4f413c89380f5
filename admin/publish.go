package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// Behind reports whether the server lacks a release or a revocation that devices, or this admin, have seen.
func (r *Repository) Behind() bool { return r.highestKnown() > r.Server.Release || r.behindThisAdmin() }

func (r *Repository) behindThisAdmin() bool {
	return r.Latest != nil && (r.Latest.Manifest.Version > r.Server.Release || r.serverRoots < len(r.Roots) ||
		len(r.revoked.Devices) > len(union(r.Latest.Manifest.Revoked, nil)))
}

func (r *Repository) highestKnown() int64 {
	signed := r.Server.Release
	if r.Latest != nil {
		signed = max(signed, r.Latest.Manifest.Version)
	}
	return max(signed, min(r.Server.Highest, signed+api.MaxClaimedLead))
}

// Draft starts the next release. It is a copy of the newest, under a higher version.
// After a restore it also has the blocks that only devices still hold.
func (r *Repository) Draft(message string) *bundle.Manifest {
	draft := draftFrom(r.Latest, r.highestKnown()+1, message)
	draft.Revoked = union(draft.Revoked, r.revoked.Devices)
	for _, block := range r.Server.LostBlocks.Blocks().InForce(draft.Created) {
		if r.Latest != nil && r.Server.Restore.AwaitsRelease() && block.Release > r.Latest.Manifest.Version && block.Check() == nil {
			block.Release = draft.Version
			draft.Directives = append(slices.Clip(draft.Directives), block)
		}
	}
	return draft
}

// DraftAfterTheft starts a release from the last one that the admin trusts, numbered above all that a thief could sign.
// It must be published with root, which must retire the stolen key.
func (r *Repository) DraftAfterTheft(lastGood *trust.Release, root *publish.RootDraft, message string) *bundle.Manifest {
	root.Floor = r.Roots.Latest().Ceiling + 1
	return draftFrom(lastGood, root.Floor, message)
}

func draftFrom(base *trust.Release, version int64, message string) *bundle.Manifest {
	var draft bundle.Manifest
	if base != nil {
		draft = *base.Manifest
		draft.Previous = base.Digest
	}
	draft.Version = version
	draft.Created, draft.Message, draft.GitCommit = time.Now().UTC().Truncate(time.Second), message, ""
	return &draft
}

// Propose readies a draft for signing, with a new root unless that is nil. have holds the bundles that are new.
// A new fleet, or a server that has lost its key, gets a new root in any case.
func (r *Repository) Propose(ctx context.Context, draft *bundle.Manifest, have map[bundle.Digest]*bundle.Bundle, root *publish.RootDraft, ask Passphrase) (*Proposal, error) {
	bundles, err := r.bundlesOf(ctx, draft, have)
	if err != nil {
		return nil, err
	}
	draft.SetLevel(bundles)
	searched := map[bundle.Digest]bool{}
	for digest, b := range bundles {
		if r.Latest == nil || r.Latest.Sizes[digest] == 0 {
			if err := refuseSecrets(b, searched); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case len(r.Roots) == 0:
		root, err = r.firstRoot(ask)
	case !r.Static() && !r.serverHoldsItsKey():
		if root == nil {
			root = publish.After(r.Roots.Latest())
		}
		err = r.RotateServerKey(ctx, root, false)
	}
	var rootRaw []byte
	if err == nil && root != nil {
		rootRaw, err = root.Encode(draft.Version, time.Now())
	}
	if err != nil {
		return nil, err
	}
	return r.newProposal(draft, bundles, rootRaw)
}

func (r *Repository) serverHoldsItsKey() bool {
	return slices.ContainsFunc(r.Server.Keys, func(public attest.PublicKey) bool {
		key, err := public.Parse()
		return err == nil && r.Roots.Latest().NamesServer(key)
	})
}

// RotateServerKey has the server make a key, and names it in root. With stolen, receipts by its earlier keys become void.
func (r *Repository) RotateServerKey(ctx context.Context, root *publish.RootDraft, stolen bool) error {
	var public attest.PublicKey
	if err := r.session.JSON(ctx, http.MethodPost, api.ServerKeysPath, nil, &public); problem.Is(err, wire.CodeForbidden) {
		return problem.New(wire.CodeForbidden, "after the loss of a server, an admin runs policyctl recover", "the server needs a new key: %w", err)
	} else if err != nil {
		return err
	}
	key, err := public.Parse()
	if err != nil {
		return err
	}
	if _, id, _ := publish.Key(key); slices.ContainsFunc(r.Roots, func(old *trust.Root) bool { return old.Meta.Signed.Keys[id] != nil }) {
		return problem.New(trust.CodeUntrusted, "rebuild the server", "the server offers an old key as a new one")
	}
	if stolen {
		for _, old := range r.Roots {
			root.Stolen = append(root.Stolen, old.Role(trust.ServerKey).KeyIDs...)
		}
		root.Stolen = slices.Compact(slices.Sorted(slices.Values(root.Stolen)))
	}
	return root.Add(trust.ServerKey, key, "")
}

// firstRoot starts the fleet with this admin's two keys and the server's.
func (r *Repository) firstRoot(ask Passphrase) (*publish.RootDraft, error) {
	home, root := r.session.Home, publish.NewFleet(r.Static())
	keys, err := home.Keys()
	if err != nil {
		return nil, err
	}
	for _, role := range []trust.KeyRole{trust.RootKey, trust.PublisherKey} {
		i := slices.IndexFunc(keys, func(k Key) bool { return k.Role == role })
		if i < 0 {
			key, err := home.NewKey(role, "", ask)
			if err == nil {
				err = home.SaveKey(key)
			}
			if err != nil {
				return nil, err
			}
			i, keys = len(keys), append(keys, key)
		}
		if err := r.AddKey(root, keys[i].PublicKey); err != nil {
			return nil, err
		}
	}
	if r.Static() {
		return root, nil
	}
	if len(r.Server.Keys) == 0 {
		return nil, problem.New(trust.CodeUntrusted, "check the server", "the server has no key")
	}
	server, err := r.Server.Keys[0].Parse()
	if err != nil {
		return nil, err
	}
	return root, root.Add(trust.ServerKey, server, "")
}

// AddKey names an admin's key in root, unless the fleet knows it already, or once did.
func (r *Repository) AddKey(root *publish.RootDraft, key PublicKey) error {
	public, id, err := key.parse()
	switch {
	case err != nil:
		return err
	case len(r.Roots) > 0 && r.Roots.Latest().Meta.Signed.Keys[id] != nil:
		return problem.New("known-key", "policyctl keys lists the keys", "the fleet already trusts key %s", ShortID(id))
	case r.Roots.Retired(id):
		return problem.New("retired-key", "make another with policyctl keys new", "key %s was retired, and is never accepted again", ShortID(id))
	}
	return root.Add(key.Role, public, key.Name)
}
