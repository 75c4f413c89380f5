package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/platform"
	"example.com/policyd/sync/trust"
)

// stateFormat is the version of the files in the state folder.
const stateFormat = 1

const (
	releaseFile  = "release.json"
	progressFile = "progress.json"
	bundlesDir   = "bundles"
	bundleSuffix = ".tar"
)

// enrolmentFiles hold the same. Only a new join could replace the key, and only the newest root refuses retired keys.
var enrolmentFiles = []string{"enrolment.json", "enrolment.copy.json"}

// disk reads and writes the state folder.
type disk struct{ platform.Layout }

// stateFile carries a digest, so that damage which leaves valid JSON is noticed too.
type stateFile struct {
	Format int             `json:"format"`
	SHA256 bundle.Digest   `json:"sha256"`
	Data   json.RawMessage `json:"data"`
}

func (d disk) path(names ...string) string {
	return filepath.Join(append([]string{d.StateDir}, names...)...)
}

func (d disk) read(name string, into any) (data []byte, err error) {
	raw, err := d.ReadTrusted(d.path(name))
	if err != nil {
		return nil, err
	}
	var file stateFile
	if json.Unmarshal(raw, &file) != nil || file.Format != stateFormat || bundle.Sum(file.Data) != file.SHA256 {
		return nil, fmt.Errorf("%s is damaged, or from a newer policyd", d.path(name))
	}
	return file.Data, json.Unmarshal(file.Data, into)
}

func (d disk) write(name string, data []byte) error {
	raw := fmt.Appendf(nil, `{"format":%d,"sha256":%q,"data":%s}`, stateFormat, bundle.Sum(data), data)
	return d.WriteFile(d.path(name), raw, platform.Private)
}

// load reads what it can. What is damaged counts as lost, and the next pull or pass makes it anew.
func (d disk) load(log *slog.Logger) *state {
	s := &state{opened: map[bundle.Digest]*bundle.Bundle{}}
	read := func(name string, into any) []byte {
		data, err := d.read(name, into)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Warn("ignoring stored state", "error", err)
		}
		return data
	}

	var second enrolment
	firstRaw, secondRaw := read(enrolmentFiles[0], &s.enrolment), read(enrolmentFiles[1], &second)
	if firstRaw == nil {
		s.enrolment = second
	}
	if !slices.Equal(firstRaw, secondRaw) {
		if err := d.saveEnrolment(s.enrolment); err != nil {
			log.Warn("cannot restore a copy of the enrolment", "error", err)
		}
	}
	s.progressRaw = read(progressFile, &s.progress)
	if read(releaseFile, &s.release) != nil && s.release.Fleet == s.enrolment.Fleet {
		if s.manifest, _ = bundle.ParseManifest(s.release.Manifest); s.manifest != nil {
			s.progress.Floor = max(s.progress.Floor, s.manifest.Version)
		}
	}
	return s
}

func (d disk) saveEnrolment(e enrolment) error {
	data, err := json.Marshal(e)
	for _, name := range enrolmentFiles {
		if err == nil {
			err = d.write(name, data)
		}
	}
	return err
}

func (d disk) saveRelease(release storedRelease) error {
	data, err := json.Marshal(release)
	if err != nil {
		return err
	}
	return d.write(releaseFile, data)
}

func (d disk) saveProgress(s *state) error {
	data, err := json.Marshal(s.progress)
	if err != nil || slices.Equal(data, s.progressRaw) {
		return err
	}
	if err = d.write(progressFile, data); err == nil {
		s.progressRaw = data
	}
	return err
}

func (d disk) bundlePath(digest bundle.Digest) string {
	return d.path(bundlesDir, string(digest)+bundleSuffix)
}

func (d disk) saveBundle(b *bundle.Bundle) error {
	return d.WriteFile(d.bundlePath(b.Digest), b.Raw, platform.Private)
}

// openBundle returns a stored bundle. It deletes a damaged one, so that the next pull fetches it again.
func (d disk) openBundle(s *state, digest bundle.Digest) (*bundle.Bundle, error) {
	if b := s.opened[digest]; b != nil {
		return b, nil
	}
	raw, err := d.ReadTrusted(d.bundlePath(digest))
	if err == nil {
		s.opened[digest], err = trust.OpenBundle(digest, raw)
	}
	if err != nil {
		_ = os.Remove(d.bundlePath(digest))
	}
	return s.opened[digest], err
}

func (d disk) heldBundles() (held []bundle.Digest) {
	entries, _ := os.ReadDir(d.path(bundlesDir))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), bundleSuffix); ok && bundle.Digest(name).Valid() {
			held = append(held, bundle.Digest(name))
		}
	}
	return held
}

// collectBundles deletes the bundles that are neither in force nor named by the release.
func (d disk) collectBundles(s *state) {
	if s.manifest == nil {
		return
	}
	keep := append(s.manifest.Bundles(), s.progress.Applied.Bundle)
	for _, span := range s.progress.Timeline {
		keep = append(keep, span.Bundle)
	}
	for _, digest := range d.heldBundles() {
		if !slices.Contains(keep, digest) {
			_ = os.Remove(d.bundlePath(digest)) // the next pass tries again
		}
	}
}
