package policy_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/guard/level"
	"example.com/policyd/policy/diff"
)

const allClients = "clients: [copilot, claude, codex, gemini]\n"

func TestLintOfClients(t *testing.T) {
	const claude, codex, gemini = "clients/claude/managed-settings.json", "clients/codex/requirements.toml", "clients/gemini/settings.json"
	for _, c := range []struct{ file, content, want string }{
		{"policy.yaml", "clients: [cladue]", `did you mean "claude"`},
		{"policy.yaml", "clients: []", "names no client"},
		{"clients/claude/settings.json", "{}", "rename it to " + claude},
		{"clients/gemeni/settings.json", "{}", `did you mean "gemini"`},
		{claude, `{"disableAllHooks": true}`, "would turn the guard off"},
		{claude, `{"allowManagedHooksOnly": true}`, "stated once"},
		{claude, `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "x"}}`, "would replace the guard"},
		{claude, `{"hooks": {"PreToolUse": [{"type": "command", "command": "x"}]}}`, "has no hooks"},
		{claude, `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "x", "timeout": "5"}]}]}}`, "must be a number"},
		{claude, `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${POLICY_DIR}/scripts/x"}]}]}}`, "missing-script"},
		{claude, `{"permissions": {"deny": ["Read(a:*)"]}}`, "TOOL(PATTERN)"},
		{claude, `{"disableBypassPermissionsMode": "disable"}`, `"permissions.disableBypassPermissionsMode"`},
		{claude, `{"somethingNew": 1}`, "newer-setting"},
		{codex, "something_new = 1", "cannot check something_new"},
		{codex, "# note\n\n[features]\nhooks = false", "requirements.toml:4:1: error: features.hooks would turn the guard off"},
		{codex, "[[hooks.Stop]]\nhooks = []\n[[hooks.Stop]]\nhooks = []\nmatcher = '(?=a)'", "requirements.toml:5:1: error: hooks.Stop[1].matcher"},
		{codex, "a = 1\nb = [", "requirements.toml:2:"},
		{gemini, `{"hooksConfig": {"disabled": ["policy-guard"]}}`, "can turn the guard off"},
		{gemini, `{"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "x", "timeout": 10}]}]}}`, "milliseconds"},
	} {
		if got := report(compileDir(t, write(t, files{"policy.yaml": allClients, c.file: c.content}))); !strings.Contains(got, c.want) {
			t.Errorf("%s %s: want %q, got:\n%s", c.file, c.content, c.want, got)
		}
	}
}

func TestFilesForAnUngovernedClientAreRefused(t *testing.T) {
	for _, folder := range []files{
		{"clients/claude/managed-settings.json": "{}"},
		{"policy.yaml": "clients: [claude]", "managed-settings.json": `{"model": "a"}`},
		{"policy.yaml": "clients: [claude]", "hooks/a.json": hookFile("sessionStart", `{"bash": "true", "powershell": "echo"}`)},
	} {
		if compiled := compileDir(t, write(t, folder)); !strings.Contains(codes(compiled), "ungoverned-client") || !compiled.Findings.HasErrors() {
			t.Errorf("%v: %s", folder, report(compiled))
		}
	}
}

func TestOnlyTheListedClientsGetDocuments(t *testing.T) {
	with := func(config string) *bundle.Bundle {
		return bundleOf(accepted(t, files{"policy.yaml": config, "guard.yaml": "mode: log\nbanner: Hello"}), bundle.DefaultGroup)
	}
	plain := with("takeover: false")
	if with("clients: [Copilot]").Digest != plain.Digest || len(plain.Targets[bundle.Linux].Documents) != 1 || plain.GuardLevel >= level.Dialects {
		t.Errorf("a policy for Copilot alone has %v at guard level %d", plain.Targets[bundle.Linux].Documents, plain.GuardLevel)
	}
	alone := with("clients: codex")
	for system, target := range alone.Targets {
		if slots := slices.Collect(maps.Keys(target.Documents)); !slices.Equal(slots, []client.Slot{client.CodexRequirements}) || target.Smoke[0].Hooks[0].Client != "codex" {
			t.Errorf("%s: %v, %+v", system, slots, target.Smoke)
		}
	}
	if alone.GuardLevel < level.Dialects {
		t.Errorf("guard level %d", alone.GuardLevel)
	}
}

func TestGroupsAndExceptionsReachAClientsSettings(t *testing.T) {
	compiled := accepted(t, files{
		"policy.yaml":                                allClients + `exceptions: [{name: e, group: lab, lift: {settings: ["claude:permissions.deny=Bash(curl *)"]}, reason: R, until: 2099-01-01}]`,
		"clients/claude/managed-settings.json":       `{"$schema": "x", "model": "a", "permissions": {"deny": ["Bash(curl *)", "Bash(wget *)"]}}`,
		"clients/codex/requirements.toml":            "\ufeffallowed_web_search_modes = ['cached']\r\nenforce_residency = 'us'\r\n",
		"groups/lab/clients/codex/requirements.toml": "allowed_web_search_modes = ['live']",
	})
	side := diff.Side{Policy: &compiled.Policy, Bundles: compiled.Bundles}
	show := func(name string) string {
		var text strings.Builder
		view := diff.Show(side, compiled.Policy.Choose(bundle.Device{Group: "lab"}, time.Now()), bundle.Linux)
		view.Only(name)
		view.WriteText(&text)
		return text.String()
	}
	if got := show("claude"); !strings.Contains(got, "claude:permissions.deny [exception e]") || !strings.Contains(got, "wget") || strings.Contains(got, "curl") || strings.Contains(got, "codex") {
		t.Error(got)
	}
	if got := show("codex"); !strings.Contains(got, "codex:allowed_web_search_modes [group lab]") || !strings.Contains(got, "codex:enforce_residency [base]") ||
		!strings.Contains(got, "hook codex:guard (SessionStart)") {
		t.Error(got)
	}
}

func TestGeminiGetsOnlyTheDenialsThatItReadsAsTheGuardDoes(t *testing.T) {
	const guard = `
rules:
  whole: {program: [nc, "tel*"], reason: R}
  part: {program: git, subcommand: push, reason: R}
  narrower: {program: npm, args: [-g], reason: R}
  logged: {program: scp, mode: log, reason: R}
`
	policies := func(mode string) string {
		return bundleOf(accepted(t, files{
			"policy.yaml": allClients, "guard.yaml": "mode: " + mode + guard, "managed-settings.json": `{"allowManagedHooksOnly": true}`,
		}), bundle.DefaultGroup).Targets[bundle.Linux].Documents[client.GeminiPolicies]
	}
	if got := policies("deny"); strings.Count(got, "[[rule]]") != 2 || !strings.Contains(got, `["nc"]`) || !strings.Contains(got, `["git push"]`) {
		t.Error(got)
	}
	if got := policies("log"); got != "" {
		t.Error("in log mode:", got)
	}
}
