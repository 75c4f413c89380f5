package server

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

const (
	// maxCachedObjects bounds the bytes of compressed objects that stay in memory.
	maxCachedObjects = 32 << 20
	// uploadLifetime is how long an upload waits for a release that needs it.
	uploadLifetime = 7 * 24 * time.Hour
)

// bundleStore takes bundles and their objects from publishers, and streams the objects to devices.
type bundleStore struct {
	store *store.Store
	log   *slog.Logger

	mu     sync.Mutex
	cached map[bundle.Digest][]byte
	size   int
}

func (s *bundleStore) missing(r *http.Request, asked wire.Objects) (missing wire.Objects, err error) {
	if err := checkDigests(asked); err != nil {
		return missing, err
	}
	missing.Digests, err = s.store.MissingObjects(r.Context(), asked.Digests)
	return missing, err
}

func checkDigests(asked wire.Objects) error {
	if len(asked.Digests) > wire.MaxObjects || slices.ContainsFunc(asked.Digests, func(d bundle.Digest) bool { return !d.Valid() }) {
		return badRequest("name at most %d objects, each by its SHA-256 in lower-case hex", wire.MaxObjects)
	}
	return nil
}

// putObjects stores a pack, or none of it if an object does not have its digest.
func (s *bundleStore) putObjects(w http.ResponseWriter, r *http.Request) error {
	pack, err := readBody(w, r, api.MaxUploadSize)
	if err != nil {
		return err
	}
	objects, count := map[bundle.Digest][]byte{}, 0
	err = object.ReadPack(bytes.NewReader(pack), func(digest bundle.Digest, compressed []byte) error {
		if count++; count > api.MaxUploadObjects {
			return badRequest("an upload may have at most %d objects", api.MaxUploadObjects)
		}
		objects[digest] = bytes.Clone(compressed)
		_, err := object.Decompress(digest, compressed)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.store.PutObjects(r.Context(), objects); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *bundleStore) putBundle(w http.ResponseWriter, r *http.Request) error {
	raw, err := readBody(w, r, bundle.MaxSize)
	if err != nil {
		return err
	}
	b, err := trust.OpenBundle(bundle.Digest(r.PathValue("digest")), raw, s.store.Fetch(r.Context()))
	if err != nil {
		return err
	}
	if err := s.store.PutBundle(r.Context(), b); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// keep confirms that all that a release names was uploaded, and keeps it for good.
// It passes over the bundles of kept, a stored release, unless that is nil.
func (s *bundleStore) keep(ctx context.Context, release, kept *trust.Release) error {
	sizes := maps.Clone(release.Sizes)
	if kept != nil {
		maps.DeleteFunc(sizes, func(digest bundle.Digest, size int64) bool { return kept.Sizes[digest] == size })
	}
	named, cache := map[bundle.Digest]bool{}, new(bundle.Cache)
	if err := s.store.Keep(ctx, slices.Sorted(maps.Keys(sizes)), nil); err != nil {
		return err
	}
	for digest, size := range sizes {
		b, err := s.store.OpenCached(ctx, cache, digest)
		if errors.Is(err, store.ErrNotFound) || err == nil && int64(len(b.Raw)) != size {
			return badRequest("the release names bundle %s, which was not uploaded at that size", digest.Short())
		} else if err != nil {
			return err
		}
		for _, o := range slices.Concat(b.IndexObjects(), b.FileObjects()) {
			named[o.SHA256] = true
		}
	}
	objects := slices.Sorted(maps.Keys(named))
	if err := s.store.Keep(ctx, nil, objects); err != nil {
		return err
	}
	missing, err := s.store.MissingObjects(ctx, objects)
	if len(missing) > 0 {
		return badRequest("the release needs object %s, which was not uploaded", missing[0].Short())
	}
	return err
}

// serveObjects streams a pack of the objects that a request names and the store has, one at a time.
func (s *bundleStore) serveObjects(w http.ResponseWriter, r *http.Request, body []byte) error {
	asked, err := decode[wire.Objects](body)
	if err != nil {
		return err
	}
	if err := checkDigests(asked); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	var packed []byte
	for _, digest := range asked.Digests {
		compressed, err := s.object(r.Context(), digest)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err == nil {
			packed = object.Append(packed[:0], digest, compressed)
			_, err = deadlineWriter{w}.Write(packed)
		} else if r.Context().Err() == nil {
			s.log.Error("reading an object failed", "error", err)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // the 200 may have been sent, so break the connection
		}
	}
	return nil
}

// object returns a compressed object, or [store.ErrNotFound].
func (s *bundleStore) object(ctx context.Context, digest bundle.Digest) ([]byte, error) {
	s.mu.Lock()
	compressed := s.cached[digest]
	s.mu.Unlock()
	if compressed != nil {
		return compressed, nil
	}
	compressed, err := s.store.Object(ctx, digest)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size += len(compressed); s.cached == nil || s.size > maxCachedObjects {
		s.cached, s.size = map[bundle.Digest][]byte{}, len(compressed)
	}
	s.cached[digest] = compressed
	return compressed, nil
}
