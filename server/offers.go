package server

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// maxOffers bounds the bytes of encoded offers that are kept.
const maxOffers = 64 << 20

// offers encodes each reply once: a fleet needs few distinct ones.
type offers struct {
	mu      sync.Mutex
	encoded map[offerKey][]byte
	size    int
}

type offerKey struct {
	tag, files string
	wantReport bool
}

func (o *offers) encode(repo *repository, poll wire.Poll, device bundle.Device, advance, wantReport bool) ([]byte, error) {
	names := repo.lacked(poll, device, advance)
	key := offerKey{repo.tag(advance), strings.Join(names, " "), wantReport}
	o.mu.Lock()
	defer o.mu.Unlock()
	if encoded, ok := o.encoded[key]; ok {
		return encoded, nil
	}
	offer := wire.Offer{Tag: key.tag, Root: repo.roots.Latest().Version(), Advance: advance, WantReport: wantReport, Files: repo.fitting(names)}
	var encoded bytes.Buffer
	if err := offer.Encode(&encoded); err != nil {
		return nil, err
	}
	if o.size += encoded.Cap(); o.encoded == nil || o.size > maxOffers {
		o.encoded, o.size = map[offerKey][]byte{}, encoded.Cap()
	}
	o.encoded[key] = encoded.Bytes()
	return encoded.Bytes(), nil
}

// tag names an offer.
func (r *repository) tag(advance bool) string { return fmt.Sprint(r.head.Online.Version, advance) }

// lacked names the files that a device will need and does not have.
func (r *repository) lacked(poll wire.Poll, device bundle.Device, advance bool) []string {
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
	selection, _ := bundle.Select(manifest, device, time.Now())
	for _, digest := range selection.Needed(selection.Pick(advance, 0)) {
		if !slices.Contains(poll.Bundles, digest) {
			names = append(names, trust.BundleFile(digest))
		}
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
