package installer

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
)

// These keep a report small, whatever is on the machine.
const (
	maxListed = 20 // changes of one kind, and sources
	maxFaults = 5
)

type change struct {
	attest.Drift
	tampered bool
}

// note records steps as changes: one for each path, and past the limit folded into the last of their kind.
func (p *pass) note(steps []step, repaired time.Time) {
	for _, s := range steps {
		if s.why == "" {
			continue
		}
		next := change{attest.Drift{Kind: s.kind, Path: s.path(p.layout), Change: s.why, Found: p.started, Repaired: repaired}, s.tampered}
		var alike []*change
		for i := range p.changes {
			if c := &p.changes[i]; c.Kind == s.kind && (c.tampered == s.tampered || c.Path == next.Path) {
				alike = append(alike, c)
			}
		}
		if at := slices.IndexFunc(alike, func(c *change) bool { return c.Path == next.Path }); at >= 0 {
			alike[at].Repaired = repaired
		} else if len(alike) >= maxListed {
			alike[len(alike)-1].Repeats++
		} else {
			p.changes = append(p.changes, next)
		}
	}
}

func (p *pass) result() Result {
	result := Result{Findings: attest.Findings{Paths: p.paths(), Items: p.items(), Foreign: p.foreign(), Conflicts: p.conflicts()}}
	for _, c := range p.changes {
		if result.Changes = append(result.Changes, c.Drift); c.tampered {
			result.Drift = append(result.Drift, c.Drift)
		}
	}
	return result
}

// items lists the parts that are ours and there.
func (p *pass) items() []attest.Item {
	var items []attest.Item
	found, keys := &p.found, p.found.registry
	if found.hooks.has(HooksName) {
		items = append(items, found.hooks.item(attest.Hooks, HooksName))
	}
	if len(keys.hooks.Values) > 0 {
		item := p.keyItem(attest.Hooks, ourHooksKey, keys.hooks, keys.hooksSum())
		item.Faults = bounded(append(item.Faults, p.keyItem(attest.Hooks, platform.HooksKey, keys.allHooks, "").Faults...))
		items = append(items, item)
	}
	if found.settings.has(settingsName) && found.ownsSettings() {
		items = append(items, found.settings.item(attest.Settings, settingsName))
	}
	if len(keys.settings.Values) > 0 && keys.ownsSettings() {
		items = append(items, p.keyItem(attest.Settings, platform.SettingsKey, keys.settings, keys.settingsSum()))
	}
	if len(p.files.found) > 0 && len(p.files.files) > 0 {
		items = append(items, p.files.item(p.layout))
	}
	if p.guard != nil && p.guard.found[platform.GuardName].Type != platform.Missing {
		item, program := p.guard.item(p.layout), p.guard.found[platform.GuardName]
		item.Path, item.SHA256, item.Owner, item.Mode, item.Version = p.paths().Guard, program.sum, program.Owner, program.Mode, p.program.Version
		items = append(items, item)
	}
	return items
}

func (f *folder) item(kind attest.Kind, name string) attest.Item {
	found := f.entries[name]
	return attest.Item{
		Kind: kind, Path: filepath.Join(f.path, name), SHA256: found.sum, Owner: found.Owner, Mode: found.Mode,
		Faults: bounded(append(texts(found.Faults), texts(f.flaws)...)),
	}
}

func (p *pass) keyItem(kind attest.Kind, name string, key platform.Key, sum bundle.Digest) attest.Item {
	item := attest.Item{Kind: kind, Path: p.layout.Registry.Name(name), Registry: true, SHA256: sum, Owner: key.Owner, Mode: key.Mode}
	for _, fault := range key.Faults {
		item.Faults = append(item.Faults, item.Path+" "+string(fault))
	}
	return item
}

// foreign lists other products' hooks.
func (p *pass) foreign() []attest.Source {
	var sources []attest.Source
	hooks := p.found.hooks
	for _, name := range slices.Sorted(maps.Keys(hooks.entries)) {
		if found := hooks.entries[name]; name != HooksName && hooks.has(name) {
			source := attest.Source{Path: filepath.Join(hooks.path, name), SHA256: found.sum}
			if len(found.Faults) > 0 {
				source.Note = string(found.Faults[0])
			}
			sources = append(sources, source)
		}
	}
	return boundedSources(append(sources, p.found.registry.neighbours...))
}

// conflicts lists what holds or outranks our settings. A bundle without settings has none.
func (p *pass) conflicts() []attest.Source {
	want, found := p.wanted(), &p.found
	if len(want.Settings) == 0 {
		return nil
	}
	const takeover = "; takeover: true in policy.yaml replaces "
	var sources []attest.Source
	if _, _, file, _ := want.places(p.found); len(file) > 0 && found.settings.has(settingsName) && !found.ownsSettings() {
		sources = append(sources, attest.Source{
			Path: p.layout.SettingsFile, SHA256: found.settings.entries[settingsName].sum,
			Note: "someone else's settings file is in the way" + takeover + "it, with a backup",
		})
	}
	if found.registry.heldByOthers() {
		source := attest.Source{
			Path: p.layout.Registry.Name(platform.SettingsKey), SHA256: found.registry.settingsSum(),
			Note: "someone else's settings in the registry outrank the settings file",
		}
		if want.SettingsInRegistry {
			source.Note += takeover + "them, with a backup"
		}
		sources = append(sources, source)
	}
	return boundedSources(append(sources, found.preferences...))
}

func texts[T any](values []T) []string {
	var all []string
	for _, value := range values {
		all = append(all, fmt.Sprint(value))
	}
	return all
}

func bounded(faults []string) []string {
	if len(faults) <= maxFaults {
		return faults
	}
	return append(faults[:maxFaults:maxFaults], fmt.Sprintf("and %d more", len(faults)-maxFaults))
}

func boundedSources(sources []attest.Source) []attest.Source {
	if len(sources) <= maxListed {
		return sources
	}
	next := attest.Source{Path: sources[maxListed].Path, Note: fmt.Sprintf("the first of %d more", len(sources)-maxListed)}
	return append(sources[:maxListed:maxListed], next)
}
