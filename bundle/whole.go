package bundle

import (
	"slices"

	"example.com/policyd/internal/tarfile"
)

// Size is the length of [Bundle.Whole].
func (b *Bundle) Size() int64 {
	size := int64(len(b.Raw)) + TotalSize(b.indexObjects)
	for _, objects := range b.fileObjects {
		size += TotalSize(objects)
	}
	return size
}

// Whole encodes a loaded bundle as a device stores it: the bundle file, and then each object in the order of reading.
func (b *Bundle) Whole() []byte {
	if int64(len(b.loaded)) == b.Size() {
		return b.loaded
	}
	whole := append(make([]byte, 0, b.Size()), b.Raw...)
	for _, content := range b.Objects() {
		whole = append(whole, content...)
	}
	return whole
}

// ParseWhole decodes what [Bundle.Whole] returned for a digest, and checks all of it. The bundle shares its memory.
// Damage is always [CodeMalformed].
func ParseWhole(digest Digest, whole []byte) (*Bundle, error) {
	archive := tarfile.NewReader(whole)
	for {
		if _, _, err := archive.Next(); err != nil {
			break
		}
	}
	rest := archive.Rest()
	raw := whole[:len(whole)-len(rest)]
	damaged := malformed("the copy of bundle %s is damaged", digest.Short())
	if Sum(raw) != digest {
		return nil, damaged
	}
	next := func(size int64) []byte {
		content := rest[:min(size, int64(len(rest)))]
		rest = rest[len(content):]
		return slices.Clip(content)
	}
	b, err := Open(raw, func(objects []Object) (contents [][]byte, _ error) {
		for _, object := range objects {
			content := next(object.Size)
			if Sum(content) != object.SHA256 {
				return nil, damaged
			}
			contents = append(contents, content)
		}
		return contents, nil
	})
	if err != nil {
		return nil, err
	}
	for i := range b.fileObjects {
		if err := b.setContent(i, next(b.Files[i].Size)); err != nil {
			return nil, err
		}
	}
	if len(rest) > 0 {
		return nil, damaged
	}
	return b, nil
}
