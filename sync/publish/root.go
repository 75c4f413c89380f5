package publish

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/problem"
	"example.com/policyd/sync/trust"
)

// releasesPerRoot is how far a root lets release numbers rise.
const releasesPerRoot = 1_000_000

// Key returns an Ed25519 or P-256 key as a root lists it, with its id.
func Key(public crypto.PublicKey) (key *metadata.Key, id string, err error) {
	_, edwards := public.(ed25519.PublicKey)
	if curve, ok := public.(*ecdsa.PublicKey); !edwards && (!ok || curve.Curve != elliptic.P256()) {
		return nil, "", problem.New("bad-key", "make an Ed25519 or ECDSA P-256 key", "this kind of key cannot sign policy")
	}
	if key, err = metadata.KeyFromPublicKey(public); err == nil {
		id, err = key.ID()
	}
	return key, id, err
}

// RootDraft is a trust root being written.
type RootDraft struct {
	trust.Extension
	meta *metadata.Metadata[metadata.RootType]
}

// NewFleet starts the first root of a fleet.
func NewFleet(static bool) *RootDraft {
	return &RootDraft{trust.Extension{Fleet: rand.Text(), Static: static, Names: map[string]string{}}, metadata.Root()}
}

// After starts the root that follows another. Until it is changed, it names the same keys.
func After(root *trust.Root) *RootDraft {
	meta, _ := metadata.Root().FromBytes(root.Raw) // it has been parsed before
	meta.ClearSignatures()
	meta.Signed.Version++
	draft := &RootDraft{root.Extension, meta}
	draft.Names, draft.Stolen = map[string]string{}, slices.Clone(root.Stolen)
	maps.Copy(draft.Names, root.Names)
	return draft
}

// Add names a key. A server key replaces the one before it.
func (d *RootDraft) Add(kind trust.KeyRole, public crypto.PublicKey, name string) error {
	key, id, err := Key(public)
	if err != nil {
		return err
	}
	if kind == trust.ServerKey {
		d.meta.Signed.Roles[kind.TUF()].KeyIDs = nil
	}
	if name != "" {
		d.Names[id] = name
	}
	return d.meta.Signed.AddKey(key, kind.TUF())
}

// Remove retires an admin's key.
func (d *RootDraft) Remove(kind trust.KeyRole, id string) error {
	return d.meta.Signed.RevokeKey(id, kind.TUF())
}

// SetThreshold says how many keys of a kind must sign.
func (d *RootDraft) SetThreshold(kind trust.KeyRole, n int) {
	d.meta.Signed.Roles[kind.TUF()].Threshold = n
}

// Encode returns the root, unsigned, for publishing with a release.
func (d *RootDraft) Encode(release int64, now time.Time) ([]byte, error) {
	signed := &d.meta.Signed
	for _, kind := range []trust.KeyRole{trust.RootKey, trust.PublisherKey} {
		if role := signed.Roles[kind.TUF()]; role.Threshold < 1 || role.Threshold > len(role.KeyIDs) {
			return nil, problem.New("bad-threshold", "add a key or lower the threshold first; policyctl keys rotate replaces a key in one step",
				"that would ask for %d of %d %s keys, so nothing could be signed again", role.Threshold, len(role.KeyIDs), kind)
		}
	}
	if d.Static {
		signed.Roles[metadata.SNAPSHOT].KeyIDs = signed.Roles[metadata.TARGETS].KeyIDs
	}
	signed.Roles[metadata.TIMESTAMP].KeyIDs = signed.Roles[metadata.SNAPSHOT].KeyIDs
	used := slices.Concat(signed.Roles[metadata.ROOT].KeyIDs, signed.Roles[metadata.TARGETS].KeyIDs, signed.Roles[metadata.SNAPSHOT].KeyIDs)
	maps.DeleteFunc(signed.Keys, func(id string, _ *metadata.Key) bool { return !slices.Contains(used, id) })
	maps.DeleteFunc(d.Names, func(id, _ string) bool { return !slices.Contains(used, id) })

	d.Ceiling = (release + 2*releasesPerRoot - 2) / releasesPerRoot * releasesPerRoot
	signed.Expires, signed.UnrecognizedFields = expiry(now, RootLifetime), map[string]any{trust.ExtensionField: d.Extension}
	return d.meta.ToBytes(false)
}
