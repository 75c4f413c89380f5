package policy

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/folder"
)

// maxGroups bounds the work of one compile. Each group is a bundle, and a line in every report.
const maxGroups = 500

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

const plainNameFix = "use up to 63 letters, digits, dots, hyphens and underscores"

// group is the base with one group's files laid over it.
type group struct {
	*compiler
	name       string
	files      folder.Layer
	paths      []string // of files, sorted
	shipped    *shipped
	ownScripts bool
	hasPwsh    bool // policy.yaml requires it on Windows
	*hookSet
	merged      *document.Node // the settings
	clients     []clientSettings
	declarative *declarative.Policy
	variants    map[string]bundle.Digest // by what is lifted
	oversized   bool                     // a variant was refused for its size, and more would only repeat that
}

// groupNames lists the default group, and those that have a folder or a place in policy.yaml.
func (c *compiler) groupNames(files *folder.Folder) []string {
	written := map[string]finding.Position{}
	withFolder := sortedKeys(files.Groups)
	for _, name := range withFolder {
		written[name] = finding.Start(path.Join(folder.GroupsDir, name))
	}
	for name, at := range c.config.groupPositions {
		if _, has := written[name]; !has && name != bundle.DefaultGroup {
			written[name] = at
		}
	}
	names, folded := []string{bundle.DefaultGroup}, map[string]string{bundle.DefaultGroup: bundle.DefaultGroup}
	for _, name := range sortedKeys(written) {
		at, twin := written[name], folded[strings.ToLower(name)]
		switch {
		case len(names) > maxGroups:
			c.found.Error(at, document.CodeTooLarge, "merge groups, and use exceptions for single devices", "the policy has over %d groups", maxGroups)
			return names[:1]
		case !plainName.MatchString(name):
			c.found.Error(at, folder.CodeBadName, plainNameFix, "%q cannot name a group", name)
		case twin != "":
			c.found.Error(at, folder.CodeBadName, "spell them alike", "the groups %q and %q differ only in letter case", twin, name)
		case files.Groups[name] == nil:
			if meant := finding.Misspells(name, withFolder); meant != "" && strings.TrimRight(meant, "0123456789") != strings.TrimRight(name, "0123456789") {
				c.found.Warn(at, CodeSimilarGroup, `did you mean "`+meant+`"?`, "the group %q has no folder, so its devices get the base policy alone", name)
			}
		}
		names, folded[strings.ToLower(name)] = append(names, name), name
	}
	return names
}

// newGroup lays own, which may be nil, over base, and checks the result.
// The first group with no files of its own becomes [compiler.base], whose work the later ones reuse.
func (c *compiler) newGroup(name string, base, own folder.Layer) *group {
	g := &group{compiler: c, name: name, files: maps.Clone(base), variants: map[string]bundle.Digest{}}
	maps.Copy(g.files, own)
	var found finding.List
	if c.base == nil {
		g.paths = sortedKeys(g.files)
		g.declarative, found = declarative.Read(declarativeLayer(base), declarativeLayer(own))
		c.checkFiles(g.files)
	} else {
		g.paths = sortedSet(slices.Concat(c.base.paths, sortedKeys(own)))
		g.declarative, found = c.base.declarative.With(declarativeLayer(own))
		c.checkFiles(own)
	}
	if c.found = append(c.found, found...); c.base == nil && len(own) == 0 {
		c.base, c.baseHooks = g, map[*folder.File]*hookFile{}
	}
	g.shipped, g.ownScripts = c.shippedFor(g, base, own), slices.ContainsFunc(sortedKeys(own), isShipped)
	g.hasPwsh = slices.ContainsFunc(c.config.needs(name, bundle.Windows).requires, isPwsh)
	g.hookSet = g.readHooks(own)
	g.merged = c.overlaySettings(c.readSettings(base[folder.SettingsFile]), c.readSettings(own[folder.SettingsFile]))
	if g.checkSettings() && c.readable(base[folder.SettingsFile]) && c.readable(own[folder.SettingsFile]) {
		_, found = g.declarative.Compile(g.merged.Value().(copilot.Settings))
		c.found = append(c.found, found...)
	}
	g.readClients(base, own)
	g.warnOfRewrites()
	return g
}

// checkFiles looks at each file that goes to devices, even if no hook names it.
func (c *compiler) checkFiles(layer folder.Layer) {
	for name, file := range layer {
		if isShipped(name) || declarative.Owns(name) {
			c.checkFileForTokens(file)
		}
		if isShipped(name) {
			c.traitsOf(file)
		}
	}
}

func declarativeLayer(layer folder.Layer) declarative.Layer {
	owned := declarative.Layer{}
	for name, file := range layer {
		if declarative.Owns(name) {
			owned[name] = declarative.File{Name: file.Name, Data: file.Data, Executable: file.Executable()}
		}
	}
	return owned
}

func (g *group) empty() bool {
	return len(g.hooks) == 0 && len(g.merged.Members) == 0 && g.declarative.Empty() &&
		!slices.ContainsFunc(g.clients, func(c clientSettings) bool { return len(c.merged.Members) > 0 })
}
