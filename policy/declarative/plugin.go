package declarative

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/slashpath"
)

// Finding codes of plugins.
const (
	CodePlugin      finding.Code = "plugin"
	CodePluginHooks finding.Code = "plugin-hooks"
)

const manifestFile = "plugin.json"

var pluginName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

type plugin struct {
	name    string
	at      finding.Position
	files   Layer // as they go to the device
	servers []mcpServer
}

// readPlugins takes over those that are read already.
func readPlugins(files Layer, read []plugin, found *finding.List) (plugins []plugin) {
	for _, file := range files.paths() {
		name, within, inFolder := strings.Cut(file, "/")
		at := finding.Start(files[file].Name)
		if !inFolder {
			found.Warn(at, CodeNotLoaded, "move it into plugins/NAME/, or remove it", "the file is in no plugin")
			continue
		}
		if len(plugins) == 0 || plugins[len(plugins)-1].name != name {
			plugins = append(plugins, plugin{name: name, at: at, files: Layer{}})
		}
		plugins[len(plugins)-1].files[within] = files[file]
	}
	servers := map[string]string{}
	for i := range plugins {
		p := &plugins[i]
		if at := slices.IndexFunc(read, func(other plugin) bool { return other.name == p.name }); at >= 0 {
			*p = read[at]
		} else {
			p.read(found)
		}
		for _, server := range p.servers {
			if other, taken := servers[server.name]; taken {
				found.Error(server.at, CodeMCPServer, "rename one of them", "plugin %s also has an MCP server named %q, and Copilot starts only one", other, server.name)
			}
			servers[server.name] = p.name
		}
	}
	return plugins
}

func (p *plugin) read(found *finding.List) {
	if !pluginName.MatchString(p.name) {
		found.Error(p.at, CodePlugin, "rename the folder, with up to 64 lower-case letters, digits and hyphens", "%q cannot name a plugin", p.name)
	}
	manifestPath, manifest := p.readManifest(found)
	written := map[string]any{}
	if manifest != nil {
		written = manifest.Value().(map[string]any)
	}
	written["name"] = p.name

	parts := p.checkSkills(p.folders(manifest, "skills", found), found) +
		p.checkPrompts(p.folders(manifest, "commands", found), false, found) +
		p.checkPrompts(p.folders(manifest, "agents", found), true, found)
	if file := p.readServers(manifest.Get("mcpServers"), found); file != "" {
		written["mcpServers"] = file
	}
	p.files[manifestPath] = File{Name: p.at.File, Data: indented(written)}

	if hooks := p.first("hooks.json", "hooks/hooks.json"); hooks != "" || manifest.Get("hooks") != nil {
		found.Warn(p.at, CodePluginHooks, "move them to the policy folder's hooks/, where they are linted and tested",
			"plugin %s has hooks, which are not checked, and run only while the plugin is active", p.name)
	} else if parts+len(p.servers) == 0 && manifest.Get("lspServers") == nil && p.first("lsp.json", ".lsp.json") == "" {
		found.Warn(p.at, CodeNotLoaded, "add skills/NAME/SKILL.md, commands/NAME.md, agents/NAME.agent.md or .mcp.json", "plugin %s has nothing that Copilot loads", p.name)
	}
}

// first returns the first of the paths that the plugin has.
func (p *plugin) first(paths ...string) string {
	for _, name := range paths {
		if _, ok := p.files[name]; ok {
			return name
		}
	}
	return ""
}

func (p *plugin) readJSON(name string, found *finding.List) *document.Node {
	node := document.ReadJSON(p.files[name].Name, p.files[name].Data, found)
	if node == nil || !node.Expect(document.Object, "the file", found) {
		return nil
	}
	return node
}

// readManifest returns where the manifest goes, and the admin's own if there is one.
func (p *plugin) readManifest(found *finding.List) (string, *document.Node) {
	name := p.first(".plugin/"+manifestFile, manifestFile, ".github/plugin/"+manifestFile, ".claude-plugin/"+manifestFile)
	if name == "" {
		return manifestFile, nil
	}
	p.at = finding.Start(p.files[name].Name)
	manifest := p.readJSON(name, found)
	if given := manifest.Get("name"); given != nil && given.Text != p.name {
		found.Error(given.At, CodePlugin, "make the two the same, or leave name out", "the plugin is named %.70q, but its folder %q", given.Text, p.name)
	}
	return name, manifest
}

// folders returns where the plugin keeps one kind of part: what the manifest says, or the usual folder.
func (p *plugin) folders(manifest *document.Node, kind string, found *finding.List) (folders []string) {
	var named []document.Text
	if manifest.Get(kind).Decode(&named, found); named == nil {
		return []string{kind}
	}
	for _, text := range named {
		folder := path.Clean(text.Value)
		if len(p.within(folder)) == 0 {
			found.Error(text.At, CodePlugin, "name a path inside the plugin's folder", "%s names %.80q, which the plugin lacks", kind, text.Value)
		}
		folders = append(folders, folder)
	}
	return folders
}

// within lists the files at or below any of the paths.
func (p *plugin) within(paths ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.files)), func(name string) bool {
		return !slices.ContainsFunc(paths, func(dir string) bool { return slashpath.Within(name, dir) })
	})
}

func indented(value any) []byte {
	text, _ := json.MarshalIndent(value, "", "  ") // only values that were decoded from JSON
	return append(text, '\n')
}
