package admin

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"io/fs"
	"os"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/problem"
	"example.com/policyd/sync/publish"
)

// KeyRole says what an admin's key signs.
type KeyRole string

// The root key is needed only to change keys. The publisher key signs releases.
const (
	RootKey      KeyRole = "root"
	PublisherKey KeyRole = "publisher"
)

// Key is one of this admin's signing keys.
type Key struct {
	ID     string          `json:"id"`
	Role   KeyRole         `json:"role"`
	Public *metadata.Key   `json:"public"`
	Sealed json.RawMessage `json:"sealed"` // PKCS #8, under scrypt and secretbox
}

// Passphrase returns the secret that protects the keys. With confirm, it is being chosen.
type Passphrase func(confirm bool) ([]byte, error)

// Keys lists the keys in this home.
func (h Home) Keys() (keys []Key, err error) {
	names, _ := fs.Glob(os.DirFS(string(h)), "keys/*.json") // the pattern is valid
	for _, name := range names {
		key, _, err := load[Key](h, name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// NewKey makes and stores a key.
func (h Home) NewKey(role KeyRole, passphrase []byte) (Key, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return Key{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return Key{}, err
	}
	key := Key{Role: role}
	if key.Public, key.ID, err = publish.Key(public); err != nil {
		return Key{}, err
	}
	if key.Sealed, err = encrypted.Encrypt(der, passphrase); err != nil {
		return Key{}, err
	}
	return key, save(h, "keys/"+string(role)+"-"+ShortID(key.ID)+".json", key)
}

// EnsureKeys makes a root key and a publisher key if this home has no keys, and reports whether it did.
func (h Home) EnsureKeys(ask Passphrase) (made bool, err error) {
	if keys, err := h.Keys(); err != nil || len(keys) > 0 {
		return false, err
	}
	passphrase, err := ask(true)
	if err != nil {
		return false, err
	}
	for _, role := range []KeyRole{RootKey, PublisherKey} {
		if _, err := h.NewKey(role, passphrase); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Unlock returns the key's signer.
func (k Key) Unlock(ask Passphrase) (publish.Signer, error) {
	passphrase, err := ask(false)
	if err != nil {
		return nil, err
	}
	der, err := encrypted.Decrypt(k.Sealed, passphrase)
	if err != nil {
		return nil, problem.New("wrong-passphrase", "use the passphrase that you chose at policyctl init", "the passphrase does not unlock %s key %s", k.Role, ShortID(k.ID))
	}
	private, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, err
	}
	return publish.NewSigner(private)
}

// ShortID is a key's id as it is shown to people.
func ShortID(id string) string { return id[:min(len(id), 12)] }
