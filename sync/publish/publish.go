// Package publish writes and signs the metadata that package trust verifies.
package publish

import (
	"crypto"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/sync/trust"
)

const day = 24 * time.Hour

// How long signed metadata admits new policy. Expiry never removes any.
const (
	RootLifetime    = 10 * 365 * day
	ReleaseLifetime = 365 * day
	OnlineLifetime  = 7 * day
)

// Signer holds a private key, here or in a KMS.
type Signer = signature.Signer

// NewSigner returns the signer of an Ed25519 or P-256 key.
func NewSigner(key crypto.PrivateKey) (Signer, error) {
	return signature.LoadSigner(key, crypto.SHA256)
}

// Key returns a public key as a root lists it, with its id.
func Key(public crypto.PublicKey) (key *metadata.Key, id string, err error) {
	if key, err = metadata.KeyFromPublicKey(public); err == nil {
		id, err = key.ID()
	}
	return key, id, err
}

// FirstRoot starts a fleet with one key of each kind.
func FirstRoot(rootKey Signer, publisher, server crypto.PublicKey, now time.Time) ([]byte, error) {
	rootPublic, err := rootKey.PublicKey()
	if err != nil {
		return nil, err
	}
	root := metadata.Root(expiry(now, RootLifetime))
	root.Signed.UnrecognizedFields = map[string]any{trust.ExtensionField: trust.Extension{Fleet: rand.Text()}}
	roles := map[string]crypto.PublicKey{metadata.ROOT: rootPublic, metadata.TARGETS: publisher, metadata.SNAPSHOT: server, metadata.TIMESTAMP: server}
	for role, public := range roles {
		key, _, err := Key(public)
		if err != nil {
			return nil, err
		}
		if err := root.Signed.AddKey(key, role); err != nil {
			return nil, err
		}
	}
	return Sign(root, rootKey)
}

// Release signs a manifest. sizes has the length of each bundle that it names.
func Release(root int64, manifest *bundle.Manifest, sizes map[bundle.Digest]int64, publishers ...Signer) (trust.Signed, error) {
	manifestRaw, err := json.Marshal(manifest)
	if err != nil {
		return trust.Signed{}, err
	}
	targets := metadata.Targets(expiry(manifest.Created, ReleaseLifetime))
	targets.Signed.Version = manifest.Version
	targets.Signed.Targets[trust.ManifestTarget] = &metadata.TargetFiles{Length: int64(len(manifestRaw)), Hashes: hashes(bundle.Sum(manifestRaw))}
	for _, digest := range manifest.Bundles() {
		targets.Signed.Targets[trust.BundleTarget(digest)] = &metadata.TargetFiles{Length: sizes[digest], Hashes: hashes(digest)}
	}
	targetsRaw, err := Sign(targets, publishers...)
	return trust.Signed{Root: root, Targets: targetsRaw, Manifest: manifestRaw}, err
}

// Online is the timestamp and snapshot, which say that a release is still the newest.
type Online struct {
	Version   int64 // of both
	Expires   time.Time
	Timestamp []byte
	Snapshot  []byte
}

// SignOnline vouches for a release. Its version is the time in milliseconds, and above after,
// so that a server restored from a backup still counts upwards.
func SignOnline(release *trust.Release, after int64, now time.Time, lifetime time.Duration, key Signer) (Online, error) {
	online := Online{Version: max(after+1, now.UnixMilli()), Expires: expiry(now, lifetime)}
	snapshot := metadata.Snapshot(online.Expires)
	snapshot.Signed.Version = online.Version
	snapshot.Signed.Meta[trust.TargetsMeta] = metaFile(release.Manifest.Version, release.Signed.Targets)
	var err error
	if online.Snapshot, err = Sign(snapshot, key); err != nil {
		return online, err
	}
	timestamp := metadata.Timestamp(online.Expires)
	timestamp.Signed.Version = online.Version
	timestamp.Signed.Meta[trust.SnapshotMeta] = metaFile(online.Version, online.Snapshot)
	online.Timestamp, err = Sign(timestamp, key)
	return online, err
}

// Files returns the part of a repository that changes with every release, by name.
func Files(release *trust.Release, online Online) map[string][]byte {
	return map[string][]byte{
		trust.TimestampFile: online.Timestamp,
		trust.MetadataFile(metadata.SNAPSHOT, online.Version):          online.Snapshot,
		trust.MetadataFile(metadata.TARGETS, release.Manifest.Version): release.Signed.Targets,
		trust.ManifestFile(release.Digest):        release.Signed.Manifest,
	}
}

// Sign adds signatures to metadata, and encodes it.
func Sign[T metadata.Roles](meta *metadata.Metadata[T], signers ...Signer) ([]byte, error) {
	for _, signer := range signers {
		if _, err := meta.Sign(signer); err != nil {
			return nil, err
		}
	}
	return meta.ToBytes(false)
}

func expiry(now time.Time, lifetime time.Duration) time.Time {
	return now.Add(lifetime).UTC().Truncate(time.Second)
}

func metaFile(version int64, raw []byte) *metadata.MetaFiles {
	return &metadata.MetaFiles{Version: version, Length: int64(len(raw)), Hashes: hashes(bundle.Sum(raw))}
}

func hashes(digest bundle.Digest) metadata.Hashes {
	sum, _ := hex.DecodeString(string(digest))
	return metadata.Hashes{"sha256": sum}
}
