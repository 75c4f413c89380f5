// Package declarative compiles the parts of a policy folder that need no scripting:
// guard.yaml, instructions/ and plugins/.
//
// [Read] takes the base's files, [Policy.With] a group's, and [Policy.Compile] turns them
// into hook entries, settings and bundle files. None does I/O.
package declarative

import (
	"maps"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/guard/audit"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
)

// In the admin's folder.
const (
	guardFile       = folder.GuardFile
	instructionsDir = folder.InstructionsDir + "/"
	pluginsDir      = folder.PluginsDir + "/"
)

// RulesPath is where a bundle has the guard's compiled rules.
const RulesPath = live.RulesName

// Also in the bundle.
const (
	instructionsPath = "guard/instructions.md"
	marketplaceDir   = "marketplace"
)

// File is a file of the policy folder, or of the bundle.
type File struct {
	Name       string // as findings show it
	Data       []byte
	Executable bool
}

// Layer holds the files of the base policy or of one group, by their path within it.
type Layer map[string]File

// Owns reports whether a path within a layer belongs to this package.
func Owns(path string) bool {
	return path == guardFile || strings.HasPrefix(path, instructionsDir) || strings.HasPrefix(path, pluginsDir)
}

// Policy is one group's guard, instructions and plugins.
type Policy struct {
	files        Layer
	guard        *guardPolicy // nil without a guard.yaml
	instructions string
	plugins      []plugin
	output       *Output // all but the settings, once it is compiled
}

// Read lays each layer over those before it: guard.yaml key by key, and the rest file by file.
func Read(layers ...Layer) (*Policy, finding.List) { return new(Policy).With(layers...) }

// With lays more layers over a policy. What they leave alone is not read again, and its findings are not repeated.
func (s *Policy) With(layers ...Layer) (*Policy, finding.List) {
	var found finding.List
	var guardFiles []File
	changed := Layer{}
	for _, layer := range layers {
		maps.Copy(changed, layer)
		if file, ok := layer[guardFile]; ok {
			guardFiles = append(guardFiles, file)
		}
	}
	if len(changed) == 0 {
		return s, nil
	}
	next := &Policy{files: Layer{}, guard: s.guard.with(guardFiles, &found), instructions: s.instructions, plugins: s.plugins}
	maps.Copy(next.files, s.files)
	maps.Copy(next.files, changed)
	if len(changed.under(instructionsDir)) > 0 {
		next.instructions = readInstructions(next.files.under(instructionsDir), &found)
	}
	if inPlugins := changed.under(pluginsDir); len(inPlugins) > 0 {
		unchanged := slices.DeleteFunc(slices.Clone(s.plugins), func(p plugin) bool { return len(inPlugins.under(p.name+"/")) > 0 })
		next.plugins = readPlugins(next.files.under(pluginsDir), unchanged, &found)
	}
	return next, found
}

func (l Layer) under(dir string) Layer {
	within := Layer{}
	for path, file := range l {
		if rest, ok := strings.CutPrefix(path, dir); ok {
			within[rest] = file
		}
	}
	return within
}

func (l Layer) paths() []string { return slices.Sorted(maps.Keys(l)) }

// Empty reports whether the folder asks for none of these things.
func (s *Policy) Empty() bool { return s.guard == nil && s.instructions == "" && len(s.plugins) == 0 }

// Rules names the guard's rules that are on, which an exception may lift.
func (s *Policy) Rules() []string {
	if s.guard == nil {
		return nil
	}
	return s.guard.names
}

// Listing describes the guard's rules that are on.
func (s *Policy) Listing() []RuleInfo {
	if s.guard == nil {
		return nil
	}
	return s.guard.listing
}

func ruleNames(list []rules.Rule) (names []string) {
	for _, rule := range list {
		names = append(names, rule.Name)
	}
	return slices.Compact(names)
}

// Output is what a [Policy] adds to a bundle. It is the same for every OS.
type Output struct {
	// Hooks are exec entries, but for the banner, which has both a bash and a PowerShell form.
	Hooks      copilot.Hooks
	Settings   map[string]any  // the admin's, with the plugins merged in
	Files      map[string]File // by path in the bundle
	GuardLevel int
	GuardMode  bundle.GuardMode
	Upload     string // as in [bundle.Index]
	Contact    string

	askEntry *copilot.Entry // if there is a guard
}

// Compile does not change settings, the admin's managed settings. The output's hooks and files are shared between calls.
func (s *Policy) Compile(settings map[string]any) (Output, finding.List) {
	if s.output == nil {
		s.output = s.hooksAndFiles()
	}
	var found finding.List
	out := *s.output
	if out.Settings = settings; s.guard != nil {
		s.guard.requireHooksChoice(settings, &found)
	}
	if len(s.plugins) > 0 {
		out.Settings = enablePlugins(settings, s.plugins, &found)
	}
	return out, found
}

func (s *Policy) hooksAndFiles() *Output {
	out := &Output{Hooks: copilot.Hooks{}, Files: map[string]File{}, GuardLevel: level.First}
	out.addSessionStart(s)
	if s.guard != nil {
		active := s.guard.rules
		out.Files[RulesPath] = File{Name: guardFile, Data: rules.Encode(active)}
		out.Files[audit.RuleNamesFile] = File{Name: guardFile, Data: []byte(strings.Join(s.guard.names, "\n") + "\n")}
		out.GuardLevel = rules.Level(active)
		out.addGuard(s.guard, active)
	}
	if len(s.plugins) > 0 {
		addMarketplace(out.Files, s.plugins)
	}
	return out
}
