package trust

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// Signed is a release as it is stored and sent.
type Signed struct {
	Root     int64  `json:"root"` // the version of the root that it was published under
	Targets  []byte `json:"targets"`
	Manifest []byte `json:"manifest"`
}

// Release is a manifest that enough publishers have signed.
type Release struct {
	Signed   Signed
	Manifest *bundle.Manifest
	Digest   bundle.Digest // of the manifest
	Expires  time.Time
	Signers  []string                // key ids
	Sizes    map[bundle.Digest]int64 // of its bundles
	// Published is when the repository began to offer it, if the caller knows. No one signs that.
	Published time.Time
}

// Fetch returns a file of the repository, and fails if it is longer than limit.
type Fetch func(name string, limit int64) ([]byte, error)

// Current verifies the release that a repository now offers, and says until when that answer holds.
// The caller checks that the version has not fallen.
func (r *Root) Current(fetch Fetch, now time.Time) (release *Release, freshUntil time.Time, err error) {
	trusted := r.trusted(now)
	raw, err := fetch(TimestampFile, MaxOnlineSize)
	if err != nil {
		return nil, freshUntil, err
	}
	version, err := checked("the timestamp", func() (int64, error) {
		if _, err := trusted.UpdateTimestamp(raw); err != nil {
			return 0, err
		}
		return trusted.Timestamp.Signed.Meta[SnapshotMeta].Version, nil
	})
	if err != nil {
		return nil, freshUntil, err
	}

	if raw, err = fetch(MetadataFile(metadata.SNAPSHOT, version), MaxOnlineSize); err != nil {
		return nil, freshUntil, err
	}
	version, err = checked("the snapshot", func() (int64, error) {
		if _, err := trusted.UpdateSnapshot(raw, false); err != nil {
			return 0, err
		}
		return trusted.Snapshot.Signed.Meta[TargetsMeta].Version, nil
	})
	if err != nil {
		return nil, freshUntil, err
	}

	if raw, err = fetch(MetadataFile(metadata.TARGETS, version), MaxTargetsSize); err != nil {
		return nil, freshUntil, err
	}
	targets, err := checked(fmt.Sprintf("release %d", version), func() (*targetsMetadata, error) { return trusted.UpdateTargets(raw) })
	if err != nil {
		return nil, freshUntil, err
	}
	if release, err = r.open(raw, targets, fetch); err != nil {
		return nil, freshUntil, err
	}
	expiries := []time.Time{r.Expires(), trusted.Timestamp.Signed.Expires, trusted.Snapshot.Signed.Expires, release.Expires}
	return release, slices.MinFunc(expiries, time.Time.Compare), nil
}

type targetsMetadata = metadata.Metadata[metadata.TargetsType]

// Verify checks a release's signatures, whether or not it has expired or been replaced.
func (r *Root) Verify(signed Signed) (*Release, error) {
	targets, err := checked("the release", func() (*targetsMetadata, error) {
		targets, err := metadata.Targets().FromBytes(signed.Targets)
		if err != nil {
			return nil, err
		}
		return targets, r.Meta.VerifyDelegate(metadata.TARGETS, targets)
	})
	if err != nil {
		return nil, err
	}
	return r.open(signed.Targets, targets, func(string, int64) ([]byte, error) { return signed.Manifest, nil })
}

// Verify checks a past release against the root that it was published under.
func (c Chain) Verify(signed Signed) (*Release, error) {
	root := c.At(signed.Root)
	if root == nil {
		return nil, untrusted("the release names trust root %d, which is unknown", signed.Root)
	}
	return root.Verify(signed)
}

// open reads the manifest that verified targets name.
func (r *Root) open(raw []byte, targets *targetsMetadata, fetch Fetch) (*Release, error) {
	version := targets.Signed.Version
	if version < r.Floor || version > r.Ceiling {
		return nil, problem.New(CodeUntrusted, "if a publisher key was stolen, revoke it; otherwise run policyctl renew --root",
			"release %d is outside the numbers that trust root %d allows", version, r.Version())
	}
	digest, size, ok := describe(targets, ManifestTarget, bundle.MaxManifestSize)
	if !ok {
		return nil, untrusted("release %d has no manifest within the size limit", version)
	}
	manifestRaw, err := fetch(ManifestFile(digest), size)
	if err != nil {
		return nil, err
	}
	if bundle.Sum(manifestRaw) != digest {
		return nil, untrusted("the manifest of release %d is not the one that was signed", version)
	}
	manifest, err := bundle.ParseManifest(manifestRaw)
	if unusable, ok := errors.AsType[*bundle.Unusable](err); ok {
		unusable.Version = version // the number that the root allows
	}
	if err != nil {
		return nil, err
	}
	if manifest.Version != version {
		return nil, untrusted("release %d holds the manifest of release %d", version, manifest.Version)
	}

	release := &Release{
		Signed: Signed{Root: r.Version(), Targets: raw, Manifest: manifestRaw}, Manifest: manifest, Digest: digest,
		Expires: targets.Signed.Expires, Signers: r.signers(targets), Sizes: map[bundle.Digest]int64{},
	}
	for _, named := range manifest.Bundles() {
		digest, size, ok := describe(targets, BundleTarget(named), bundle.MaxSize)
		if !ok || digest != named {
			return nil, untrusted("release %d does not list bundle %s within the size limit", version, named.Short())
		}
		release.Sizes[named] = size
	}
	return release, nil
}

func describe(targets *targetsMetadata, name string, limit int64) (digest bundle.Digest, size int64, ok bool) {
	target := targets.Signed.Targets[name]
	if target == nil {
		return "", 0, false
	}
	digest = bundle.Digest(hex.EncodeToString(target.Hashes["sha256"]))
	return digest, target.Length, digest.Valid() && target.Length > 0 && target.Length <= limit
}

// signers returns the publishers who signed verified targets.
func (r *Root) signers(targets *targetsMetadata) []string {
	if len(targets.Signatures) == 1 {
		return []string{targets.Signatures[0].KeyID}
	}
	return r.SignedBy(PublisherKey, targets)
}

// Admits returns until when a verified release may be installed, or an error if that time has passed.
func (r *Root) Admits(release *Release, now time.Time) (time.Time, error) {
	until := slices.MinFunc([]time.Time{r.Expires(), release.Expires}, time.Time.Compare)
	if now.After(until) {
		return until, expired("release %d or its trust root expired on %s", release.Manifest.Version, until.Format(time.DateOnly))
	}
	return until, nil
}

// OpenBundle is [bundle.Open] for the bundle file that a verified release names by digest.
func OpenBundle(digest bundle.Digest, raw []byte, fetch bundle.Fetch) (*bundle.Bundle, error) {
	return OpenCached(new(bundle.Cache), digest, raw, fetch)
}

// OpenCached is [OpenBundle] for one of many.
func OpenCached(cache *bundle.Cache, digest bundle.Digest, raw []byte, fetch bundle.Fetch) (*bundle.Bundle, error) {
	if bundle.Sum(raw) != digest {
		return nil, untrusted("bundle %s is not the one that was signed", digest.Short())
	}
	return cache.Open(raw, fetch)
}

// LoadBundle is [OpenCached], with the content of every file.
func LoadBundle(cache *bundle.Cache, digest bundle.Digest, raw []byte, fetch bundle.Fetch) (*bundle.Bundle, error) {
	b, err := OpenCached(cache, digest, raw, fetch)
	if err != nil {
		return nil, err
	}
	if err := cache.Load(b, fetch); err != nil {
		return nil, err
	}
	return b, nil
}
