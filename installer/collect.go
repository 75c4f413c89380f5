package installer

import (
	"path/filepath"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/platform"
)

// Retention is how long a folder stays in the store after the hooks last named it.
// An open Copilot session keeps the hooks that it started with, and a missing script blocks it.
const Retention = 30 * 24 * time.Hour

// collect removes folders that have been out of use for the whole of Retention. What fails now, a later pass removes.
func (p *pass) collect() {
	retired := map[string]time.Time{}
	for _, kind := range []attest.Kind{attest.Files, attest.Guard} {
		dir, _, err := p.layout.OpenDir(filepath.Join(p.layout.StoreDir, string(kind)))
		if err != nil {
			return
		}
		if dir != nil {
			p.collectIn(dir, retired)
			dir.Close()
		}
	}
	p.record.Retired = retired
}

func (p *pass) collectIn(dir *platform.Dir, retired map[string]time.Time) {
	names, _ := dir.List()
	for _, name := range names {
		path := filepath.Join(dir.Path, name)
		since, known := p.record.Retired[path]
		switch {
		case p.record.Active.uses(path):
		case platform.IsTemporary(name):
			_ = dir.Remove(name)
		case !known || since.After(p.started) || since.Before(clockWasSet):
			retired[path] = p.started.UTC().Truncate(time.Second)
		case p.started.Sub(since) < Retention || discard(dir, name) != nil:
			retired[path] = since
		}
	}
}

// clockWasSet is earlier than any true time. A machine with a flat battery boots before it.
var clockWasSet = time.Unix(1_750_000_000, 0)

// discard renames a folder before it empties it, so that one under its own name is always complete.
func discard(dir *platform.Dir, name string) error {
	temporary := platform.TemporaryName()
	if err := dir.Rename(name, temporary); err != nil {
		return err
	}
	return dir.Remove(temporary)
}
