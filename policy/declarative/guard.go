package declarative

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"example.com/policyd/client/compile"
	"example.com/policyd/client/copilot"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
)

// Finding codes of guard.yaml.
const (
	CodeGuardRule   finding.Code = "guard-rule"
	CodeGuardTool   finding.Code = "guard-unknown-tool"
	CodeHooksChoice finding.Code = "managed-hooks-choice"
)

const (
	modeLog  = "log"
	modeDeny = "deny"
	modeOff  = "off"
)

const modeRemedy = `add "mode: log" to watch, or "mode: deny" to enforce`

type guardSpec struct {
	Mode    *document.Text `yaml:"mode" enum:"log,deny" doc:"log records what the rules match and blocks nothing; deny enforces them"`
	Banner  *string        `yaml:"banner" doc:"shown to the user when a session starts"`
	Contact *string        `yaml:"contact" doc:"where users ask for help, such as a URL or an address; shown with each denial"`
	Audit   struct {
		Enabled *bool          `yaml:"enabled" doc:"write the audit log (default true)"`
		Prompts *bool          `yaml:"prompts" doc:"record the text of prompts, redacted (default false)"`
		Upload  *document.Text `yaml:"upload" enum:"none,matches,all" doc:"which events go to the server: none (default), those that met a rule, or all"`
	} `yaml:"audit" doc:"the audit log on each device"`
	Packs []string            `yaml:"packs" enum:"git,infrastructure,databases,publishing,secrets,persistence" doc:"the packs of rules to turn on"`
	Rules map[string]ruleSpec `yaml:"rules" doc:"built-in and packs' rules to adjust, and your own, by name; a bare log, deny or off sets a rule's mode"`
}

// GuardSchema returns the JSON Schema of guard.yaml.
func GuardSchema() []byte {
	var schema map[string]any
	_ = json.Unmarshal(document.Schema[guardSpec](guardFile), &schema) // our own output
	byName := schema["properties"].(map[string]any)["rules"].(map[string]any)
	rule := byName["additionalProperties"].(map[string]any)
	byName["additionalProperties"] = map[string]any{"anyOf": []any{rule, rule["properties"].(map[string]any)["mode"]}}
	text, _ := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n')
}

// parsedGuard is one guard.yaml.
type parsedGuard struct {
	guardSpec
	file  string
	whole bool // all of it could be read
}

// ruleID tells a pack's rule from the admin's own of the same name.
type ruleID struct{ source, name string }

type guardPolicy struct {
	layers []parsedGuard
	byID   map[ruleID]*RuleInfo // before their mode is applied

	upload          string // empty for none
	banner, contact string
	audit, prompts  bool
	listing         []RuleInfo
	rules           []rules.Rule     // those that are on, with their mode applied
	names           []string         // of those
	deniesAt        finding.Position // of a mode that makes a rule deny; zero if none does
	denials         func() []compile.Denial
}

func parseGuard(file File, isOverlay bool, found *finding.List) parsedGuard {
	layer := parsedGuard{file: file.Name}
	before := len(*found)
	root := document.ReadYAML(file.Name, file.Data, found)
	if root.Is(document.Null) && !isOverlay {
		found.Error(root.At, document.CodeMissingKey, modeRemedy, "the file is empty, or holds only comments, so mode is missing")
		return layer
	}
	root = spellOutModes(root, found)
	layer.whole = root.Decode(&layer.guardSpec, found) && !(*found)[before:].HasErrors()
	for _, rule := range root.Get("rules").Each() {
		checkEmptyConditions(rule.Value, isOverlay, found)
	}
	return layer
}

// with lays files over a guard, which may be nil. It compiles only the rules that they name or turn on.
func (g *guardPolicy) with(files []File, found *finding.List) *guardPolicy {
	if len(files) == 0 {
		return g
	}
	below := cmp.Or(g, new(guardPolicy))
	next := &guardPolicy{layers: slices.Clip(below.layers), byID: map[ruleID]*RuleInfo{}}
	maps.Copy(next.byID, below.byID)
	for _, file := range files {
		layer := parseGuard(file, len(next.layers) > 0, found)
		next.layers = append(next.layers, layer)
		maps.DeleteFunc(next.byID, func(id ruleID, _ *RuleInfo) bool {
			_, named := layer.Rules[id.name]
			return named
		})
	}
	next.listing, next.rules = make([]RuleInfo, 0, len(below.listing)+1), make([]rules.Rule, 0, len(below.rules)+1)
	next.compile(found)
	next.names, next.denials = ruleNames(next.rules), sync.OnceValue(next.findDenials)
	return next
}

