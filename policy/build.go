package policy

import (
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/guard/level"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/folder"
)

// maxBuilt bounds the work of one compile: each group and each set of exceptions is a bundle. What they share counts once.
const maxBuilt = 4 * bundle.MaxSize

// build returns the digest of the group's bundle under some exceptions.
func (g *group) build(exceptions []*exception) bundle.Digest {
	var lifted lifts
	for _, e := range exceptions {
		lifted = append(lifted, e.inGroup[g.name]...)
	}
	key := strings.Join(lifted.names(), "\n")
	if digest, done := g.variants[key]; done || g.oversized || g.built > maxBuilt {
		return digest
	}
	g.checkLifted(lifted)
	index, files := g.assemble(lifted)
	g.checkSizes(index)
	var b *bundle.Bundle
	err := files.err
	if err == nil {
		b, err = g.cache.Build(index, files.Tree)
	}
	if err != nil {
		g.found.Error(finding.Start(folder.ScriptsDir), document.CodeTooLarge, "remove or rename files", "the bundle of group %s cannot be built: %v", g.name, err)
		g.variants[key] = ""
		return ""
	}
	if g.bundles[b.Digest] == nil {
		g.add(b)
	}
	if g.built > maxBuilt {
		g.found.Error(finding.Start(folder.ConfigFile), document.CodeTooLarge,
			"assign the devices of exceptions to their groups, so that each is compiled once; or use fewer groups, or smaller scripts", "the bundles together are over %d MB", maxBuilt>>20)
	}
	g.variants[key] = b.Digest
	return b.Digest
}

// add keeps a new bundle, and counts the objects that no other has.
func (c *compiler) add(b *bundle.Bundle) {
	c.bundles[b.Digest], c.built = b, c.built+int64(len(b.Raw))
	for object := range b.Objects() {
		if !c.objects[object.SHA256] {
			c.objects[object.SHA256], c.built = true, c.built+object.Size
		}
	}
}

func (g *group) assemble(lifted lifts) (bundle.Index, builtTree) {
	out, found := g.declarative.Compile(liftSettings(g.merged, "", lifted.of(liftSetting)).Value().(copilot.Settings))
	g.found = append(g.found, found...)
	index := bundle.Index{Targets: map[bundle.OS]bundle.Target{}, Takeover: g.config.takesOver(g.name), GuardLevel: out.GuardLevel, GuardMode: out.GuardMode, Contact: out.Contact}
	index.Upload, index.Retire = out.Upload, g.config.retired
	key := hooksKey{
		own: g.hookSet, guard: plainjson.Line(out.Hooks), tests: g.suite.SmokeOwner(g.name),
		lifted: strings.Join(sortedSet(lifted.of(liftHook)), "\n"), excepted: len(lifted) > 0,
	}
	for _, system := range bundle.Systems() {
		key.system = system
		hooks := g.hookDocuments.Get(key, func() hookDocument { return g.newHookDocument(system, out, lifted) })
		settings, declared := settingsFor(system, out.Settings), g.config.needs(g.name, system)
		target := bundle.Target{
			Documents: bundle.Documents{client.CopilotHooks: hooks.text, client.CopilotSettings: copilot.EncodeSettings(settings)},
			Requires:  sortedSet(slices.Concat(hooks.requires, copilot.SandboxPrograms(system, settings), declared.requires)), Path: declared.path,
			Smoke: append(copilot.SandboxTests(system, settings), hooks.smoke...), Calls: hooks.calls, Unguarded: hooks.unguarded,
		}
		if system == bundle.Windows {
			target.Values = bundle.Values{client.CopilotSettings: copilot.RegistryValues(settings)}
		}
		if !g.config.governs(compilers.Copilot) {
			target.Documents, target.Values, target.Smoke = bundle.Documents{}, nil, nil
		}
		g.addClients(&target, key, out, hooks.entries, lifted)
		index.Targets[system] = target
	}
	if len(g.clients) > 0 {
		index.GuardLevel = max(index.GuardLevel, level.Dialects)
	}
	files := treeKey{declarative: g.declarative}
	if g.ownScripts {
		files.scripts = g.shipped
	}
	return index, g.trees.Get(files, func() builtTree { return g.newTree(out) })
}

// hooksKey is all that a [hookDocument] depends on.
type hooksKey struct {
	system               bundle.OS
	own                  *hookSet
	guard, tests, lifted string
	excepted             bool
}

// hookDocument is Copilot's hooks for one system, and the parts of a target that follow from them.
type hookDocument struct {
	entries                    copilot.Hooks
	text                       string
	requires, calls, unguarded []string
	smoke                      []bundle.SmokeTest
}

func (g *group) newHookDocument(system bundle.OS, out declarative.Output, lifted lifts) hookDocument {
	own, requires, calls := g.hooksFor(system, lifted.of(liftHook))
	entries := out.HooksAround(system, own)
	return hookDocument{
		entries: entries, text: entries.Encode(), smoke: g.suite.Smoke(g.name, system, entries, len(lifted) > 0),
		requires: sortedSet(requires), calls: sortedSet(calls), unguarded: g.unguarded(system, lifted.of(liftHook)),
	}
}

// treeKey is all that a bundle's files depend on.
type treeKey struct {
	scripts     *shipped // nil for the base's
	declarative *declarative.Policy
}

type builtTree struct {
	*bundle.Tree
	err error
}

func (g *group) newTree(out declarative.Output) builtTree {
	var sources []bundle.Source
	if banner := g.declarative.Banner(); banner != nil && len(g.clients) > 0 {
		sources = append(sources, bundle.Source{Path: declarative.BannerPath, Data: banner})
	}
	for name, file := range g.shipped.files {
		sources = append(sources, bundle.Source{Path: name, Data: file.Data, Executable: file.Executable()})
	}
	for name, file := range out.Files {
		sources = append(sources, bundle.Source{Path: name, Data: file.Data, Executable: file.Executable})
	}
	tree, err := g.cache.NewTree(sources)
	return builtTree{tree, err}
}
