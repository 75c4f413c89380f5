package admin

import (
	"context"
	"crypto"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/problem"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
)

// keyVariable names one more key to sign with: the file of an offline key, or a KMS reference.
const keyVariable = "POLICYCTL_KEY"

const codeNoKey problem.Code = "no-key"

// keyring is the keys at hand. It unlocks each at most once, and only when it must sign.
type keyring struct {
	home     Home
	keys     []Key
	ask      Passphrase
	unlocked map[string]publish.Signer
}

func (h Home) keyring(ctx context.Context, ask Passphrase) (*keyring, error) {
	keys, err := h.Keys()
	if extra := os.Getenv(keyVariable); err == nil && extra != "" {
		var key Key
		key, err = outsideKey(ctx, extra)
		keys = append(keys, key)
	}
	return &keyring{h, keys, ask, map[string]publish.Signer{}}, err
}

func outsideKey(ctx context.Context, reference string) (Key, error) {
	if strings.Contains(reference, "://") {
		return KMSKey(ctx, trust.PublisherKey, "", reference) // the root says what it may sign
	}
	var file stored[Key]
	if raw, err := textfile.Read(reference); err != nil || json.Unmarshal(raw, &file) != nil || file.Format != homeFormat || file.Data.ID == "" {
		return Key{}, problem.New(codeNoKey, "set it to the name of a file from a keys folder, or to SCHEME://KEY for a KMS", "%s names no key file that can be read", keyVariable)
	}
	return file.Data, nil
}

func (k *keyring) trusted(root *trust.Root, kind trust.KeyRole) []Key {
	return slices.DeleteFunc(slices.Clone(k.keys), func(key Key) bool { return !root.Trusts(kind.TUF(), key.ID) })
}

func (k *keyring) unlock(ctx context.Context, key Key) (signer publish.Signer, err error) {
	switch signer = k.unlocked[key.ID]; {
	case signer != nil:
	case key.KMS != "":
		signer, err = openKMS(ctx, key.KMS)
	default:
		signer, err = key.Unseal(k.ask)
	}
	if err == nil {
		k.unlocked[key.ID] = signer
	}
	return signer, err
}

// any unlocks one key that a root trusts.
func (k *keyring) any(ctx context.Context, root *trust.Root, kind trust.KeyRole) (publish.Signer, error) {
	keys := k.trusted(root, kind)
	if len(keys) == 0 {
		return nil, k.errNoKey("that this fleet trusts as a " + string(kind) + "'s")
	}
	return k.unlock(ctx, keys[0])
}

func (k *keyring) errNoKey(which string) error {
	return problem.New(codeNoKey, "if you have signed, another admin must approve; otherwise set "+keyVariable+" to an offline key, or run policyctl keys new and have the key added",
		"%s has no key %s", k.home.path("keys"), which)
}

// kmsKey asks its plugin for the public key only once.
type kmsKey struct {
	publish.Signer
	public crypto.PublicKey
}

func (k kmsKey) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return k.public, nil
}

func openKMS(ctx context.Context, reference string) (key kmsKey, err error) {
	if key.Signer, err = kms.Get(ctx, reference, crypto.SHA256); err == nil {
		key.public, err = key.Signer.PublicKey()
	}
	if err != nil {
		scheme, _, _ := strings.Cut(reference, "://")
		return key, problem.New("kms", "write the key as SCHEME://KEY, put sigstore-kms-"+scheme+" on PATH, and sign in to the KMS", "cannot use the KMS key: %w", err)
	}
	return key, nil
}
