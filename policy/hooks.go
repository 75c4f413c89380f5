package policy

import (
	"path"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
)

// maxHooks bounds the work of lint. Far fewer fit in the one file that a device gets.
const maxHooks = 5000

// hook is one of the admin's entries, with its form on each system where it works.
type hook struct {
	copilot.SourceEntry
	forms  map[bundle.OS]form
	traits traits
}

type form struct {
	copilot.Entry
	requires []string
	calls    []string // as in [bundle.Target]
}

// hookFile is one of hooks/*.json, checked against a group's scripts.
type hookFile struct {
	source copilot.HookFile
	hooks  []hook
	gaps   []Gap           // with no group
	asked  map[string]bool // the last names of the paths that the check looked up
}

// hookSet is the admin's hooks in a group. The groups that change none of them share the base's.
type hookSet struct {
	parts    []*hookFile
	hooks    []hook
	declared []copilot.Event // events written with no entries
	gaps     []Gap           // with no group
}

// readHooks reads hooks/, and checks again only the base's files that the group's own could affect.
func (g *group) readHooks(own folder.Layer) *hookSet {
	var parts []*hookFile
	count := 0
	for _, name := range g.paths {
		inHooks, ok := strings.CutPrefix(name, folder.HooksDir+"/")
		if !ok {
			continue
		}
		file := g.files[name]
		if !strings.EqualFold(path.Ext(inHooks), ".json") || strings.Contains(inHooks, "/") {
			if !folder.IsMarkdown(inHooks) {
				g.found.Error(finding.Start(file.Name), folder.CodeUnexpectedFile, "name a hook file hooks/NAME.json, and move anything else into scripts/", "only *.json files directly in hooks/ are read")
			}
			continue
		}
		source := g.hookSources.Get(file, func() copilot.HookFile {
			return copilot.ReadHookFile(document.ReadJSON(file.Name, file.Data, &g.found), &g.found)
		})
		if count+len(source.Entries) > maxHooks {
			g.found.Error(finding.Start(file.Name), document.CodeTooLarge, "merge hooks into fewer scripts", "with this file the policy has over %d hooks", maxHooks)
			continue
		}
		part := g.baseHooks[file]
		if part == nil || g.hasPwsh != g.base.hasPwsh || part.dependsOn(own) {
			part = g.fitFile(strings.TrimSuffix(inHooks, path.Ext(inHooks)), source)
		}
		if g == g.base {
			g.baseHooks[file] = part
		}
		parts, count = append(parts, part), count+len(source.Entries)
	}
	if g.base != nil && g != g.base && slices.Equal(parts, g.base.parts) {
		return g.base.hookSet
	}
	set := &hookSet{parts: parts, hooks: make([]hook, 0, count)}
	for _, part := range parts {
		set.hooks, set.declared, set.gaps = append(set.hooks, part.hooks...), append(set.declared, part.source.Empty...), append(set.gaps, part.gaps...)
	}
	return set
}

// dependsOn reports whether a layer has a file or folder with a name that the check looked up.
func (h *hookFile) dependsOn(layer folder.Layer) bool {
	for name := range layer {
		for part := range strings.SplitSeq(strings.ToLower(name), "/") {
			if h.asked[part] {
				return true
			}
		}
	}
	return false
}

func (g *group) fitFile(name string, source copilot.HookFile) *hookFile {
	file, scripts := &hookFile{source: source, asked: map[string]bool{}}, *g.shipped
	scripts.asked = file.asked
	for _, entry := range source.Entries {
		entry.Name = strings.TrimSuffix(name+"/"+entry.Name, "/")
		file.hooks = append(file.hooks, g.fit(entry, &scripts))
	}
	file.gaps = g.findGaps(file.hooks)
	return file
}

func (g *group) fit(entry copilot.SourceEntry, scripts *shipped) hook {
	h := hook{SourceEntry: entry, forms: map[bundle.OS]form{}}
	eachString(entry.Node, "", func(key string, value *document.Node) { g.checkSecrets(key, value, &g.found) })
	var found finding.List
	for _, system := range bundle.Systems() {
		f := fitting{group: g, shipped: scripts, hook: &h, system: system, found: &found, form: form{Entry: entry.Entry}}
		if entry.Type != copilot.Command || f.fit() {
			h.forms[system] = f.form
		}
	}
	if len(h.forms) == 0 && !found.HasErrors() {
		found.Error(entry.Node.At, CodeCannotRun, "give it a bash command for Linux and macOS, and a powershell command for Windows", "this hook can run on no system")
	}
	if found.HasErrors() {
		h.forms = nil
	}
	g.found = append(g.found, found...)
	g.warnOfOutput(h)
	return h
}

// hooksFor returns the admin's entries that work on a system and are not lifted, and the programs that they need and may call.
func (g *group) hooksFor(system bundle.OS, lifted []string) (hooks copilot.Hooks, requires, calls []string) {
	hooks = copilot.Hooks{}
	for _, event := range g.declared {
		hooks[event] = []copilot.Entry{}
	}
	for _, h := range g.hooks {
		if f, works := h.forms[system]; works && !slices.ContainsFunc(h.names(), func(name string) bool { return slices.Contains(lifted, name) }) {
			hooks[h.Event], requires, calls = append(hooks[h.Event], f.Entry), append(requires, f.requires...), append(calls, f.calls...)
		}
	}
	return hooks, requires, calls
}

// names lists what an exception may call the hook: by its file, or by its own name.
func (h hook) names() []string {
	file, _, _ := strings.Cut(h.Name, "/")
	return []string{file, h.Name}
}
