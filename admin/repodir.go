package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/atomicfile"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
)

const releasesDir = "releases"

// repoDir is a folder of roots, releases and bundles: a static repository, or an admin's own copy of what was published.
type repoDir struct {
	dir    string
	public bool // a web server must be able to read it, whatever the umask
}

func (s repoDir) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

// read returns nil for a file that is not there.
func (s repoDir) read(name string) ([]byte, error) {
	data, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (s repoDir) write(name string, data []byte) error {
	if old, _ := s.read(name); old != nil && slices.Equal(old, data) {
		return nil
	}
	if s.public {
		return atomicfile.Write(s.path(name), atomicfile.Public, data)
	}
	return atomicfile.Write(s.path(name), atomicfile.Private, data)
}

func (s repoDir) roots() (roots [][]byte, err error) {
	for {
		raw, err := s.read(trust.RootFile(int64(len(roots) + 1)))
		if raw == nil {
			return roots, err
		}
		roots = append(roots, raw)
	}
}

func (s repoDir) putRoots(roots trust.Chain) error {
	for _, root := range roots {
		if err := s.write(trust.RootFile(root.Version()), root.Raw); err != nil {
			return err
		}
	}
	return nil
}

// versions lists the releases, newest first.
func (s repoDir) versions() (versions []int64) {
	entries, _ := os.ReadDir(s.path(releasesDir))
	for _, entry := range entries {
		if version, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".json"), 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, func(a, b int64) int { return cmp.Compare(b, a) })
	return versions
}

func releaseFile(version int64) string { return fmt.Sprintf("%s/%d.json", releasesDir, version) }

func (s repoDir) findRelease(version int64) (api.Release, bool, error) {
	return load[api.Release](Home(s.dir), releaseFile(version))
}

func (s repoDir) putRelease(release *trust.Release) error {
	m := release.Manifest
	return s.write(releaseFile(m.Version), encode(api.Release{Version: m.Version, Published: release.Published, Signed: release.Signed}))
}

// parallelWrites overlaps the waits for the disk, since each file is flushed.
const parallelWrites = 16

// putBundles writes the objects that are missing or damaged, and then the bundle files.
func (s repoDir) putBundles(bundles map[bundle.Digest]*bundle.Bundle) error {
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for digest, content := range object.SetOf(bundles) {
		writes.Go(func() error {
			stored, _ := s.read(object.File(digest))
			if _, err := object.Decompress(digest, stored); err == nil {
				return nil
			}
			return s.write(object.File(digest), object.Compress(content))
		})
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	for digest, b := range bundles {
		writes.Go(func() error { return s.write(trust.BundleFile(digest), b.Raw) })
	}
	return writes.Wait()
}
