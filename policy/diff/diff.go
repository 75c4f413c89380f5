// Package diff says how two compiled policies differ, and what one gives a device.
//
// [Policies] compares them per group and system, and lists a change once however
// many share it. [Show] describes one. Both read bundles alone, never a policy folder.
package diff

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	udiff "github.com/aymanbagabas/go-udiff"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/plainjson"
)

// maxPatched is the size past which a changed file gets no patch.
const maxPatched = 256 << 10

// maxNamedGroups is the number past which a title names the groups that are left out, if they are fewer.
const maxNamedGroups = 5

// Side is one compiled policy, with its bundles. The zero value is no policy.
type Side struct {
	Policy     *bundle.Policy
	Bundles    map[bundle.Digest]*bundle.Bundle
	Directives bundle.Directives // of which only the exceptions belong to a policy folder
}

// plain returns the bundle of [bundle.Policy.Plain], or nil for no policy.
func (s Side) plain(group string) *bundle.Bundle {
	if s.Policy == nil {
		return nil
	}
	return s.Bundles[s.Policy.Plain(group)]
}

// Action says what became of a part.
type Action string

// The actions.
const (
	Added   Action = "added"
	Removed Action = "removed"
	Changed Action = "changed"
)

// Change is one difference.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	Patch  string `json:"patch,omitempty"` // unified, for a text file or a value of several lines
}

func (c Change) compare(other Change) int {
	return key{c.Kind, c.Name}.compare(key{other.Kind, other.Name})
}

// Section holds the changes that some groups get on some systems.
type Section struct {
	Title   string      `json:"title"` // the groups and systems, in words
	Groups  []string    `json:"groups,omitempty"`
	Systems []bundle.OS `json:"os,omitempty"`
	Changes []Change    `json:"changes"`
}

// Result is the difference between two policies. A first section with no groups is about who gets what.
type Result struct {
	Sections []Section `json:"sections"`
}

// Empty reports whether every device would get just what it has.
func (r *Result) Empty() bool { return len(r.Sections) == 0 }

// Policies compares two policies.
func Policies(before, after Side) *Result {
	r := &Result{Sections: []Section{}}
	if fleet := compare(fleetParts(before), fleetParts(after)); len(fleet) > 0 {
		r.Sections = append(r.Sections, Section{Title: "Groups, assignments and exceptions", Changes: fleet})
	}
	groups := slices.Sorted(maps.Keys(cmp.Or(after.Policy, before.Policy, new(bundle.Policy)).Groups))
	c := comparison{blocks: map[[2]any]*block{}, rules: map[rulesPiece]*compiledRules{}}
	for i, group := range groups {
		for system, blocks := range c.bundles(before.plain(group), after.plain(group)) {
			for _, b := range blocks {
				if b.reach == nil {
					b.reach = make(reach, len(groups))
					c.reached = append(c.reached, b)
				}
				b.reach[i] |= 1 << system
			}
		}
	}
	r.Sections = append(r.Sections, sections(c.reached, groups)...)
	if r.Empty() && before.Policy != nil && after.Policy != nil && plainjson.Line(before.Policy.Groups) != plainjson.Line(after.Policy.Groups) {
		r.Sections = []Section{{Title: "Exceptions", Changes: []Change{{Action: Changed, Kind: Exception, Name: "what devices run while one applies"}}}}
	}
	return r
}

func isText(data []byte) bool {
	return len(data) <= maxPatched && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

func compare(before, after parts) (changes []Change) {
	for k, old := range before.values {
		if _, kept := after.values[k]; !kept {
			changes = append(changes, Change{Action: Removed, Kind: k.kind, Name: k.name, Before: old})
		}
	}
	for k, value := range after.values {
		change := Change{Action: Changed, Kind: k.kind, Name: k.name, Before: before.values[k], After: value}
		if _, had := before.values[k]; !had {
			change.Action = Added
		} else if change.Before == value {
			continue
		} else if strings.Contains(change.Before+value, "\n") {
			change.Patch = patch(change.Before+"\n", value+"\n")
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, Change.compare)
	return changes
}

// compareOrder notices hooks that both sides have and run in another order.
func compareOrder(before, after parts) []Change {
	shared := func(of, other parts) (names string) {
		for _, k := range of.keys {
			if _, both := other.values[k]; both && k.kind == Hook {
				names += k.name + "\n"
			}
		}
		return names
	}
	old, current := shared(before, after), shared(after, before)
	if old == current {
		return nil
	}
	return []Change{{Action: Changed, Kind: HookOrder, Patch: patch(old, current)}}
}

func patch(before, after string) string {
	_, hunks, _ := strings.Cut(udiff.Unified("a", "b", before, after), "+++ b\n")
	return hunks
}

// sections gathers the changes that reach the same groups and systems, the widest first.
func sections(blocks []*block, groups []string) []Section {
	reaches := map[Change]reach{}
	for _, b := range blocks {
		for _, change := range b.changes {
			if reaches[change] == nil {
				reaches[change] = make(reach, len(groups))
			}
			reaches[change].add(b.reach)
		}
	}
	alike := map[string][]Change{}
	for change, r := range reaches {
		alike[string(r)] = append(alike[string(r)], change)
	}
	byScope := map[string]*Section{}
	for r, changes := range alike {
		for _, scope := range reach(r).scopes(groups) {
			scope.Title = title(scope, groups)
			if byScope[scope.Title] == nil {
				byScope[scope.Title] = &scope
			}
			byScope[scope.Title].Changes = append(byScope[scope.Title].Changes, changes...)
		}
	}
	var all []Section
	for _, section := range byScope {
		slices.SortFunc(section.Changes, Change.compare)
		all = append(all, *section)
	}
	slices.SortFunc(all, func(a, b Section) int {
		return cmp.Or(len(b.Groups)-len(a.Groups), slices.Compare(a.Groups, b.Groups), len(b.Systems)-len(a.Systems), cmp.Compare(a.Title, b.Title))
	})
	return all
}

func title(s Section, groups []string) string {
	who := "Groups " + strings.Join(s.Groups, ", ")
	switch others := len(groups) - len(s.Groups); {
	case others == 0:
		who = "All devices"
	case len(s.Groups) == 1:
		who = "Group " + s.Groups[0]
	case len(s.Groups) > maxNamedGroups && others < len(s.Groups):
		who = "All groups except " + strings.Join(slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return slices.Contains(s.Groups, group) }), ", ")
	}
	if len(s.Systems) == len(bundle.Systems()) {
		return who
	}
	return who + " on " + strings.Join(display.Strings(s.Systems), " and ")
}
