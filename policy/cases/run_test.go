//go:build unix

package cases

import (
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/finding"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func targetOf(hooks copilot.Hooks) bundle.Target {
	for _, entries := range hooks {
		for i := range entries {
			if entries[i].Type == "" {
				entries[i].Type = copilot.Command
			}
		}
	}
	return bundle.Target{Documents: bundle.Documents{client.CopilotHooks: hooks.Encode()}}
}

func posix(hooks copilot.Hooks) map[bundle.OS]bundle.Target {
	return map[bundle.OS]bundle.Target{bundle.Linux: targetOf(hooks), bundle.MacOS: targetOf(hooks)}
}

func build(t *testing.T, targets map[bundle.OS]bundle.Target, files ...bundle.Source) *bundle.Bundle {
	t.Helper()
	index := bundle.Index{Targets: map[bundle.OS]bundle.Target{}}
	for _, system := range bundle.Systems() {
		index.Targets[system] = targets[system]
	}
	b, err := bundle.Build(index, files)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	rig.WriteFiles(t, dir, files)
	return dir
}

// runOn gives the first bundle to the default group, and a second to the group "ops".
func runOn(t *testing.T, files map[string]string, opts Options, of ...*bundle.Bundle) *Results {
	t.Helper()
	p, bundles := &bundle.Policy{Groups: map[string]bundle.Group{}}, map[bundle.Digest]*bundle.Bundle{}
	for i, b := range of {
		bundles[b.Digest] = b
		p.Groups[[]string{bundle.DefaultGroup, "ops"}[i]] = bundle.Group{Timeline: bundle.Timeline{{Bundle: b.Digest}}}
	}
	results, err := Run(t.Context(), folderOf(t, files), p, bundles, opts)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func text(results *Results) string {
	var out strings.Builder
	results.WriteText(&out)
	return out.String()
}

func expectText(t *testing.T, results *Results, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text(results), part) {
			t.Errorf("no %q in:\n%s", part, text(results))
		}
	}
}

func named(name, script string) copilot.Hooks {
	return copilot.Hooks{copilot.PreToolUse: {{Name: name, Bash: script}}}
}

const denySudo = "if grep -q sudo; then " + sayDeny + "; fi"

func TestHarmlessCallsFindBrokenHooks(t *testing.T) {
	for name, c := range map[string]struct {
		hooks copilot.Hooks
		want  string
	}{
		"no match is exit 1": {named("a", "grep -q sudo && "+sayDeny), "a failed (exit status 1), so Copilot would block the call"},
		"syntax error":       {named("a", "if then"), "a exited with code 2 and printed no decision"},
		"missing program":    {named("a", "no-such-program"), "no-such-program: command not found"},
		"only some tools":    {named("a", `grep -q '"toolArgs":{'`), "FAIL     harmless: apply_patch"},
		"behind a matcher":   {copilot.Hooks{"PreToolUse": {{Matcher: "WebFetch", Bash: "false"}}}, "FAIL     harmless: fetch a page"},
		"after the call":     {copilot.Hooks{copilot.PostToolUse: {bash("false")}}, "so Copilot would block the tool's result"},
		"on a prompt":        {copilot.Hooks{"UserPromptSubmit": {bash("false")}}, "so Copilot would block the prompt"},
		"hangs":              {copilot.Hooks{copilot.PreToolUse: {{Bash: "sleep 60", TimeoutSec: 0.05}}}, "timed out after 0.05 s"},
	} {
		results := runOn(t, nil, Options{}, build(t, posix(c.hooks)))
		if expectText(t, results, c.want); !results.Failed() {
			t.Errorf("%s: passed", name)
		}
	}
}

func TestSkippedHookGetsOnlyWrittenCases(t *testing.T) {
	b := build(t, posix(named("audit/send", "false")))
	expectText(t, runOn(t, map[string]string{"tests/skip.yaml": "skip: hooks/audit.json"}, Options{}, b), "No tests")
	expectText(t, runOn(t, map[string]string{"tests/skip.yaml": "skip: [audit/sned]"}, Options{}, b), `no hook "audit/sned"`, `"audit/send"`)
	expectText(t, runOn(t, map[string]string{"tests/a.yaml": "skip: audit\ncases: {command: ls, expect: deny, os: linux}"}, Options{}, b), "0 passed, 1 failed")
}

func TestCasesPerGroup(t *testing.T) {
	results := runOn(t, map[string]string{
		"tests/sudo.yaml":            "- {command: sudo ls, expect: deny, reason: R, os: [linux, macOS]}",
		"tests/more.yml":             "- {name: shared, command: ls, expect: Allow}\n- {name: typo, command: ls, expect: allow, groups: opps}",
		"groups/ops/tests/sudo.yaml": "- {command: sudo ls, expect: allow}\n- {name: wrong, command: id, expect: ask, os: linux}",
	}, Options{}, build(t, posix(named("sudo", denySudo))), build(t, nil))
	expectText(t, results, "ok       sudo ls -> deny (default; linux, darwin)", "ok       sudo ls -> allow (ops; linux, darwin, windows)",
		"FAIL     wrong (ops; linux; groups/ops/tests/sudo.yaml:2)\n         expected ask, got allow (no hook decided)", `no group "opps"`, " 2 failed")
}

