package diff

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/policy/declarative"
)

// otherDocuments returns a target's documents for the clients besides Copilot.
func otherDocuments(target bundle.Target) bundle.Documents {
	documents := maps.Clone(target.Documents)
	maps.DeleteFunc(documents, func(slot client.Slot, _ string) bool { return slot.Client() == compilers.Copilot })
	return documents
}

// addClients adds the guard's hooks and the settings of the clients besides Copilot, each named CLIENT:NAME.
func (p *parts) addClients(target bundle.Target) {
	documents := otherDocuments(target)
	for _, slot := range slices.Sorted(maps.Keys(documents)) {
		spec, _ := client.Lookup(slot)
		if spec.CopiesRules {
			continue // see addStrayCopies
		}
		unmarshal, prefix := toml.Unmarshal, slot.Client()+":"
		if spec.Syntax == client.JSON {
			unmarshal = json.Unmarshal
		}
		var settings map[string]any
		_ = unmarshal([]byte(documents[slot]), &settings) // what we cannot read shows as another change
		hooks, _ := settings["hooks"].(map[string]any)
		for _, event := range slices.Sorted(maps.Keys(hooks)) {
			items, _ := hooks[event].([]any)
			var ours []string
			for len(items) > 0 && describeItem(items[0]) != "" {
				ours, items = append(ours, describeItem(items[0])), items[1:]
			}
			if hooks[event] = items; len(items) == 0 {
				delete(hooks, event)
			}
			if len(ours) > 0 {
				p.add(Hook, HookName(event, prefix+"guard"), strings.Join(ours, "; "))
			}
		}
		if len(hooks) == 0 {
			delete(settings, "hooks")
		}
		p.addSettings(prefix, settings)
	}
}

// describeItem puts one of our own items in an event's list into words. For any other it returns "".
func describeItem(item any) string {
	entry, _ := item.(map[string]any)
	if group, _ := entry["hooks"].([]any); len(group) == 1 {
		return describeItem(group[0])
	}
	command, _ := entry["command"].(string)
	return declarative.DescribeCommand(command)
}

// isFor reports whether a part reaches a client. Guard rules, files and options reach all.
func (k key) isFor(name string) bool {
	owner, _, _ := strings.Cut(k.name, ":")
	if compilers.For(owner) == nil {
		owner = compilers.Copilot
	}
	return owner == name || !slices.Contains([]Kind{Hook, HookOrder, Setting, SmokeTest}, k.kind)
}

// Only drops what is for other clients.
func (v *View) Only(name string) {
	v.Parts = slices.DeleteFunc(v.Parts, func(p Part) bool { return !key{p.Kind, p.Name}.isFor(name) })
	maps.DeleteFunc(v.Documents, func(slot client.Slot, _ string) bool { return slot.Client() != name })
	if name != compilers.Copilot {
		v.Hooks, v.Settings = nil, nil
	}
}

// Only drops the changes that are for other clients.
func (r *Result) Only(name string) {
	for i := range r.Sections {
		r.Sections[i].Changes = slices.DeleteFunc(r.Sections[i].Changes, func(c Change) bool { return !key{c.Kind, c.Name}.isFor(name) })
	}
	r.Sections = slices.DeleteFunc(r.Sections, func(s Section) bool { return len(s.Changes) == 0 })
}
