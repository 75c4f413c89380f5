package installer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
)

// readMerged returns someone else's file that a client merges with ours. It follows a link, as the client does.
func readMerged(layout platform.Layout, path string) ([]byte, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return layout.ReadTrusted(target)
}

// inTop returns the paths of files in the client's folder.
func (d *document) inTop(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(d.Top, name))
	}
	return paths
}

// foreignFiles lists the neighbours that the table names, if they exist.
func (d *document) foreignFiles(layout platform.Layout) (sources []attest.Source) {
	for _, path := range d.inTop(slices.Concat(d.Neighbours.Files, d.Neighbours.Harmless)) {
		if content, err := readMerged(layout, path); err == nil {
			sources = append(sources, attest.Source{Path: path, SHA256: bundle.Sum(content)})
		} else if !errors.Is(err, fs.ErrNotExist) {
			sources = append(sources, attest.Source{Path: path})
		}
	}
	return sources
}

// mergeOrder lists the files that the client merges, ours among them even if it is not installed. The last to give a setting wins.
func (d *document) mergeOrder() []string {
	paths := d.inTop(d.Neighbours.Files)
	if !d.DropIn {
		return append(paths, d.Path)
	}
	dropIns := []string{d.Path}
	for name, entry := range d.folder.entries {
		if name != d.name() && entry.Type != platform.Folder && !strings.HasPrefix(name, ".") {
			dropIns = append(dropIns, filepath.Join(d.folder.path, name))
		}
	}
	slices.Sort(dropIns)
	return append(paths, dropIns...)
}

// layer is one of the files that a client merges.
type layer struct {
	source   attest.Source
	settings map[string]any
}

func (l layer) conflict(note string) attest.Source {
	l.source.Note = "someone else's file " + note
	return l.source
}

// silencers lists the neighbours that the client rejects, that switch our hooks off or override our settings, or through which a user could.
func (d *document) silencers(layout platform.Layout) (sources []attest.Source) {
	if len(d.content) == 0 || len(d.Neighbours.Files) == 0 {
		return nil
	}
	ours, _ := parseSettings(d.Spec, d.content) // the bundle was checked
	var layers []layer
	for _, path := range d.mergeOrder() {
		if path == d.Path {
			layers = append(layers, layer{attest.Source{Path: path, SHA256: bundle.Sum(d.content)}, ours})
			continue
		}
		l, fault := d.readLayer(layout, path, ours)
		if layers = append(layers, l); fault != "" {
			sources = append(sources, l.conflict(fault))
		}
	}
	for _, name := range d.Neighbours.OffSwitches {
		if l, value := lastToSet(layers, name); value == true && ours[name] != true {
			sources = append(sources, l.conflict("sets "+name+", which switches our hooks off"))
		}
	}
	for _, path := range scalarPaths(ours) {
		if l, value := lastToSet(layers, path...); value != valueAt(ours, path) && !slices.Contains(d.Neighbours.OffSwitches, path[0]) {
			sources = append(sources, l.conflict("overrides our "+strings.Join(path, ".")))
		}
	}
	return sources
}

// readLayer reads a neighbour, and says what is wrong with it whatever the other files hold.
func (d *document) readLayer(layout platform.Layout, path string, ours map[string]any) (l layer, fault string) {
	l.source.Path = path
	content, err := readMerged(layout, path)
	if errors.Is(err, fs.ErrNotExist) || d.fromMachine && errors.Is(err, fs.ErrPermission) && d.Neighbours.Tolerates.Unreadable {
		return l, ""
	} else if err != nil {
		return l, "could switch our hooks off: " + err.Error()
	}
	l.source.SHA256 = bundle.Sum(content)
	if l.settings, err = parseSettings(d.Spec, content); err != nil {
		return l, "is not " + string(d.Syntax) + " as its client reads it, which stops its client for every user"
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 == 0 && !d.Neighbours.Tolerates.Unreadable {
		return l, "is closed to users, which stops its client"
	}
	if event := d.Neighbours.Hooks.Rejected(l.settings); event != "" {
		return l, "has a " + event + " hook that its client cannot load, so the client fails to load its machine policy in full"
	}
	if list := d.Neighbours.DisabledHooks; list != nil && namesAHook(valueAt(l.settings, list), ours["hooks"]) {
		return l, "names one of ours in " + strings.Join(list, ".") + ", which switches our hooks off"
	}
	return l, ""
}

// lastToSet returns the layer that has the last word on a setting, and its value. Clients drop a null.
func lastToSet(layers []layer, path ...string) (layer, any) {
	for _, l := range slices.Backward(layers) {
		if value := valueAt(l.settings, path); value != nil {
			return l, value
		}
	}
	return layer{}, nil
}
