package policy

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/compile"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/folder"
)

// checkClients checks the list in policy.yaml.
func (c *config) checkClients(list *document.Node, found *finding.List) {
	if list != nil && len(c.Clients) == 0 {
		found.Error(list.At, document.CodeBadValue, "list at least one, or remove the key to govern Copilot alone", "clients names no client")
	}
	for i, name := range c.Clients {
		if c.Clients[i].Value = strings.ToLower(name.Value); !slices.Contains(compilers.Names(), c.Clients[i].Value) {
			found.Error(name.At, document.CodeBadValue, finding.Suggest(name.Value, compilers.Names()), "there is no client %q", name.Value)
		}
	}
}

// governs reports whether the policy is for a client.
func (c *config) governs(name string) bool {
	if len(c.Clients) == 0 {
		return name == compilers.Copilot
	}
	return slices.ContainsFunc(c.Clients, func(listed document.Text) bool { return listed.Value == name })
}

// clientSettings is a group's settings for one client besides Copilot.
type clientSettings struct {
	compile.Client
	merged *document.Node
}

// prefix starts the names of the client's settings in exceptions and in output.
func (s clientSettings) prefix() string { return s.Info().Name + ":" }

func settingsPath(c compile.Client) string {
	return path.Join(folder.ClientsDir, c.Info().Name, c.Info().SettingsFile)
}

// readClients reads and checks what the group has for each client that the policy governs.
func (g *group) readClients(base, own folder.Layer) {
	for _, c := range compilers.All {
		if !g.config.governs(c.Info().Name) {
			continue
		}
		merged := g.overlaySettings(g.readSettings(base[settingsPath(c)]), g.readSettings(own[settingsPath(c)]))
		g.clients = append(g.clients, clientSettings{c, merged})
		compile.Check(c, merged, &g.found)
		g.checkStrings(merged, c.Info().NoSecrets, &g.found)
	}
	for _, name := range g.paths {
		g.checkIsRead(name, finding.Start(g.files[name].Name))
	}
	for _, member := range g.merged.Members {
		if !g.config.governs(compilers.Copilot) && member.Key != copilot.ManagedHooksOnly {
			g.reportUngoverned(member.At, compilers.Copilot)
		}
	}
}

// checkIsRead reports a file that is meant for a client, and that would reach none.
func (g *group) checkIsRead(file string, at finding.Position) {
	switch top, rest, _ := strings.Cut(file, "/"); {
	case folder.IsMarkdown(file) && top != folder.PluginsDir:
	case top == folder.HooksDir || top == folder.PluginsDir:
		if !g.config.governs(compilers.Copilot) {
			g.reportUngoverned(at, compilers.Copilot)
		}
	case top == folder.ClientsDir:
		name, _, _ := strings.Cut(rest, "/")
		switch c := compilers.For(name); {
		case c == nil && len(g.config.Clients) == 0: // the repository's own folder
		case c == nil:
			g.found.Error(at, folder.CodeUnexpectedFile, finding.Suggest(name, compilers.Names()[1:]), "clients/ holds a folder for each client besides Copilot, and %q is none", name)
		case file != settingsPath(c):
			g.found.Error(at, folder.CodeUnexpectedFile, "rename it to "+settingsPath(c), "%s is not read", file)
		case !g.config.governs(name):
			g.reportUngoverned(at, name)
		}
	}
}

func (g *group) reportUngoverned(at finding.Position, name string) {
	g.found.Error(at, CodeUngoverned, "add "+name+" to clients in policy.yaml, or remove this", "this is for %s, which the policy does not govern, so no device would get it", name)
}

// clientKey is all that a client's part of a target depends on.
type clientKey struct {
	hooks            hooksKey
	declarative      *declarative.Policy
	client, settings string
	managedHooksOnly bool
}

// addClients adds the documents and smoke tests of the clients besides Copilot to a system's target.
func (g *group) addClients(target *bundle.Target, of hooksKey, out declarative.Output, hooks copilot.Hooks, lifted lifts) {
	for _, c := range g.clients {
		settings := liftSettings(c.merged, c.prefix(), lifted.of(liftSetting)).Value().(compile.Object)
		key := clientKey{of, g.declarative, c.Info().Name, fmt.Sprintf("%#v", settings), out.Settings[copilot.ManagedHooksOnly] == true}
		part := g.clientTargets.Get(key, func() (part bundle.Target) {
			guard := g.declarative.Guard(out, c.Info().Name)
			part.Documents, part.Requires = c.Compile(of.system, guard, settings)
			part.Smoke = g.suite.ClientSmoke(g.name, of.system, c.Client, guard, hooks, of.excepted)
			return part
		})
		maps.Copy(target.Documents, part.Documents)
		target.Smoke = append(target.Smoke, part.Smoke...)
		target.Requires = sortedSet(append(target.Requires, part.Requires...))
	}
}
