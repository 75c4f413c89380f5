package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/platform"
)

// stateFormat is the version of the files in the state folder.
const stateFormat = 1

const (
	releaseFile  = "release.json"
	progressFile = "progress.json"
)

// enrolmentFiles hold the same. Only a new join could replace the key, and only the newest root refuses retired keys.
var enrolmentFiles = []string{"enrolment.json", "enrolment.copy.json"}

// disk reads and writes the state folder.
type disk struct{ platform.Layout }

func (d disk) path(names ...string) string {
	return filepath.Join(append([]string{d.StateDir}, names...)...)
}

const dataKey = `"data":`

// stateHeader starts a state file. It has a digest, so that damage which leaves valid JSON is noticed too.
func stateHeader(sum bundle.Digest) string {
	return fmt.Sprintf(`{"format":%d,"sha256":%q,`, stateFormat, sum)
}

func (d disk) write(name string, data []byte) error {
	return d.WriteFile(d.path(name), fmt.Appendf(nil, "%s%s%s}", stateHeader(bundle.Sum(data)), dataKey, data), platform.Private)
}

// read returns what write was given, and its digest. The data is nil if the file is missing or damaged.
func (d disk) read(folder platform.Trusted, name string, log *slog.Logger) ([]byte, bundle.Digest) {
	raw, err := folder.Read(name)
	if err == nil {
		header, data, _ := bytes.Cut(bytes.TrimSuffix(raw, []byte("}")), []byte(dataKey))
		if sum := bundle.Sum(data); string(header) == stateHeader(sum) {
			return data, sum
		}
		err = fmt.Errorf("%s is damaged, or from a newer policyd", d.path(name))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		log.Warn("ignoring stored state", "error", err)
	}
	return nil, ""
}

// decodedRelease is the release file as it was last read. With many exceptions, decoding it takes longer than a repair.
type decodedRelease struct {
	sum      bundle.Digest
	stored   storedRelease
	manifest *bundle.Manifest
}

// load reads what it can, and updates release. What is damaged counts as lost, and the next pull or pass makes it anew.
func (d disk) load(log *slog.Logger, release *decodedRelease) *state {
	folder := d.OpenTrusted(d.StateDir)
	defer folder.Close()
	s := &state{enrolment: d.loadEnrolment(folder, log), opened: map[bundle.Digest]*bundle.Bundle{}}
	s.progressRaw, _ = d.read(folder, progressFile, log)
	_ = json.Unmarshal(s.progressRaw, &s.progress)
	if data, sum := d.read(folder, releaseFile, log); sum != release.sum {
		*release = decodedRelease{sum: sum}
		_ = json.Unmarshal(data, &release.stored)
		release.manifest, _ = bundle.ParseManifest(release.stored.Manifest)
	}
	if s.release = release.stored; release.manifest != nil && s.release.Fleet == s.enrolment.Fleet {
		s.manifest, s.progress.Floor = release.manifest, max(s.progress.Floor, release.manifest.Version)
	}
	return s
}

// loadEnrolment restores either copy from the other.
func (d disk) loadEnrolment(folder platform.Trusted, log *slog.Logger) (e enrolment) {
	data, firstSum := d.read(folder, enrolmentFiles[0], log)
	second, secondSum := d.read(folder, enrolmentFiles[1], log)
	if data == nil {
		data = second
	}
	if json.Unmarshal(data, &e) == nil && firstSum != secondSum && !d.ReadOnly {
		if err := d.saveEnrolment(e); err != nil {
			log.Warn("cannot restore a copy of the enrolment", "error", err)
		}
	}
	return e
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
