package policy

import (
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/plainjson"
)

// Lockouts names the settings that after adds or changes and that can keep users from working, though every
// smoke test passes. Before may be nil.
func Lockouts(before, after *bundle.Index) (changed []string) {
	for _, system := range bundle.Systems() {
		var old map[string]string
		if before != nil {
			old = lockouts(before.Targets[system].Documents)
		}
		for name, value := range lockouts(after.Targets[system].Documents) {
			if old[name] != value {
				changed = append(changed, name)
			}
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

// lockouts returns the values of such settings. Those of clients besides Copilot are named CLIENT:NAME.
func lockouts(documents bundle.Documents) map[string]string {
	risky := copilot.Lockouts(documents[client.CopilotSettings])
	for _, c := range compilers.All {
		info, read := c.Info(), document.ReadJSON
		if spec, _ := client.Lookup(info.Slot); spec.Syntax == client.TOML {
			read = document.ReadTOML
		}
		settings := read(info.SettingsFile, []byte(documents[info.Slot]), new(finding.List))
		for _, name := range info.Lockouts {
			if value := settings.Get(strings.Split(name, ".")...); value != nil {
				risky[info.Name+":"+name] = plainjson.Line(value.Value())
			}
		}
	}
	return risky
}