func TestOtherEvents(t *testing.T) {
	b := build(t, posix(copilot.Hooks{
		"SessionStart":      {bash(`grep -q '"initial_prompt":"hi"' && echo '{"additionalContext":"Be careful"}'`)},
		copilot.AgentStop:   {bash(`echo '{"decision":"block","reason":"run the tests"}'`)},
		copilot.PreCompact:  {{Matcher: "manual", Bash: "false"}},
		"PermissionRequest": {bash(`if grep -q sudo; then echo '{"behavior":"deny","message":"M"}'; fi`)},
		copilot.SessionEnd:  {bash("true")},
	}))
	results := runOn(t, map[string]string{"tests/a.yaml": `
- {os: linux, event: sessionStart, input: {initialPrompt: hi}, output: Be careful}
- {os: linux, event: Stop, expect: block, reason: tests}
- {os: linux, event: preCompact}
- {os: linux, event: permissionRequest, command: sudo ls, expect: deny, reason: M}
- {os: linux, event: preCompact, input: {trigger: manual}}
- {os: linux, event: sessionEnd, output: bye}`}, Options{}, b)
	expectText(t, results, "tests/a.yaml:6", `no hook printed "bye"`, "6 passed, 2 failed")
}

func TestHooksSeeNoSecret(t *testing.T) {
	for _, name := range []string{"POLICYCTL_PASSPHRASE", "POLICYCTL_HOME", "GITHUB_TOKEN", "BASH_ENV"} {
		t.Setenv(name, "hunter2")
	}
	results := runOn(t, nil, Options{}, build(t, posix(named("a", `! env | grep hunter2 >&2 && [[ $HOME = */policyctl-test-* && -z "${POLICY_SOCKET}" ]]`))))
	expectText(t, results, "4 passed, 0 failed, 0 not run", "No client was started")
}

func TestWhatCannotRunHereIsNotRun(t *testing.T) {
	tests := map[string]string{"tests/a.yaml": "{cases: {command: sudo ls, expect: deny, os: linux}}"}
	required := targetOf(named("a", "corp-agent check"))
	required.Requires = []string{"corp-agent"}
	for want, targets := range map[string]map[bundle.OS]bundle.Target{
		"a calls a server": posix(copilot.Hooks{copilot.PreToolUse: {{Name: "a", Type: copilot.HTTP, URL: "https://hooks.invalid/"}}}),
		"a needs corp-agent, which this machine lacks": {bundle.Linux: required},
		"a needs policy-guard beside policyctl":        posix(copilot.Hooks{copilot.PreToolUse: {{Name: "a", Bash: "'" + bundle.GuardVar + "' version"}}}),
	} {
		expectText(t, runOn(t, tests, Options{}, build(t, targets)), "not run: "+want, "0 passed, 0 failed, 5 not run")
	}
}

func TestPowerShellEntries(t *testing.T) {
	testenv.Tool(t, "pwsh")
	entry := func(tool, script string) copilot.Entry {
		return copilot.Entry{Name: tool, Matcher: tool, PowerShell: script}
	}
	b := build(t, map[bundle.OS]bundle.Target{bundle.Windows: targetOf(copilot.Hooks{copilot.PreToolUse: {
		entry("one", `powershell -NoProfile -ExecutionPolicy Bypass -File ${POLICY_DIR}\deny.ps1`),
		entry("two", "throw 'broken'"), entry("three", "Get-WinEvent"),
	}})}, bundle.Source{Path: "deny.ps1", Data: []byte(`if (([Console]::In.ReadToEnd() | ConvertFrom-Json).toolName) { '` + denyJSON + `' }`)})
	tests := map[string]string{"tests/a.yaml": "[{tool: one, expect: deny, os: windows}, {tool: two, expect: deny, os: windows}, {tool: three, expect: deny, os: windows}]"}
	expectText(t, runOn(t, tests, Options{}, b), "ok       one -> deny", "FAIL     two", "three needs a windows machine")
	t.Setenv("PATH", "")
	expectText(t, runOn(t, tests, Options{}, b), "one needs pwsh", "0 passed, 0 failed, 3 not run")
}

func TestWarnings(t *testing.T) {
	expectText(t, runOn(t, nil, Options{}, build(t, posix(named("a", sayDeny)))), "users would get deny from a: R", "skip: [a]", " 4 failed")
	expectText(t, runOn(t, nil, Options{}, build(t, posix(named("a", sayWrapped)))), "ignores the decision of a: hookSpecificOutput")
	if got := duration(5.26); got != "5.3 s (SLOW: over 5 s)" {
		t.Error(got)
	}
}

func TestSmoke(t *testing.T) {
	var found finding.List
	suite := Load(folderOf(t, map[string]string{
		"tests/a.yaml":            "- {command: sudo ls, expect: deny, device: true}\n- {command: id, expect: allow}",
		"groups/ops/tests/b.yaml": "skip: audit",
	}), &found)
	hooks := copilot.Hooks{copilot.PreToolUse: {{Name: "audit", Bash: "a", Matcher: "bash"}, {Name: "sudo", Bash: "b", Matcher: "bash"}}, copilot.SessionEnd: {bash("c")}}
	for _, c := range []struct {
		group    string
		excepted bool
		want     string
	}{
		{"default", false, "harmless: echo hi= audit sudo;sudo ls=deny audit sudo;"},
		{"default", true, "harmless: echo hi= audit sudo;"},
		{"ops", false, "harmless: echo hi= sudo;sudo ls= sudo;"},
	} {
		got := ""
		for _, test := range suite.Smoke(c.group, bundle.Linux, hooks, c.excepted) {
			got += test.Name + "=" + test.Want
			for _, hook := range test.Hooks {
				got += " " + hook.Name
			}
			got += ";"
		}
		if got != c.want || len(found) > 0 {
			t.Errorf("%+v: got %q, %v", c, got, found)
		}
	}
}
