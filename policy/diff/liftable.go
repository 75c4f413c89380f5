package diff

import (
	"encoding/json"
	"strings"

	"example.com/policyd/bundle"
)

// Liftable returns all that an exception could lift in a bundle, on any system, spelled as in [bundle.Exception].
func Liftable(b *bundle.Bundle) map[string]bool {
	lifts := map[string]bool{}
	// A lift may also name the file that holds a hook, or an object that holds a setting.
	addWithParents := func(name string, separator rune) {
		lifts[name] = true
		for i, r := range name {
			if r == separator {
				lifts[name[:i]] = true
			}
		}
	}
	for _, system := range bundle.Systems() {
		for part, value := range targetParts(b, system).values {
			if part.kind == GuardRule {
				lifts["rule:"+part.name] = true
			}
			if part.kind == Hook {
				name, _, _ := strings.Cut(part.name[:strings.LastIndex(part.name, " (")], "#")
				addWithParents("hook:"+name, '/')
			}
			if part.kind == Setting {
				addWithParents("setting:"+part.name, '.')
				for _, item := range textItems(value) {
					lifts["setting:"+part.name+"="+item] = true
				}
			}
		}
	}
	return lifts
}

// textItems returns the strings in a list that [parts.addSettings] has described.
func textItems(value string) (items []string) {
	for line := range strings.Lines(value) {
		var item string
		if encoded, listed := strings.CutPrefix(line, "* "); listed && json.Unmarshal([]byte(encoded), &item) == nil {
			items = append(items, item)
		}
	}
	return items
}
