// Package publish writes and signs the metadata that package trust verifies.
package publish

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/cjson"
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
		trust.ManifestFile(release.Digest):                             release.Signed.Manifest,
	}
}

// Sign adds signatures to metadata, in place of any by the same keys, and encodes it.
func Sign[T metadata.Roles](meta *metadata.Metadata[T], signers ...Signer) ([]byte, error) {
	payload, err := cjson.EncodeCanonical(meta.Signed) // meta.Sign would drop the cause of a KMS's refusal
	if err != nil {
		return nil, err
	}
	for _, signer := range signers {
		public, err := signer.PublicKey()
		if err != nil {
			return nil, err
		}
		var sig metadata.Signature
		if _, sig.KeyID, err = Key(public); err != nil {
			return nil, err
		}
		if sig.Signature, err = signer.SignMessage(bytes.NewReader(payload)); err != nil {
			return nil, fmt.Errorf("cannot sign with key %.12s: %w", sig.KeyID, err)
		}
		meta.Signatures = append(slices.DeleteFunc(meta.Signatures, func(old metadata.Signature) bool { return old.KeyID == sig.KeyID }), sig)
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
