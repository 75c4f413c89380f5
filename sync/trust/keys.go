package trust

import (
	"crypto/ecdsa"
	"slices"

	"github.com/theupdateframework/go-tuf/v2/metadata"
)

// KeyRole says what a key signs.
type KeyRole string

// The kinds of key.
const (
	RootKey      KeyRole = "root"      // changes keys
	PublisherKey KeyRole = "publisher" // signs releases
	ServerKey    KeyRole = "server"    // says which release is newest, and signs receipts
)

// TUF returns the TUF role that lists this kind of key.
func (k KeyRole) TUF() string {
	switch k {
	case PublisherKey:
		return metadata.TARGETS
	case ServerKey:
		return metadata.SNAPSHOT
	}
	return metadata.ROOT
}

// Role returns the ids of a kind of key, and how many must sign.
func (r *Root) Role(kind KeyRole) metadata.Role {
	if kind == ServerKey && r.Static {
		return metadata.Role{}
	}
	return *r.Meta.Signed.Roles[kind.TUF()]
}

// Trusts reports whether a key belongs to a TUF role.
func (r *Root) Trusts(role, keyID string) bool {
	return slices.Contains(r.Meta.Signed.Roles[role].KeyIDs, keyID)
}

// ServerKeys returns the keys that the root names for the server.
func (r *Root) ServerKeys() []*ecdsa.PublicKey { return r.serverKeysExcept(nil) }

func (r *Root) serverKeysExcept(ids []string) (keys []*ecdsa.PublicKey) {
	for _, id := range r.Role(ServerKey).KeyIDs {
		public, _ := r.Meta.Signed.Keys[id].ToPublicKey()
		if key, ok := public.(*ecdsa.PublicKey); ok && !slices.Contains(ids, id) {
			keys = append(keys, key)
		}
	}
	return keys
}

// NamesServer reports whether the root names a key as the server's.
func (r *Root) NamesServer(key *ecdsa.PublicKey) bool {
	return slices.ContainsFunc(r.ServerKeys(), func(named *ecdsa.PublicKey) bool { return named.Equal(key) })
}

// SignedBy returns the keys of one kind whose signatures on metadata hold. Anyone can append a false one.
func (r *Root) SignedBy(kind KeyRole, meta any) (ids []string) {
	for _, id := range r.Role(kind).KeyIDs {
		alone := metadata.Root()
		alone.Signed.Keys = r.Meta.Signed.Keys
		alone.Signed.Roles[kind.TUF()] = &metadata.Role{KeyIDs: []string{id}, Threshold: 1}
		if alone.VerifyDelegate(kind.TUF(), meta) == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Retired reports whether an earlier root named a key that the newest does not.
func (c Chain) Retired(keyID string) bool {
	names := func(r *Root) bool { return r.Meta.Signed.Keys[keyID] != nil }
	return slices.ContainsFunc(c, names) && !names(c.Latest())
}
