package platform

import (
	"cmp"
	"io"
)

// Draft is a private file under a temporary name, for content that is checked before it gets its own.
type Draft struct {
	View
	dir  *Dir
	name string // "" once it is kept
}

// NewDraft stores content in a folder, durably. The caller closes the draft.
func (l Layout) NewDraft(folder string, content io.Reader) (*Draft, error) {
	dir, err := l.MakeDir(folder)
	if err != nil {
		return nil, Explain(err)
	}
	draft := &Draft{dir: dir, name: TemporaryName()}
	err = dir.create(draft.name, Private, Synced, func(file handle) error { return file.writeFrom(content) })
	if err == nil {
		draft.View, err = Trusted{path: dir.Path, dir: dir, flaws: dir.Flaws}.View(draft.name)
	}
	if err != nil {
		draft.Close()
		return nil, Explain(err)
	}
	return draft, nil
}

// Keep gives the file its name, durably.
func (d *Draft) Keep(name string) error {
	err := d.dir.Rename(d.name, name)
	if err == nil {
		d.name = ""
	}
	return Explain(cmp.Or(err, d.dir.Sync()))
}

// Close ends the view, and deletes a file that was not kept.
func (d *Draft) Close() {
	if d.View.Close(); d.name != "" {
		_ = d.dir.Remove(d.name) // or later, as a leftover
	}
	d.dir.Close()
}
