package policy

import (
	"cmp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
)

// Gap is a hook that guards calls on some systems and not on another, though the policy does not say so.
// A push is refused if the fleet has such devices, and one that joins later is not compliant.
type Gap struct {
	Group  string
	System bundle.OS
	Hook   string
}

// findGaps looks at one file's hooks, since a file may have an entry for each system.
func (g *group) findGaps(hooks []hook) (gaps []Gap) {
	for _, event := range []copilot.Event{copilot.PreToolUse, copilot.PermissionRequest} {
		guards := slices.DeleteFunc(slices.Clone(hooks), func(h hook) bool { return h.Event.Camel() != event || h.forms == nil })
		count := map[bundle.OS]int{}
		for _, h := range guards {
			for _, system := range bundle.Systems() {
				if h.guardsOn(system) {
					count[system]++
				}
			}
		}
		most := max(count[bundle.Linux], count[bundle.MacOS], count[bundle.Windows])
		for _, h := range guards {
			lacking := slices.DeleteFunc(bundle.Systems(), func(system bundle.OS) bool {
				return h.guardsOn(system) || count[system] == most && most > 0 || g.config.acceptsGap(system, h)
			})
			for _, system := range lacking {
				gaps = append(gaps, Gap{System: system, Hook: h.Name})
			}
			g.reportGaps(h, lacking)
		}
	}
	return gaps
}

// guardsOn reports whether the hook has a form for a system and, if it is for shell commands, sees that system's.
func (h hook) guardsOn(system bundle.OS) bool {
	matcher, _ := copilot.CompileMatcher(h.Event, h.Matcher) // checked when it was read
	forShell := matcher.Matches("bash") || matcher.Matches("powershell")
	return h.forms[system].Type != "" && (!forShell || matcher.Matches(copilot.ShellTool(system)))
}

func (g *group) reportGaps(h hook, systems []bundle.OS) {
	var formless, unmatched []bundle.OS
	for _, system := range systems {
		if h.forms[system].Type == "" {
			formless = append(formless, system)
		} else {
			unmatched = append(unmatched, system)
		}
	}
	if formless != nil {
		g.found.Warn(h.Node.At, CodeMissingSystem, `give it both "bash" and "powershell", or use guard.yaml; `+Gap{System: formless[0], Hook: h.Name}.HowToAccept(),
			"this guard has no form for %s, so calls there are not checked", titles(formless))
	}
	if unmatched != nil {
		tool := copilot.ShellTool(unmatched[0])
		g.found.Warn(cmp.Or(h.Node.Get("matcher"), h.Node).At, copilot.CodeMatcherGap, "add |"+tool, "on %s the shell tool is %s, so commands there do not reach this hook", titles(unmatched), tool)
	}
}

// unguarded lists the group's hooks that leave out a system, less those that an exception lifts.
func (g *group) unguarded(system bundle.OS, lifted []string) (names []string) {
	isLifted := func(name string) bool {
		return slices.ContainsFunc(g.hooks, func(h hook) bool {
			return h.Name == name && slices.ContainsFunc(h.names(), func(n string) bool { return slices.Contains(lifted, n) })
		})
	}
	for _, gap := range g.gaps {
		if gap.System == system && !isLifted(gap.Hook) {
			names = append(names, gap.Hook)
		}
	}
	return sortedSet(names)
}

// HowToAccept words the way to say that a gap is meant.
func (gap Gap) HowToAccept() string {
	return `if this is meant, add "` + strings.ToLower(gap.System.Title()) + ": {unguarded: [" + gap.Hook + `]}" to policy.yaml`
}

func (c *config) acceptsGap(system bundle.OS, h hook) bool {
	return slices.ContainsFunc(c.systems()[system].Unguarded, func(name document.Text) bool { return slices.Contains(h.names(), name.Value) })
}

// checkUnguarded catches a name under unguarded that belongs to no hook of any group.
func (c *config) checkUnguarded(groups map[string]*group, found *finding.List) {
	known := map[string]bool{}
	for _, g := range groups {
		for _, h := range g.hooks {
			for _, name := range h.names() {
				known[name] = true
			}
		}
	}
	for _, system := range c.systems() {
		for _, name := range system.Unguarded {
			if !known[name.Value] {
				found.Error(name.At, document.CodeBadValue, finding.Suggest(name.Value, sortedKeys(known)), "there is no hook %q", name.Value)
			}
		}
	}
}

func titles(systems []bundle.OS) string {
	var names []string
	for _, system := range systems {
		names = append(names, system.Title())
	}
	return strings.Join(names, " and ")
}
