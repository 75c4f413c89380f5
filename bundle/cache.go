package bundle

import (
	"fmt"
	"slices"

	"example.com/policyd/client"
	"example.com/policyd/internal/memo"
)

// Cache builds and reads many bundles, and hashes, parses, checks and holds each part that they share only once.
// The zero value is ready. It is not safe for concurrent use, and its bundles must not be changed.
type Cache struct {
	hashed    memo.Map[memory, entry]
	lists     memo.Map[string, *fileList] // by their pages
	documents memo.Map[slotDocument, bool]
	contents  memo.Map[fileKey, []byte]
	held      int64 // the bytes of the pages and documents in lists and documents
}

// maxHeld bounds what a cache keeps of the indexes that it has read, since an archive has those of many releases.
const maxHeld = 16 << 20

func (c *Cache) trim() {
	if c.held > maxHeld {
		*c = Cache{hashed: c.hashed, contents: c.contents}
	}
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

// fileKey identifies a file's content, and how it is cut into objects.
type fileKey struct {
	content Object
	chunks  string // empty unless it has any but itself
}

func keyOf(f File, objects []Object) fileKey {
	key := fileKey{content: Object{SHA256: f.SHA256, Size: f.Size}}
	for _, object := range objects {
		if len(objects) > 1 || object.SHA256 != f.SHA256 {
			key.chunks += fmt.Sprintln(object.SHA256, object.Size)
		}
	}
	return key
}

// Load is [Bundle.Load] that keeps what fetch returns, and makes no copy of a file for each bundle.
func (c *Cache) Load(b *Bundle, fetch Fetch) error {
	keys := make([]fileKey, len(b.fileObjects))
	var lacked []Object
	for i, objects := range b.fileObjects {
		keys[i] = keyOf(b.Files[i], objects)
		if !c.contents.Has(keys[i]) {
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
		b.Contents[i], err = c.contents.Try(keys[i], func() ([]byte, error) {
			if len(objects) == 1 && keys[i].chunks == "" { // fetch has checked it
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
