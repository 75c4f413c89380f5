package cases

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot/toolname"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/internal/finding"
)

// trial is one run of a case.
type trial struct {
	planned
	on     subject
	guard  *sharedGuard
	result *Result
}

func newTrial(p planned, on subject) *trial {
	return &trial{planned: p, on: on, guard: &sharedGuard{files: on.files, alike: map[*fileSet]bool{}}, result: p.newResult()}
}

// startsProcess reports whether the call reaches a hook besides the guard.
func (p planned) startsProcess() bool {
	return slices.ContainsFunc(p.Hooks, func(hook bundle.SmokeHook) bool { return !hookrun.IsGuard(hook) })
}

// prepare writes the files that the call's hooks need on a subject.
func (p planned) prepare(on *subject) error {
	if !p.startsProcess() {
		return nil
	}
	return on.files.forHooks.place()
}

func (t *trial) run(ctx context.Context, w *workspace) error {
	writes, newRunner := t.startsProcess() || t.Setting() != "", w.guardRunner
	if writes {
		newRunner = w.runner
	}
	runner, err := newRunner(t.on)
	if err != nil {
		return err
	}
	if runner.Guard = t.guard.main; writes {
		defer func() { _ = os.RemoveAll(runner.Root) }()
	}
	env, err := t.writeSetting(runner)
	if err != nil {
		return err
	}
	r := t.result
	for _, name := range t.HTTP {
		r.NotRun = append(r.NotRun, name+" calls a server")
	}
	// A hook that fails for want of something on this machine is left out, and the others decide again.
	hooks := withGuardEnv(t.Hooks, env)
	for {
		r.Decision = runner.Decide(ctx, hooks)
		i, lack := t.firstUnrunnable(runner, hooks, r.Decision)
		if lack == "" {
			break
		}
		r.NotRun = append(r.NotRun, hooks[i].Name+" needs "+lack)
		hooks = slices.Delete(hooks, i, i+1)
	}
	t.judge()
	if err := r.CheckHarmless(hooks); err != nil && t.mustPass() && r.Status == Passed {
		hook, _, _ := strings.Cut(r.By, "#")
		r.Status, r.Warnings = Failed, nil
		r.Problem = fmt.Sprintf(`%v; devices would refuse the policy. If the hook needs a program that only devices have, name it under requires in policy.yaml; `+
			`only if it means to deny this call, put "skip: [%s]" in tests/skip.yaml`, err, hook)
	}
	return ctx.Err()
}

func (t *trial) firstUnrunnable(runner *hookrun.Runner, hooks []bundle.SmokeHook, d hookrun.Decision) (int, string) {
	for i, outcome := range d.Hooks {
		if lack := t.lack(runner, hooks[i], outcome); lack != "" {
			return i, lack
		}
	}
	return 0, ""
}

// lack names what a hook missed that a device will have.
func (t *trial) lack(runner *hookrun.Runner, hook bundle.SmokeHook, outcome hookrun.Outcome) string {
	if hookrun.IsGuard(hook) {
		return ""
	}
	missing := func(program string) bool {
		_, err := runner.LookPath(program)
		return err != nil
	}
	complaint := outcome.Failure + " " + outcome.Stderr
	for _, program := range t.on.bundle.Targets[t.on.system].Requires {
		name := path.Base(strings.ReplaceAll(program, `\`, "/"))
		if strings.Contains(complaint, name) && missing(program) {
			return program + ", which this machine lacks"
		}
	}
	switch {
	case outcome.Failure == "":
		return ""
	case strings.Contains(strings.Join(hook.Argv, " "), bundle.GuardVar) && missing(bundle.GuardVar):
		return "policy-guard beside policyctl"
	case hook.Argv[0] == "pwsh" && missing("pwsh") && host != bundle.Windows:
		return "pwsh, which this machine lacks"
	case t.on.system != host && (missing(hook.Argv[0]) || saysNotFound(complaint)):
		return fmt.Sprintf("a %s machine", t.on.system)
	}
	return ""
}

// saysNotFound recognises a shell, or PowerShell, that lacks a program or a drive.
func saysNotFound(complaint string) bool {
	signs := []string{"exit status 127", "exec format error", "is not recognized as", "Cannot find drive", "is not supported on this platform"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(complaint, sign) })
}

func (t *trial) judge() {
	r := t.result
	r.Rules = guardMatches(r.Decision)
	err := t.check(r.Decision)
	// Hooks that did not run could still stop a call that the others let through.
	open := len(r.NotRun) > 0 && r.Verdict == hookrun.Allow && r.Check(hookrun.None) == nil
	switch {
	case open:
		r.Status = NotRun
	case err != nil:
		r.Status, r.Problem = Failed, err.Error()
	default:
		r.Status = Passed
	}
	if t.harmless && err == nil && r.Verdict != hookrun.Allow {
		r.Warnings = append(r.Warnings, "users will get "+r.String())
	}
	if meant := finding.Misspells(t.Tool, toolname.All()); t.Tool != "" && meant != "" && meant != t.Tool {
		r.Warnings = append(r.Warnings, fmt.Sprintf("Copilot has no tool %q; did you mean %q?", t.Tool, meant))
	}
	for _, outcome := range r.Hooks {
		if outcome.Ignored != "" {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Copilot ignores the decision of %s: %s", outcome.Hook, outcome.Ignored))
		}
	}
}
