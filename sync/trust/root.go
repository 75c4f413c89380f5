package trust

import (
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// ExtensionField is the key of [Extension] in a root.
const ExtensionField = "x-policyd"

// Extension is what our roots say beyond TUF.
type Extension struct {
	Fleet  string `json:"fleet"`            // random, and the same in every version
	Static bool   `json:"static,omitempty"` // there is no server, and publishers sign the timestamp
	// Ceiling is the highest release number allowed, so that a stolen publisher key cannot use the numbers up.
	Ceiling int64 `json:"ceiling"`
	// Floor is the first release after the latest theft of a publisher key. It is above all that the thief could sign.
	Floor  int64             `json:"floor,omitempty"`
	Stolen []string          `json:"stolen,omitempty"` // server keys whose receipts are void
	Names  map[string]string `json:"names,omitempty"`  // who holds each key
}

// Root is a trust root that its own keys have signed.
type Root struct {
	Extension
	Raw  []byte
	Meta *metadata.Metadata[metadata.RootType]
}

// ParseRoot decodes a root. The caller must have its own reason to trust it, such as a pinned digest.
func ParseRoot(raw []byte) (*Root, error) {
	return checked("the trust root", func() (*Root, error) {
		trusted, err := trustedmetadata.New(raw)
		if err != nil {
			return nil, err
		}
		return newRoot(raw, trusted.Root)
	})
}

// ParseProposed decodes a root that may still lack signatures. Nothing in it is trusted.
func ParseProposed(raw []byte) (*Root, error) {
	return checked("the proposed trust root", func() (*Root, error) {
		meta, err := metadata.Root().FromBytes(raw)
		if err != nil {
			return nil, err
		}
		for listed, key := range meta.Signed.Keys {
			if id, err := key.ID(); err != nil || id != listed {
				return nil, errors.New("it lists a key under the id of another")
			}
		}
		return newRoot(raw, meta)
	})
}

// Next verifies the root that follows r.
func (r *Root) Next(raw []byte) (*Root, error) {
	return checked(RootFile(r.Version()+1), func() (*Root, error) {
		meta, err := r.trusted(time.Time{}).UpdateRoot(raw)
		if err != nil {
			return nil, err
		}
		next, err := newRoot(raw, meta)
		if err == nil && next.Fleet != r.Fleet {
			return nil, errors.New("it belongs to another fleet")
		}
		return next, err
	})
}

func newRoot(raw []byte, meta *metadata.Metadata[metadata.RootType]) (*Root, error) {
	root := &Root{Raw: raw, Meta: meta}
	extension, _ := json.Marshal(meta.Signed.UnrecognizedFields[ExtensionField])
	if err := json.Unmarshal(extension, &root.Extension); err != nil || root.Fleet == "" {
		return nil, errors.New("it names no fleet")
	}
	for _, name := range metadata.TOP_LEVEL_ROLE_NAMES {
		role := meta.Signed.Roles[name]
		if role == nil || slices.ContainsFunc(role.KeyIDs, func(id string) bool { return meta.Signed.Keys[id] == nil }) {
			return nil, errors.New("it lacks the keys of the " + name + " role")
		}
	}
	return root, nil
}

func (r *Root) trusted(now time.Time) *trustedmetadata.TrustedMetadata {
	return &trustedmetadata.TrustedMetadata{Root: r.Meta, RefTime: now, Targets: map[string]*metadata.Metadata[metadata.TargetsType]{}}
}

// Version returns the root's number, from 1.
func (r *Root) Version() int64 { return r.Meta.Signed.Version }

// Expires returns when the root stops admitting new releases.
func (r *Root) Expires() time.Time { return r.Meta.Signed.Expires }

// Digest is the root's fingerprint, which join tokens and auditors pin.
func (r *Root) Digest() bundle.Digest { return bundle.Sum(r.Raw) }

// Chain is a run of roots, each signed by the one before.
type Chain []*Root

// Extend verifies and appends further roots. The first root of an empty chain is taken on trust.
func (c Chain) Extend(raws ...[]byte) (Chain, error) {
	c = slices.Clip(c)
	for _, raw := range raws {
		verify := ParseRoot
		if len(c) > 0 {
			verify = c.Latest().Next
		}
		root, err := verify(raw)
		if err != nil {
			return nil, err
		}
		c = append(c, root)
	}
	return c, nil
}

// Latest returns the root in force, or nil for an empty chain.
func (c Chain) Latest() *Root {
	if len(c) == 0 {
		return nil
	}
	return c[len(c)-1]
}

// At returns one version of the root, or nil.
func (c Chain) At(version int64) *Root {
	if i := slices.IndexFunc(c, func(r *Root) bool { return r.Version() == version }); i >= 0 {
		return c[i]
	}
	return nil
}

// Pins reports whether one of the roots has a fingerprint.
func (c Chain) Pins(digest bundle.Digest) bool {
	return slices.ContainsFunc(c, func(r *Root) bool { return r.Digest() == digest })
}

// Raw returns the encoded roots.
func (c Chain) Raw() (raws [][]byte) {
	for _, root := range c {
		raws = append(raws, root.Raw)
	}
	return raws
}

// VerifyReceipt checks that a server key of this fleet, present or past but not stolen, signed a receipt.
func (c Chain) VerifyReceipt(envelope attest.Envelope) (*attest.Receipt, error) {
	var keys []*ecdsa.PublicKey
	for _, root := range slices.Backward(c) {
		keys = append(keys, root.serverKeysExcept(c.Latest().Stolen)...)
	}
	if err := envelope.Verify(keys...); err != nil {
		return nil, untrusted("the enrolment receipt is not from a server of this fleet, or its key was stolen: %w", err)
	}
	receipt, err := envelope.Receipt()
	if err == nil && receipt.Fleet != c.Latest().Fleet {
		return nil, untrusted("the enrolment receipt is for another fleet")
	}
	return receipt, err
}
