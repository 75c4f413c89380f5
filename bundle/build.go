package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"example.com/policyd/internal/tarfile"
)

// Source is a file to put in a bundle.
type Source struct {
	Path       string
	Data       []byte
	Executable bool
}

// Build encodes a bundle, filling in the index's format and files. Equal input gives equal bytes.
// The bundle shares the sources' data.
func Build(index Index, sources []Source) (*Bundle, error) {
	var cache Cache
	tree, err := cache.NewTree(sources)
	if err != nil {
		return nil, err
	}
	return cache.Build(index, tree)
}

// Tree is the files of a bundle, listed and checked. Many bundles may share one.
type Tree struct {
	list     *fileList
	contents [][]byte
}

// NewTree lists sources, whose data must not change afterwards.
func (c *Cache) NewTree(sources []Source) (*Tree, error) {
	sources = slices.SortedFunc(slices.Values(sources), func(a, b Source) int { return cmp.Compare(a.Path, b.Path) })
	tree, entries := &Tree{list: new(fileList), contents: make([][]byte, len(sources))}, make([]entry, len(sources))
	for i, source := range sources {
		tree.contents[i], entries[i] = source.Data, c.entryOf(source)
	}
	for _, page := range paginate(entries) {
		encoded, err := json.Marshal(page)
		if err != nil {
			return nil, err
		}
		if err := tree.list.addPage(objectOf(encoded), encoded, page); err != nil {
			return nil, err
		}
	}
	return tree, checkFiles(tree.list.files)
}

// entryOf hashes each piece of memory once.
func (c *Cache) entryOf(source Source) entry {
	place := memory{size: len(source.Data)}
	if place.size > 0 {
		place.start = &source.Data[0]
	}
	e := c.hashed.Get(place, func() entry {
		e := entry{File: File{Size: int64(len(source.Data)), SHA256: Sum(source.Data)}}
		if e.Size > MaxObjectSize {
			e.Chunks = objectsOf(source.Data)
		}
		return e
	})
	e.Path, e.Executable = source.Path, source.Executable
	return e
}

// Build is [Build] for files that are listed already. It makes the checks of [Open].
func (c *Cache) Build(index Index, tree *Tree) (*Bundle, error) {
	targets := index.Targets
	index.Format, index.Files, index.Targets = Format, nil, map[OS]Target{}
	for system, target := range targets {
		index.Targets[system] = target.withoutEmpty()
	}
	policy, err := json.Marshal(index)
	if err != nil {
		return nil, err
	}
	r := root{Format: Format, Policy: objectsOf(policy), Pages: tree.list.pages}
	if err := r.check(); err != nil {
		return nil, err
	}
	b := &Bundle{Index: index, Contents: tree.contents, indexObjects: r.Policy, indexContents: slices.Collect(slices.Chunk(policy, MaxObjectSize))}
	if b.Raw, err = r.encode(); err != nil {
		return nil, err
	}
	b.Digest = Sum(b.Raw)
	if err := c.complete(b, tree.list); err != nil {
		return nil, err
	}
	return b, nil
}

func (r root) encode() ([]byte, error) {
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var raw bytes.Buffer
	archive := tar.NewWriter(&raw)
	if err := tarfile.Write(archive, rootEntry, encoded); err != nil {
		return nil, err
	}
	err = archive.Close()
	return raw.Bytes(), err
}

// A page ends after about one path in pageAverage, or when it has about pageLimit bytes.
const (
	pageAverage   = 128
	pageLimit     = 40 << 10
	entryOverhead = 110 // the bytes of an entry beside its path
)

// paginate cuts the file list where the paths alone say, so that a changed file changes one page.
func paginate(entries []entry) (pages [][]entry) {
	start, size := 0, 0
	for i, e := range entries {
		size += len(e.Path) + entryOverhead
		if sha256.Sum256([]byte(e.Path))[0]%pageAverage == 0 || size >= pageLimit || i == len(entries)-1 {
			pages, start, size = append(pages, entries[start:i+1]), i+1, 0
		}
	}
	return pages
}

func objectOf(content []byte) Object { return Object{SHA256: Sum(content), Size: int64(len(content))} }

func objectsOf(content []byte) (objects []Object) {
	for chunk := range slices.Chunk(content, MaxObjectSize) {
		objects = append(objects, objectOf(chunk))
	}
	return objects
}
