package policy

import (
	"slices"
	"strings"

	"example.com/policyd/client/compile"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
)

type liftKind string

const (
	liftRule    liftKind = "rule"
	liftHook    liftKind = "hook"
	liftSetting liftKind = "setting"
)

type lift struct {
	kind liftKind
	document.Text
}

type lifts []lift

func (l lifts) of(kind liftKind) (names []string) {
	for _, one := range l {
		if one.kind == kind {
			names = append(names, one.Value)
		}
	}
	return names
}

// names spells the lifts as reports show them, sorted: "rule:sudo".
func (l lifts) names() (names []string) {
	for _, one := range l {
		names = append(names, string(one.kind)+":"+one.Value)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// liftable lists, sorted, the names that an exception may lift in the group.
func (g *group) liftable() map[liftKind][]string {
	names := map[liftKind][]string{liftRule: g.declarative.Rules(), liftSetting: settingNames(g.merged, "")}
	for _, c := range g.clients {
		names[liftSetting] = append(names[liftSetting], settingNames(c.merged, c.prefix())...)
	}
	for _, h := range g.hooks {
		names[liftHook] = append(names[liftHook], h.names()...)
	}
	for kind, list := range names {
		names[kind] = sortedSet(list)
	}
	return names
}

// checkLifted checks that the clients accept the settings that remain.
func (g *group) checkLifted(all lifts) {
	if i := slices.IndexFunc(all, func(l lift) bool { return l.kind == liftSetting }); i >= 0 {
		var found finding.List
		copilot.CheckSettings(liftSettings(g.merged, "", all.of(liftSetting)), &found)
		for _, c := range g.clients {
			compile.Check(c.Client, liftSettings(c.merged, c.prefix(), all.of(liftSetting)), &found)
		}
		for _, f := range found {
			if f.Severity == finding.Error {
				g.found.Error(all[i].At, CodeBadException, "lift the whole block", "with this lifted, the client would reject the settings: %s", f.Message)
			}
		}
	}
}

// liftSettings removes each named setting: a dotted name, or NAME=RULE for one permission rule.
// Each name starts with client, which is empty for Copilot.
func liftSettings(root *document.Node, client string, names []string) *document.Node {
	if len(names) == 0 {
		return root
	}
	var lift func(node *document.Node, prefix string) *document.Node
	lift = func(node *document.Node, prefix string) *document.Node {
		rest := &document.Node{Kind: node.Kind, At: node.At, Text: node.Text}
		for _, item := range node.Items {
			if !slices.Contains(names, strings.TrimSuffix(prefix, ".")+"="+item.Text) {
				rest.Items = append(rest.Items, item)
			}
		}
		for _, member := range node.Members {
			switch name := prefix + member.Key; {
			case !slices.Contains(names, name):
				member.Value = lift(member.Value, name+".")
			case name == copilot.ManagedHooksOnly: // a guard that denies needs it stated
				member.Value = &document.Node{Kind: document.Bool, At: member.Value.At, Text: "false"}
			default:
				continue
			}
			rest.Members = append(rest.Members, member)
		}
		return rest
	}
	return lift(root, client)
}

// settingNames lists what [liftSettings] can remove.
func settingNames(root *document.Node, client string) (names []string) {
	eachSetting(root, nil, func(path []string, value *document.Node) {
		name := strings.Join(path, ".")
		names = append(names, client+name)
		if name == "permissions.deny" || name == "permissions.ask" {
			for _, rule := range value.Items {
				names = append(names, client+name+"="+rule.Text)
			}
		}
	})
	return names
}
