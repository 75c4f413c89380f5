package server

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"golang.org/x/sync/singleflight"

	"example.com/policyd/bundle"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// maxOffers bounds the bytes of encoded offers that are kept.
const maxOffers = 64 << 20

// maxHeld bounds the bundles of a device that an offer takes into account.
const maxHeld = 16

// offers encodes each reply once: a fleet needs few distinct ones.
type offers struct {
	archive  *archive
	bundles  *bundleStore
	encoding singleflight.Group

	mu      sync.Mutex
	encoded map[string][]byte
	size    int
}

func (o *offers) encode(ctx context.Context, repo *repository, poll wire.Poll, device bundle.Device, advance, wantReport bool) ([]byte, error) {
	lacked := repo.lackedBundles(poll, device, advance)
	names := repo.lackedFiles(poll, lacked)
	var held []bundle.Digest
	if len(lacked) > 0 {
		held = slices.DeleteFunc(slices.Clone(poll.Bundles[:min(len(poll.Bundles), maxHeld)]), func(d bundle.Digest) bool { return !d.Valid() })
	}
	key := fmt.Sprint(repo.tag(advance).whole, wantReport, names, held)
	o.mu.Lock()
	encoded := o.encoded[key]
	o.mu.Unlock()
	if encoded != nil {
		return encoded, nil
	}
	result, err, _ := o.encoding.Do(key, func() (any, error) {
		offer := wire.Offer{Tag: repo.tag(advance).whole, Root: repo.roots.Latest().Version(), Advance: advance, WantReport: wantReport, Files: repo.fitting(names)}
		pack, err := o.pack(context.WithoutCancel(ctx), lacked, held) // other devices wait for it too
		if err != nil {
			return nil, err
		}
		if len(pack) > 0 {
			offer.Files[wire.PackEntry] = pack
		}
		var encoded bytes.Buffer
		if err := offer.Encode(&encoded); err != nil {
			return nil, err
		}
		o.remember(key, encoded.Bytes())
		return encoded.Bytes(), nil
	})
	encoded, _ = result.([]byte)
	return encoded, err
}

func (o *offers) remember(key string, encoded []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size += cap(encoded); o.encoded == nil || o.size > maxOffers {
		o.encoded, o.size = map[string][]byte{}, cap(encoded)
	}
	o.encoded[key] = encoded
}

// pack returns the objects that the lacked bundles have and the held ones do not, or nil if they are too much for an offer.
func (o *offers) pack(ctx context.Context, lacked, held []bundle.Digest) (pack []byte, err error) {
	needs, err := o.archive.objects(ctx, lacked)
	if err != nil || len(needs) == 0 {
		return nil, err
	}
	has, err := o.archive.objects(ctx, held)
	if err != nil {
		return nil, err
	}
	for digest := range has {
		delete(needs, digest)
	}
	if bundle.TotalSize(slices.Collect(maps.Values(needs))) > wire.MaxOfferedObjects {
		return nil, nil
	}
	for _, digest := range slices.Sorted(maps.Keys(needs)) {
		compressed, err := o.bundles.object(ctx, digest)
		if err != nil {
			return nil, err
		}
		pack = object.Append(pack, digest, compressed)
	}
	return pack, nil
}

// lackedBundles returns the bundles that a device will need and does not have.
func (r *repository) lackedBundles(poll wire.Poll, device bundle.Device, advance bool) []bundle.Digest {
	selection, _ := bundle.Select(r.release.Manifest, device, time.Now())
	return slices.DeleteFunc(selection.Needed(selection.Pick(advance, 0)), func(digest bundle.Digest) bool { return slices.Contains(poll.Bundles, digest) })
}

// lackedFiles names the metadata that a device does not have, and the files of some bundles.
func (r *repository) lackedFiles(poll wire.Poll, bundles []bundle.Digest) []string {
	manifest := r.release.Manifest
	names := []string{
		trust.TimestampFile,
		trust.MetadataFile(metadata.SNAPSHOT, r.head.Online.Version),
		trust.MetadataFile(metadata.TARGETS, manifest.Version),
	}
	for _, root := range r.roots {
		if root.Version() > poll.Root {
			names = append(names, trust.RootFile(root.Version()))
		}
	}
	if poll.Manifest != r.release.Digest {
		names = append(names, trust.ManifestFile(r.release.Digest))
	}
	for _, digest := range bundles {
		names = append(names, trust.BundleFile(digest))
	}
	return names
}

// fitting returns as many of the files as fit in an offer.
func (r *repository) fitting(names []string) map[string][]byte {
	files, room := map[string][]byte{}, wire.MaxOfferSize/2
	for _, name := range names {
		if data := r.files[name]; len(data) <= min(room, wire.MaxOfferedFile) {
			files[name] = data
			room -= len(data)
		}
	}
	return files
}