func (g *guardPolicy) compile(found *finding.List) {
	spec, whole := guardSpec{}, true
	var everNamed []string // a group may turn off a pack whose rules the base adjusts
	for _, layer := range g.layers {
		spec.overlay(layer.guardSpec)
		whole, everNamed = whole && layer.whole, append(everNamed, layer.Packs...)
	}
	if spec.Mode == nil {
		spec.Mode = &document.Text{Value: modeLog}
		if whole {
			found.Error(finding.Start(g.layers[0].file), document.CodeMissingKey, modeRemedy, "mode is missing")
		}
	}
	g.banner, g.contact = strings.TrimSpace(*cmp.Or(spec.Banner, new(""))), oneLine(*cmp.Or(spec.Contact, new("")))
	g.audit, g.prompts = *cmp.Or(spec.Audit.Enabled, new(true)), *cmp.Or(spec.Audit.Prompts, new(false))
	if upload := spec.Audit.Upload; upload != nil && upload.Value != string(event.UploadNone) {
		if g.upload = upload.Value; !g.audit {
			found.Error(upload.At, CodeGuardRule, "set audit.upload to none, or audit.enabled to true", "events are uploaded from the audit log, which is turned off")
		}
	}
	if !whole {
		found = new(finding.List) // faults in half-read rules would only mislead
	}
	own := map[string]*document.Text{} // each entry's mode, if it has one
	for _, layer := range g.layers {
		for name, entry := range layer.Rules {
			own[name] = cmp.Or(entry.Mode, own[name])
		}
	}
	for _, shipped := range shippedRules(spec.Packs) {
		id := ruleID{shipped.Source, shipped.Name}
		if g.byID[id] == nil {
			g.byID[id] = new(g.entry(id.name).adjust(shipped, found).described())
		}
		g.add(*g.byID[id], *cmp.Or(own[id.name], spec.Mode))
		delete(own, id.name)
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		id := ruleID{guardFile, name}
		if g.byID[id] == nil {
			entry := g.entry(name)
			if pack := entry.adjustedPack(name); pack != "" {
				if !slices.Contains(everNamed, pack) {
					found.Error(entry.At, CodeGuardRule, "add "+pack+" to packs", "rule %q belongs to the %s pack, which is not on", name, pack)
				}
				continue
			}
			g.byID[id] = new(entry.compile(name, found).described())
		}
		g.add(*g.byID[id], *cmp.Or(own[name], spec.Mode))
	}
}

// entry merges what the layers say of a rule.
func (g *guardPolicy) entry(name string) (merged ruleSpec) {
	for _, layer := range g.layers {
		if top, named := layer.Rules[name]; named {
			merged = merged.overlay(top)
		}
	}
	return merged
}

// spellOutModes rewrites "NAME: off" among the rules as "NAME: {mode: off}".
func spellOutModes(root *document.Node, found *finding.List) *document.Node {
	byName := root.Get("rules")
	if !byName.Is(document.Object) {
		return root
	}
	spelled, top := *byName, *root
	spelled.Members, top.Members = slices.Clone(byName.Members), slices.Clone(root.Members)
	for i, rule := range spelled.Members {
		long := &document.Node{Kind: document.Object, At: rule.At, Members: rule.Value.Members}
		switch kind := rule.Value.Kind; {
		case isStrayKey(rule):
			found.Error(rule.At, document.CodeUnknownKey, "indent it under the name of its rule", "%s is a key of a rule, but is indented like a rule's name", rule.Key)
		case kind == document.Array:
			continue
		case kind == document.String || kind == document.Bool || kind == document.Number:
			long.Members = []document.Member{{Key: "mode", At: rule.At, Value: rule.Value}}
		}
		if mode := long.Get("mode"); mode.Is(document.String) && strings.EqualFold(mode.Text, string(event.Ask)) {
			found.Error(mode.At, document.CodeBadValue, "write "+rule.Key+": {action: ask}", "ask is an action; the modes are log, deny and off")
			long.Members = slices.DeleteFunc(slices.Clone(long.Members), func(m document.Member) bool { return m.Key == "mode" })
		}
		spelled.Members[i].Value = long
	}
	top.Members[slices.IndexFunc(top.Members, func(m document.Member) bool { return m.Key == "rules" })].Value = &spelled
	return &top
}

// isStrayKey reports whether an entry among the rules, such as "reason: Ask IT", can only be part of a rule.
func isStrayKey(entry document.Member) bool {
	isMode := slices.Contains([]string{modeLog, modeDeny, modeOff}, strings.ToLower(entry.Value.Text))
	return entry.Value.Kind != document.Object && entry.Value.Kind != document.Null && !isMode && document.HoldsKey(reflect.TypeFor[ruleSpec](), entry.Key)
}

// overlay leaves out the rules, which [guardPolicy.entry] merges.
func (s *guardSpec) overlay(top guardSpec) {
	s.Mode, s.Banner, s.Contact = cmp.Or(top.Mode, s.Mode), cmp.Or(top.Banner, s.Banner), cmp.Or(top.Contact, s.Contact)
	s.Audit.Enabled, s.Audit.Prompts = cmp.Or(top.Audit.Enabled, s.Audit.Enabled), cmp.Or(top.Audit.Prompts, s.Audit.Prompts)
	s.Audit.Upload = cmp.Or(top.Audit.Upload, s.Audit.Upload)
	if top.Packs != nil {
		s.Packs = top.Packs
	}
}

func (g *guardPolicy) add(rule RuleInfo, mode document.Text) {
	switch {
	case mode.Value == modeOff:
		return
	case mode.Value != modeDeny:
		if rule.Action != event.Log {
			rule.InDenyMode = rule.Action
		}
		rule.Action = event.Log
	case rule.Action == event.Deny:
		g.deniesAt = cmp.Or(g.deniesAt, mode.At)
	}
	g.listing, g.rules = append(g.listing, rule), append(g.rules, rule.compiled()...)
}

func (g *guardPolicy) requireHooksChoice(settings map[string]any, found *finding.List) {
	if _, stated := settings[copilot.ManagedHooksOnly]; stated || g.deniesAt == (finding.Position{}) {
		return
	}
	found.Error(g.deniesAt, CodeHooksChoice,
		`in managed-settings.json, set "allowManagedHooksOnly": true to stop all users' and repositories' own hooks, or false to keep them and accept the gap`,
		"a rule denies, but allowManagedHooksOnly is not stated: a user's or repository's hook can rewrite a command after the guard has passed it")
}
