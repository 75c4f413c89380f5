package bundle

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/policyd/internal/tarfile"
)

// Bundle is a compiled policy.
//
// A release signs the bundle file: a tar file whose bundle.json names, by digest, the objects of the index.
// The index names the objects of the files. So a changed file changes only itself, its page and the bundle file.
type Bundle struct {
	Index
	Raw      []byte   // the bundle file
	Contents [][]byte // of each of Files; nil until it is loaded

	indexObjects  []Object
	indexContents [][]byte
	fileObjects   [][]Object // of each of Files
	loaded        []byte     // Raw, the index and the files that were loaded, of which Contents are slices
}

const rootEntry = "bundle.json"

// root is bundle.json.
type root struct {
	Format int      `json:"format"`
	Policy []Object `json:"policy"`          // joined, the [Index] without its files
	Pages  []Object `json:"pages,omitempty"` // the file list, each page an array of entries
}

// Open reads a bundle's index, and checks its shape, names and limits. [Bundle.Load] reads the files.
func Open(raw []byte, fetch Fetch) (*Bundle, error) { return new(Cache).Open(raw, fetch) }

// Open is [Open] that does not fetch a file list which it has read before.
func (c *Cache) Open(raw []byte, fetch Fetch) (*Bundle, error) {
	b, root, err := readBundleFile(raw)
	if err == nil && root != nil {
		err = c.readIndex(b, root, fetch)
	}
	if err != nil {
		return nil, err
	}
	b.Digest = Sum(raw)
	return b, nil
}

// readBundleFile returns no root for format 1, whose file holds all.
func readBundleFile(raw []byte) (*Bundle, *root, error) {
	if len(raw) > MaxSize {
		return nil, nil, tooLarge(int64(len(raw)))
	}
	archive := tarfile.NewReader(raw)
	rootJSON, err := nextEntry(archive, rootEntry)
	if err != nil {
		return nil, nil, err
	}
	format, err := formatOf("bundle", rootJSON, MaxIndexSize)
	if err != nil {
		return nil, nil, err
	}
	b := &Bundle{Raw: raw}
	var r *root
	if format == 1 {
		err = b.readFormat1(rootJSON, archive)
	} else {
		err = decode("bundle", rootJSON, &r)
	}
	if err != nil {
		return nil, nil, err
	}
	if _, _, err := archive.Next(); !errors.Is(err, io.EOF) || len(archive.Rest()) > 0 {
		return nil, nil, malformed("the bundle has more than its index lists")
	}
	return b, r, nil
}

func nextEntry(archive *tarfile.Reader, want string) ([]byte, error) {
	name, data, err := archive.Next()
	if err != nil {
		return nil, malformed("the bundle lacks %s: %w", want, err)
	}
	if name != want {
		return nil, malformed("the bundle has %q where %s should be", name, want)
	}
	return data, nil
}

func (r root) check() error {
	objects := slices.Concat(r.Policy, r.Pages)
	if err := checkObjects(objects); err != nil {
		return err
	}
	if TotalSize(objects) > MaxIndexSize || len(objects) > 2*MaxFiles {
		return malformed("the bundle's index is over %d MB, or has too many parts", MaxIndexSize>>20)
	}
	return nil
}

func (c *Cache) readIndex(b *Bundle, r *root, fetch Fetch) error {
	if err := r.check(); err != nil {
		return err
	}
	c.trim()
	wanted, pages := r.Policy, fmt.Sprint(r.Pages)
	if !c.lists.Has(pages) {
		wanted = slices.Concat(r.Policy, r.Pages)
	}
	contents, err := fetchExactly(fetch, wanted)
	if err != nil {
		return err
	}
	b.indexObjects, b.indexContents = r.Policy, contents[:len(r.Policy)]
	if err := decode("bundle's index", slices.Concat(b.indexContents...), &b.Index); err != nil {
		return err
	}
	if b.Format != r.Format || len(b.Files) > 0 {
		return malformed("the bundle's index is not of format %d", r.Format)
	}
	list, err := c.lists.Try(pages, func() (*fileList, error) {
		c.held += TotalSize(r.Pages)
		return readFileList(r.Pages, contents[len(r.Policy):])
	})
	if err != nil {
		return err
	}
	b.Contents = make([][]byte, len(list.files))
	return c.complete(b, list)
}

// complete gives a bundle its files, and checks the rest of it.
func (c *Cache) complete(b *Bundle, list *fileList) error {
	b.Files, b.fileObjects = list.files, list.objects
	b.indexObjects, b.indexContents = slices.Concat(b.indexObjects, list.pages), slices.Concat(b.indexContents, list.pageContents)
	if size := b.Size(); size > MaxSize {
		return tooLarge(size)
	}
	return c.checkTargets(b.Targets)
}

// Load reads the content of every file, and checks it against the index.
func (b *Bundle) Load(fetch Fetch) error { return b.LoadSome(fetch, func(File) bool { return true }) }

// LoadSome is [Bundle.Load] for the files that are wanted.
func (b *Bundle) LoadSome(fetch Fetch, wanted func(File) bool) error {
	return b.load(func(objects []Object, _ [][]byte) ([][]byte, error) { return fetch(objects) }, wanted)
}

// LoadInto is [Bundle.Load] with no second copy of the files.
func (b *Bundle) LoadInto(fetch FetchInto) error {
	return b.load(fetch, func(File) bool { return true })
}

func (b *Bundle) load(fetch FetchInto, wanted func(File) bool) error {
	if b.fileObjects == nil { // it has no files, or is of format 1
		return nil
	}
	var files []int
	var objects []Object
	for i := range b.fileObjects {
		if wanted(b.Files[i]) {
			files, objects = append(files, i), append(objects, b.fileObjects[i]...)
		}
	}
	loaded := append(make([]byte, 0, int64(len(b.Raw))+TotalSize(b.indexObjects)+TotalSize(objects)), b.Raw...)
	for _, content := range b.indexContents {
		loaded = append(loaded, content...)
	}
	rest, places := loaded[len(loaded):cap(loaded)], make([][]byte, len(objects))
	for i, object := range objects {
		start := len(loaded)
		loaded = loaded[:start+int(object.Size)]
		places[i] = slices.Clip(loaded[start:])
	}
	contents, err := fetchExactly(func(objects []Object) ([][]byte, error) { return fetch(objects, places) }, objects)
	if err != nil {
		return err
	}
	for i, content := range contents {
		copy(places[i], content)
	}
	for _, i := range files {
		size := b.Files[i].Size
		if err := b.setContent(i, slices.Clip(rest[:size])); err != nil {
			return err
		}
		rest = rest[size:]
	}
	b.loaded = loaded
	return nil
}

func (b *Bundle) setContent(i int, content []byte) error {
	if f := b.Files[i]; int64(len(content)) != f.Size || Sum(content) != f.SHA256 {
		return malformed("%s does not have the size and digest that the bundle's index gives", f.Path)
	}
	b.Contents[i] = content
	return nil
}
