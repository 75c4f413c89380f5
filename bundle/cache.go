package bundle

import (
	"fmt"
	"slices"

	"example.com/policyd/client"
)

// Cache builds and reads many bundles, and hashes, parses, checks and holds each part that they share only once.
// The zero value is ready. It is not safe for concurrent use, and its bundles must not be changed.
type Cache struct {
	hashed    map[memory]entry
	lists     map[string]*fileList // by their pages
	documents map[slotDocument]bool
	contents  map[fileKey][]byte
}

// memory identifies a slice by where it is.
type memory struct {
	start *byte
	size  int
}

type slotDocument struct {
	slot client.Slot
	text string
}

type fileKey struct {
	content Object
	chunks  string
}

// remember returns the value for a key, and computes it if the map lacks it. A failure is not kept.
func remember[K comparable, V any](m *map[K]V, key K, compute func() (V, error)) (V, error) {
	if value, known := (*m)[key]; known {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
	return value, nil
}

// Load is [Bundle.Load] that keeps what fetch returns, and makes no copy of a file for each bundle.
func (c *Cache) Load(b *Bundle, fetch Fetch) error {
	keys := make([]fileKey, len(b.fileObjects))
	var lacked []Object
	for i, objects := range b.fileObjects {
		if keys[i].content = (Object{SHA256: b.Files[i].SHA256, Size: b.Files[i].Size}); len(objects) != 1 || objects[0].SHA256 != b.Files[i].SHA256 {
			keys[i].chunks = fmt.Sprint(objects)
		}
		if _, held := c.contents[keys[i]]; !held {
			lacked = append(lacked, objects...)
		}
	}
	contents, err := fetchExactly(fetch, lacked)
	if err != nil {
		return err
	}
	fetched := make(map[Digest][]byte, len(lacked))
	for i, object := range lacked {
		fetched[object.SHA256] = contents[i]
	}
	for i, objects := range b.fileObjects {
		b.Contents[i], err = remember(&c.contents, keys[i], func() ([]byte, error) {
			if keys[i].chunks == "" { // fetch has checked it
				return fetched[objects[0].SHA256], nil
			}
			var chunks [][]byte
			for _, object := range objects {
				chunks = append(chunks, fetched[object.SHA256])
			}
			content := slices.Concat(chunks...)
			return content, b.setContent(i, content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
