package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/policy/declarative"
)

// Kind is a kind of thing that a policy holds.
type Kind string

// The kinds, in the order they are listed.
const (
	Group      Kind = "group"
	Assignment Kind = "assignment"
	Exception  Kind = "exception"
	GuardRule  Kind = "guard rule"
	Note       Kind = "note"
	Hook       Kind = "hook"
	HookOrder  Kind = "hook order"
	Setting    Kind = "setting"
	Option     Kind = "option"
	SmokeTest  Kind = "smoke test"
	File       Kind = "file"
)

func (k Kind) rank() int {
	return slices.Index([]Kind{Group, Assignment, Exception, GuardRule, Note, Hook, HookOrder, Setting, Option, SmokeTest, File}, k)
}

// key names a part of a policy.
type key struct {
	kind Kind
	name string
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.kind.rank(), other.kind.rank()), cmp.Compare(k.name, other.name))
}

// parts is a policy taken apart, with each value as text.
type parts struct {
	values map[key]string
	keys   []key // in the order they were added
}

func (p *parts) add(kind Kind, name, value string) {
	if p.values == nil {
		p.values = map[key]string{}
	}
	p.values[key{kind, name}], p.keys = value, append(p.keys, key{kind, name})
}

// targetParts is all of a bundle for one system but its files. A nil bundle has none.
func targetParts(b *bundle.Bundle, system bundle.OS) (p parts) {
	if b == nil {
		return p
	}
	p.addRules(b)
	p.addHooks(b.Targets[system])
	p.addCopilotSettings(b.Targets[system])
	p.addClients(b.Targets[system])
	p.addOptions(b, system)
	return p
}

func (p *parts) addRules(b *bundle.Bundle) {
	if compiled, ok := b.Content(declarative.RulesPath); ok {
		rules.Describe(compiled, declarative.StandardRules(), func(name, description string) { p.add(GuardRule, name, description) })
	}
}

func (p *parts) addHooks(target bundle.Target) {
	hooks, _ := copilot.ParseHooks(target.Documents[client.CopilotHooks]) // what we cannot read shows as another change
	for _, event := range slices.Sorted(maps.Keys(hooks)) {
		for i, name := range hookplan.Names(hooks[event]) {
			p.add(Hook, HookName(string(event), name), describeEntry(hooks[event][i]))
		}
	}
}

func (p *parts) addCopilotSettings(target bundle.Target) {
	var settings map[string]any
	_ = json.Unmarshal([]byte(target.Documents[client.CopilotSettings]), &settings)
	p.addSettings("", settings)
}

func (p *parts) addOptions(b *bundle.Bundle, system bundle.OS) {
	target := b.Targets[system]
	if len(target.Requires) > 0 {
		p.add(Option, "requires", strings.Join(target.Requires, ", "))
	}
	if len(target.Path) > 0 {
		p.add(Option, "path", strings.Join(target.Path, ", "))
	}
	if b.Contact != "" {
		p.add(Option, "contact", b.Contact)
	}
	if b.Upload != "" {
		p.add(Option, "audit.upload", b.Upload)
	}
	for _, retired := range b.Retire {
		p.add(Option, "retire "+retired.File+" "+retired.SHA256.Short(), string(retired.SHA256))
	}
	if b.Takeover {
		p.add(Option, "takeover", "true")
	}
	for _, test := range target.Smoke {
		if test.Want != "" {
			p.add(SmokeTest, test.Name, test.Want)
		}
	}
}

// HookName names a hook among the parts of a policy.
func HookName(event, name string) string { return name + " (" + event + ")" }

// describeEntry gives each field a line, so that a patch shows which one changed.
func describeEntry(entry copilot.Entry) string {
	if words := declarative.DescribeEntry(entry); words != "" {
		return words
	}
	var fields map[string]any
	_ = json.Unmarshal([]byte(plainjson.Line(entry)), &fields)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text, isText := fields[name].(string)
		if !isText || strings.Contains(text, "\n") {
			text = plainjson.Line(fields[name])
		}
		if name != "name" && name != "type" {
			lines = append(lines, name+": "+text)
		}
	}
	return strings.Join(lines, "\n")
}

func (p *parts) addSettings(prefix string, settings map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		path := prefix + name
		if strings.Contains(name, ".") { // so that it is not taken for two names
			path = prefix + plainjson.Line(name)
		}
		if object, _ := settings[name].(map[string]any); len(object) > 0 {
			p.addSettings(path+".", object)
			continue
		}
		lines := []string{plainjson.Line(settings[name])}
		if list, _ := settings[name].([]any); len(list) > 0 {
			lines = nil
			for _, item := range list {
				lines = append(lines, "* "+plainjson.Line(item))
			}
		}
		p.add(Setting, path, strings.Join(lines, "\n"))
	}
}

// fileParts describes each file by its size and digest.
func fileParts(b *bundle.Bundle) (p parts) {
	if b == nil {
		return p
	}
	for _, f := range b.Files {
		mode := ""
		if f.Executable {
			mode = ", executable"
		}
		p.add(File, f.Path, fmt.Sprintf("%d bytes%s, sha256 %s", f.Size, mode, f.SHA256.Short()))
	}
	return p
}

// fleetParts is who gets what: groups, assignments and exceptions.
func fleetParts(side Side) (p parts) {
	if side.Policy == nil {
		return p
	}
	for name := range side.Policy.Groups {
		if name != bundle.DefaultGroup {
			p.add(Group, name, "")
		}
	}
	for device, group := range side.Policy.Assignments {
		p.add(Assignment, string(device), group)
	}
	add := func(name string, e bundle.Exception, who []string) {
		lines := []string{"lifts: " + strings.Join(e.Lifts, ", "), "reason: " + e.Reason, "until: " + e.Until.UTC().Format("2006-01-02 15:04:05 UTC")}
		p.add(Exception, name, strings.Join(append(lines, who...), "\n"))
	}
	covered := side.Policy.Covered()
	for _, e := range side.Policy.Exceptions {
		add(e.Name, e, covered[e.Name])
	}
	for _, d := range side.Directives.Where(bundle.Directive.IsException) {
		var who []string
		for i, names := range [][]string{d.Grant.Users, display.Strings(d.Grant.Devices), d.Grant.Groups} {
			for _, name := range names {
				who = append(who, []string{"user: ", "device: ", "group: "}[i]+name)
			}
		}
		add(d.Name+" (rules)", d.AsException(), who)
	}
	return p
}
