package installer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
)

// HooksName is our one file in policy.d. It sorts early, because another hook's "ask" would end the chain before our "deny".
const HooksName = "00-policyd.json"

// Beside the settings file are a claim, which says that it is ours, and the backup of one that we took over.
const (
	settingsName = "managed-settings.json"
	claimName    = settingsName + ".policyd"
	backupName   = settingsName + ".before-policyd"
)

const (
	preferencesName = "com.github.copilot.plist"
	maxDocument     = bundle.MaxIndexSize // no document that a bundle can hold is larger
)

// documents is all that Copilot reads as policy on this machine, and our claims to it.
type documents struct {
	hooks, settings, state folder
	stateError             error // why the spare claim could not be read
	registry               keys
	preferences            []attest.Source // forced by an MDM on macOS
	preferenceFolders      []string
}

// folder holds the entries of one folder that matter to us.
type folder struct {
	path      string
	flaws     []platform.Flaw
	entries   map[string]entry
	leftovers []string // temporary files of a pass that was killed
}

func readDocuments(layout platform.Layout) (documents, error) {
	var found documents
	var hooks, settings, registry error
	found.hooks, hooks = readFolder(layout, layout.HooksDir, func(name string) bool { return strings.HasSuffix(name, ".json") })
	found.settings, settings = readFolder(layout, filepath.Dir(layout.SettingsFile), nil, settingsName, claimName, backupName)
	found.state, found.stateError = readFolder(layout, layout.StateDir, nil, claimName)
	if slices.ContainsFunc(found.state.flaws, func(f platform.Flaw) bool { return f.Fault == platform.WrongOwner && layout.Owns(f.Path) }) {
		found.state.entries = nil // that folder will be set aside
	}
	found.registry, registry = readKeys(layout.Registry)
	found.readPreferences(layout.ManagedPreferences)
	return found, cmp.Or(hooks, settings, registry)
}

// readFolder reads the named entries, and those that match.
func readFolder(layout platform.Layout, path string, match func(string) bool, names ...string) (folder, error) {
	dir, flaws, err := layout.OpenDir(path)
	found := folder{path: path, flaws: flaws, entries: map[string]entry{}}
	if dir == nil {
		return found, err
	}
	defer dir.Close()
	listed, err := dir.List()
	for _, name := range listed {
		if platform.IsTemporary(name) {
			found.leftovers = append(found.leftovers, name)
		}
		// Ours come by their own spelling, which finds them under any other on macOS and Windows.
		if strings.EqualFold(name, HooksName) && !slices.Contains(names, HooksName) {
			names = append(names, HooksName)
		} else if match != nil && match(name) {
			found.readNeighbour(dir, name)
		}
	}
	for _, name := range names {
		content, info, failed := dir.Read(name, platform.Public, maxDocument)
		if err = cmp.Or(err, failed); failed == nil {
			found.entries[name] = newEntry(content, info)
		}
	}
	return found, err
}

// readNeighbour reads another product's file. Nothing about it may hold up our own policy.
func (f *folder) readNeighbour(dir *platform.Dir, name string) {
	const maxNeighbour = 1 << 20
	f.entries[name] = entry{Info: platform.Info{Type: platform.File}}
	if len(f.entries) > maxListed {
		return
	}
	if content, info, err := dir.Read(name, platform.Public, maxNeighbour); err == nil {
		f.entries[name] = newEntry(content, info)
	}
}

func newEntry(content []byte, info platform.Info) entry {
	if content == nil {
		return entry{Info: info}
	}
	return entry{info, bundle.Sum(content)}
}

func (f *folder) has(name string) bool { return f.entries[name].Type != platform.Missing }

// claims reports whether the folder holds a claim that no user could have made.
func (f *folder) claims() bool {
	claim := f.entries[claimName]
	return claim.Type == platform.File && !claim.Has(platform.WrongOwner)
}

// ownsSettings reports whether the settings file is ours, whatever it now holds. Any one sign is enough.
func (d *documents) ownsSettings() bool {
	return d.settings.claims() || d.state.claims() || d.settings.has(backupName)
}

// readPreferences finds Copilot's managed preferences, for the machine and for each user.
func (d *documents) readPreferences(top string) {
	if top == "" {
		return
	}
	d.preferenceFolders = []string{top}
	users, _ := os.ReadDir(top)
	for _, user := range users {
		if user.IsDir() {
			d.preferenceFolders = append(d.preferenceFolders, filepath.Join(top, user.Name()))
		}
	}
	for _, folder := range d.preferenceFolders {
		path := filepath.Join(folder, preferencesName)
		if content, err := os.ReadFile(path); err == nil {
			d.preferences = append(d.preferences, attest.Source{
				Path: path, SHA256: bundle.Sum(content), Note: "managed preferences outrank the settings file",
			})
		}
	}
}
