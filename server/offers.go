package server

import (
	"bytes"
	"compress/gzip"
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

// encodedOffer is an offer as it is sent. The tar file of a small update shrinks to a fifth.
type encodedOffer struct{ plain, gzipped []byte }

func newEncodedOffer(plain []byte) *encodedOffer {
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	_, _ = w.Write(plain) // cannot fail on a buffer
	_ = w.Close()
	return &encodedOffer{plain, gzipped.Bytes()}
}

// noOffer ends a reply whose headers are sent already.
var noOffer = sync.OnceValue(func() *encodedOffer { return newEncodedOffer(nil) })

func (e *encodedOffer) body(gzipped bool) []byte {
	if gzipped {
		return e.gzipped
	}
	return e.plain
}

func (e *encodedOffer) size() int { return cap(e.plain) + cap(e.gzipped) }

// offers encodes each reply once: a fleet needs few distinct ones.
type offers struct {
	archive  *archive
	bundles  *bundleStore
	encoding singleflight.Group

	mu      sync.Mutex
	encoded map[string]*encodedOffer
	size    int
}

func (o *offers) encode(ctx context.Context, repo *repository, poll wire.Poll, device bundle.Device, advance, wantReport bool) (*encodedOffer, error) {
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
		var plain bytes.Buffer
		if err := offer.Encode(&plain); err != nil {
			return nil, err
		}
		encoded := newEncodedOffer(plain.Bytes())
		o.remember(key, encoded)
		return encoded, nil
	})
	encoded, _ = result.(*encodedOffer)
	return encoded, err
}

func (o *offers) remember(key string, encoded *encodedOffer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size += encoded.size(); o.encoded == nil || o.size > maxOffers {
		o.encoded, o.size = map[string]*encodedOffer{}, encoded.size()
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
