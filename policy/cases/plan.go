package cases

import (
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/internal/document"
)

// planned is a case with the hooks that it reaches on one system.
type planned struct {
	Case
	hookplan.Plan
}

type args = map[string]any

// everyday are the harmless calls that every hook must survive. Each has a different shape of arguments.
func everyday() []Case {
	const file = hookrun.WorkDirVar + "/notes.txt"
	return []Case{
		{Name: "echo hi", Command: "echo hi"},
		{Name: "view a file", Tool: "view", Args: args{"path": file}},
		{Name: "create a file", Tool: "create", Args: args{"path": file, "file_text": "hello\n"}},
		{Name: "apply_patch, whose arguments are a string", Tool: "apply_patch", Args: "*** Begin Patch\n*** Add File: notes.txt\n+hello\n*** End Patch\n"},
	}
}

// occasional are harmless calls for the hooks that no earlier call has reached, at each event
// where a failing hook stops the user's work.
func occasional() []Case {
	const file = hookrun.WorkDirVar + "/notes.txt"
	return []Case{
		{Name: "edit a file", Tool: "edit", Args: args{"path": file, "old_str": "hello", "new_str": "hi"}},
		{Name: "grep", Tool: "grep", Args: args{"pattern": "hello"}},
		{Name: "glob", Tool: "glob", Args: args{"pattern": "*.txt"}},
		{Name: "fetch a page", Tool: "web_fetch", Args: args{"url": "https://example.com/"}},
		{Name: "permission for echo hi", Event: copilot.PermissionRequest, Command: "echo hi"},
		{Name: "the result of echo hi", Event: copilot.PostToolUse, Command: "echo hi"},
		{Name: "the result of creating a file", Event: copilot.PostToolUse, Tool: "create", Args: args{"path": file, "file_text": "hello\n"}},
		{Name: "a prompt", Event: copilot.UserPromptSubmitted},
		{Name: "the end of a turn", Event: copilot.AgentStop},
	}
}

// mustPass reports whether only a broken hook denies the call. A list of allowed sites may well lack the one we fetch.
func (c Case) mustPass() bool { return c.harmless && c.Tool != "web_fetch" }

// plan lists what to run on one bundle. An exception may lift what a case expects, so its bundles get only harmless calls.
func (f file) plan(system bundle.OS, hooks copilot.Hooks, excepted bool) []planned {
	var all []planned
	reached := map[[2]string]bool{}
	always := everyday()
	for i, c := range append(always, occasional()...) {
		c.Name, c.harmless = "harmless: "+c.Name, true
		plan, before := f.withoutSkipped(hookplan.For(hooks, c.call(system))), len(reached)
		for _, hook := range plan.Hooks {
			reached[[2]string{hook.Event, hook.Name}] = true
		}
		if len(reached) > before || i < len(always) && len(plan.Hooks)+len(plan.HTTP) > 0 {
			all = append(all, planned{c, plan})
		}
	}
	for _, c := range f.Cases {
		if !excepted && c.appliesTo(system) && c.isFor(compilers.Copilot) {
			all = append(all, planned{c, hookplan.For(hooks, c.call(system))}.inUsualFolders(system))
		}
	}
	return all
}

func (f file) skipped(hook string) bool {
	return slices.ContainsFunc(f.Skip, func(item document.Text) bool { return skips(item, hook) })
}

func (f file) withoutSkipped(plan hookplan.Plan) hookplan.Plan {
	return hookplan.Plan{
		Hooks: slices.DeleteFunc(slices.Clone(plan.Hooks), func(hook bundle.SmokeHook) bool { return f.skipped(hook.Name) }),
		HTTP:  slices.DeleteFunc(slices.Clone(plan.HTTP), f.skipped),
	}
}

// Smoke returns what a device runs before it activates hooks: the harmless calls, and the cases marked
// for devices. Excepted says that the bundle is under an exception.
func (s *Suite) Smoke(group string, system bundle.OS, hooks copilot.Hooks, excepted bool) []bundle.SmokeTest {
	var tests []bundle.SmokeTest
	f, guardRan := s.onDevice(group), false
	for _, p := range f.plan(system, hooks, excepted) {
		test := bundle.SmokeTest{Name: p.title(), Harmless: p.mustPass(), Hooks: f.withoutSkipped(p.Plan).Hooks}
		if len(test.Hooks) == len(p.Hooks) && len(p.HTTP) == 0 { // otherwise the verdict may be that of a hook left out
			test.Want = string(p.Expect)
		}
		// One run shows that the guard works on a device. Only others' hooks can trip over the shape of a call.
		repeats := p.harmless && guardRan && !slices.ContainsFunc(test.Hooks, isNotGuard)
		if len(test.Hooks) > 0 && !repeats {
			tests, guardRan = append(tests, test), guardRan || !isNotGuard(test.Hooks[0])
		}
	}
	return tests
}

func isNotGuard(hook bundle.SmokeHook) bool { return hook.Argv[0] != bundle.GuardVar }
