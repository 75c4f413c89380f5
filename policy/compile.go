// Package policy checks an admin's folder and compiles it to bundles.
//
// [Compile] is the entry point. If it finds no error, each client loads every document that it makes. Equal folders
// give equal bytes, on any admin's OS.
package policy

import (
	"maps"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/memo"
	"example.com/policyd/policy/cases"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/folder"
)

// Compiled is a compiled folder. If Findings has errors, the rest is empty.
type Compiled struct {
	Findings finding.List
	Policy   bundle.Policy // Version is left 0
	// Exceptions are those that lift guard rules. They are grants, and need no bundles.
	Exceptions bundle.Directives
	// ShortIDs lists the devices that policy.yaml names by 12 digits, and whose whole id was not given.
	ShortIDs []string
	Bundles  map[bundle.Digest]*bundle.Bundle
	Stages   []bundle.Stage // from policy.yaml, NotBefore left zero; nil if it names none
	Empty    bool           // the folder asks for nothing
	// Origins says, for each group, where each part of its policy was written.
	Origins map[string][]Origin
	Gaps    []Gap
	// Rules lists, for each group, the guard's rules that are on.
	Rules map[string][]declarative.RuleInfo
}

// compiler holds what the groups of one folder share.
type compiler struct {
	found  finding.List
	config *config
	suite  *cases.Suite

	base      *group // one with no files of its own; nil until it is made
	baseHooks map[*folder.File]*hookFile

	settings      map[*folder.File]*document.Node
	scripts       map[*folder.File]traits
	hookSources   memo.Map[*folder.File, copilot.HookFile]
	shippedSets   memo.Map[string, *shipped]
	hookDocuments memo.Map[hooksKey, hookDocument]
	clientTargets memo.Map[clientKey, bundle.Target]
	trees         memo.Map[treeKey, builtTree]
	cache         bundle.Cache

	bundles map[bundle.Digest]*bundle.Bundle
	objects map[bundle.Digest]bool // of all bundles
	built   int64                  // the bytes of those objects, and of the bundle files
	listed  int                    // exceptions, over all spans of all timelines
}

func newCompiler() *compiler {
	return &compiler{
		settings: map[*folder.File]*document.Node{}, scripts: map[*folder.File]traits{},
		bundles: map[bundle.Digest]*bundle.Bundle{}, objects: map[bundle.Digest]bool{},
	}
}

// Compile compiles the folder at dir, leaving out the exceptions that have ended by now.
// Faults in the folder are findings; an error means that the job could not be done.
func Compile(dir string, now time.Time) (*Compiled, error) { return Options{}.Compile(dir, now) }

// Options says more about how to compile.
type Options struct {
	// IDs has the whole ids of [Compiled.ShortIDs]. Without them the result must not be published.
	IDs map[string]bundle.DeviceID
	// Progress, if set, is called after each group's bundles are built.
	Progress func(done, total int)
}

// Compile is [Compile] with options.
func (o Options) Compile(dir string, now time.Time) (*Compiled, error) {
	c := newCompiler()
	files, err := folder.Read(dir, &c.found)
	if err != nil {
		return nil, err
	}
	compiled := new(Compiled)
	if files != nil {
		c.config, c.suite = readConfig(files.Base[folder.ConfigFile], &c.found), cases.Read(files, &c.found)
		c.config.ids.whole = o.IDs
		compiled = c.compile(files, now, o.Progress)
		compiled.ShortIDs = c.config.ids.short
	}
	if c.found.HasErrors() {
		compiled = new(Compiled)
	}
	compiled.Findings = c.found.Sorted()
	return compiled, nil
}

func (c *compiler) compile(files *folder.Folder, now time.Time, progress func(done, total int)) *Compiled {
	names := c.groupNames(files)
	compiled := &Compiled{
		Policy:  bundle.Policy{Groups: map[string]bundle.Group{}, Assignments: c.config.assignments(&c.found)},
		Bundles: c.bundles, Stages: c.config.stages(names, &c.found), Empty: true, Origins: map[string][]Origin{},
		Rules: map[string][]declarative.RuleInfo{},
	}
	groups, distinct := map[string]*group{}, 0
	for _, name := range names {
		groups[name] = c.newGroup(name, files.Base, files.Groups[name])
		if len(c.found) > 2*distinct { // a group may repeat findings of the base
			c.found = c.found.Sorted()
			distinct = len(c.found)
		}
		for _, gap := range groups[name].gaps {
			compiled.Gaps = append(compiled.Gaps, Gap{name, gap.System, gap.Hook})
		}
	}
	if !c.found.HasErrors() { // else a hook may only be unreadable
		c.config.checkUnguarded(groups, &c.found)
	}
	exceptions := c.exceptions(groups, compiled.Policy.Assignments, now)
	if c.found.HasErrors() {
		return compiled
	}
	for _, e := range exceptions {
		compiled.Exceptions = append(compiled.Exceptions, e.grant()...)
		if record := e.record(); len(record.Lifts) > 0 {
			compiled.Policy.Exceptions = append(compiled.Policy.Exceptions, record)
		}
	}
	for i, name := range names {
		compiled.Policy.Groups[name] = groups[name].schedule(exceptions, compiled.Policy.Assignments)
		compiled.Origins[name] = groups[name].origins()
		compiled.Rules[name] = groups[name].declarative.Listing()
		compiled.Empty = compiled.Empty && groups[name].empty()
		if progress != nil {
			progress(i+1, len(names))
		}
	}
	return compiled
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
