package policy_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// lintCase wants exactly some codes, and some text in the report.
type lintCase struct {
	files       files
	codes, text string
}

func runLintCases(t *testing.T, cases []lintCase) {
	t.Helper()
	for _, c := range cases {
		compiled := compileDir(t, write(t, c.files))
		if got := codes(compiled); got != c.codes || !strings.Contains(report(compiled), c.text) {
			maps.DeleteFunc(c.files, func(name, _ string) bool { return len(c.files) > 9 && strings.HasPrefix(name, "scripts/") })
			t.Errorf("%.300s\nwant %q with %q, got %q:\n%.900s", fmt.Sprint(c.files), c.codes, c.text, got, report(compiled))
		}
		for _, f := range compiled.Findings {
			if f.File == "" || f.Line < 1 || f.Column < 1 || f.Fix == "" || strings.Contains(f.Message, "%!") {
				t.Errorf("incomplete finding: %+v", f)
			}
		}
		if compiled.Findings.HasErrors() && len(compiled.Bundles) > 0 {
			t.Error("a refused folder has bundles")
		}
	}
}

func TestHookFiles(t *testing.T) {
	file := func(text string) files { return files{"hooks/a.json": text} }
	const ok = `{"command": "echo"}`
	runLintCases(t, []lintCase{
		{file(""), "!syntax", "empty"},
		{file("{\n  \"hooks\": {\n    \"é\" 1}}"), "!syntax", "hooks/a.json:3:9"},
		{file(`{"hooks": {"Stop": [{"command": "C:\tools\x"}]}}`), "!syntax", `write \\`},
		{file(`{“hooks”: {}}`), "!syntax", "straight"},
		{file("{\"description\": \"caf\xe9\", \"hooks\": {}}"), "!encoding", ":1:21"},
		{file(`[]`), "!wrong-type", ""},
		{file(`{}`), "!hook-shape", ""},
		{file(`{"disableAllHooks": false}`), "!hook-shape", ""},
		{file(`{"disableAllHooks": true}`), "hooks-disabled", ""},
		{file(`{"version": 2, "hooks": {}}`), "!hook-shape", "version"},
		{file(`{"preToolUse": []}`), "!hook-shape", "outside"},
		{file(`{"hooks": [{"event": "preToolUse"}]}`), "!hook-shape", ""},
		{file(`{"hooks": {}, "permissions": {}}`), "!unknown-key", "managed-settings.json"},
		{file("{\"hooks\": {\"Stop\": [],\n \"Stop\": []}}"), "!duplicate-key", ":2:2"},
		{file(`{"hooks": {"Stop": {}}}`), "!wrong-type", ""},
		{file(hookFile("pretooluse", ok)), "!unknown-event", `"preToolUse"?`},
		{file(hookFile("PreTooUse", ok)), "!unknown-event", `"PreToolUse"?`},
		{file(hookFile("userPromptSubmit", ok)), "!unknown-event", `"userPromptSubmitted"?`},
		{file(hookFile("vendor:sessionStart", ok)), "!unknown-event", `"sessionStart"?`},
		{file(hookFile("", ok)), "!unknown-event", ""},
		{files{"hooks/a.json.txt": ""}, "!unexpected-file", ""},
		{files{"hooks/sub/a.json": "{}"}, "!unexpected-file", ""},
		{files{"hooks/README.md": "", "hooks/a.json~": "", "hooks/.a.json.swp": "", "Makefile": "", ".github/x.json": ""}, "", ""},
	})
}

func TestEntries(t *testing.T) {
	guard := func(entry string) files { return withScripts("preToolUse", entry) }
	after := func(entry string) files { return withScripts("sessionEnd", entry) }
	matching := func(event, matcher string) files {
		return withScripts(event, fmt.Sprintf(`{"command": "echo", "matcher": %q}`, matcher))
	}
	runLintCases(t, []lintCase{
		{guard(`{}`), "!bad-entry", "nothing to run"},
		{guard(`{"type": "comand", "bash": "true"}`), "!bad-entry", `"command"?`},
		{guard(`{"exec": "/bin/true", "bash": "true"}`), "!bad-entry", ""},
		{guard(`{"command": "node", "args": ["x"]}`), "!bad-entry", "args"},
		{guard(`{"command": "echo", "timeoutSec": "5"}`), "!wrong-type", ""},
		{guard(`{"command": "echo", "timeoutSec": 0}`), "!bad-value", ""},
		{guard(`{"command": "echo", "timeoutSec": 1}`), "short-timeout", ""},
		{guard(`{"command": "echo", "timeoutSecs": 9}`), "!unknown-key", `"timeoutSec"?`},
		{guard(`{"command": "echo", "async": true, "description": "x"}`), "ignored-key", "async"},
		{guard(`{"command": "echo", "env": {"N": 1}}`), "!wrong-type", ""},
		{guard(`{"command": "echo", "env": {"A": "$HOME", "B": "${POLICY_DIR}"}}`), "not-expanded", "so A gets"},
		{guard(`{"type": "prompt", "prompt": "hi"}`), "!bad-entry", ""},
		{withScripts("sessionStart", `{"type": "prompt", "prompt": "hi"}`), "", ""},
		{guard(`{"type": "http", "url": "http://localhost/x"}`), "!https-required", ""},
		{guard(`{"type": "http", "url": "https://a.example"}`), "http-guard", "fails open"},
		{after(`{"type": "http", "url": "a.example"}`), "!bad-value", ""},
		{after(`{"type": "http", "url": "https://a.example", "headers": {"Authorization": "Bearer 8f3kd93kfj3ls0dk"}}`), "secret", ""},
		{after(`{"type": "http", "url": "https://a.example", "headers": {"Authorization": "Bearer $T"}}`), "not-expanded", ""},
		{after(`{"type": "http", "url": "https://a.example", "headers": {"Authorization": "Bearer ${T}"}, "allowedEnvVars": ["T"]}`), "", ""},

		{matching("preToolUse", "("), "!bad-matcher", ""},
		{matching("preToolUse", "*"), "!bad-matcher", ""},
		{matching("preToolUse", "(?i)BASH"), "!bad-matcher", ""},
		{matching("preToolUse", "(?P<n>bash)"), "!bad-matcher", ""},
		{matching("preToolUse", "Bash"), "!matches-nothing", `"bash|powershell"?`},
		{matching("preToolUse", "Bash.*"), "!matches-nothing", ""},
		{matching("preToolUse", "bas"), "!matches-nothing", `"bash"?`},
		{matching("preToolUse", "[[:alpha:]]+"), "!matches-nothing", ""},
		{matching("preToolUse", `\p{L}+`), "!matches-nothing", ""},
		{matching("preToolUse", "mcp__github__.*"), "!matches-nothing", "SERVER-TOOL"},
		{matching("PreToolUse", "Bash, Edit"), "!matches-nothing", ""},
		{matching("preCompact", "always"), "!matches-nothing", "manual"},
		{matching("preToolUse", "bash"), "matcher-gap", "|powershell"},
		{matching("preToolUse", "edit|create"), "matcher-gap", "|apply_patch"},
		{matching("preToolUse", "Read|glob"), "matcher-gap", "|view"},
		{matching("sessionStart", "startup"), "ignored-key", "every time"},
		{matching("preToolUse", "(?!view)(bash|powershell)"), "", ""},
		{matching("preToolUse", "github-.*"), "", ""},
		{matching("preToolUse", ".*_issue"), "", ""},
		{matching("PreToolUse", "Bash|Edit"), "", ""},
		{matching("PostToolUse", "*"), "", ""},
	})
}

func TestCommands(t *testing.T) {
	entry := func(event, key, command string) files {
		return withScripts(event, fmt.Sprintf(`{%q: %q}`, key, strings.ReplaceAll(command, "@", "${POLICY_DIR}/scripts")))
	}
	bash := func(command string) files { return entry("sessionEnd", "bash", command) }
	pwsh := func(command string) files { return entry("sessionEnd", "powershell", command) }
	exec := func(command string) files { return entry("sessionEnd", "exec", command) }
	script := func(event, text string) files {
		return files{"hooks/a.json": hookFile(event, `{"bash": "${POLICY_DIR}/scripts/a.sh", "powershell": "exit 0"}`), "scripts/a.sh": text}
	}
	cases := []lintCase{
		{bash("@/gone.sh"), "!missing-script", ""},
		{bash("@/OK.sh"), "!missing-script", "scripts/ok.sh?"},
		{bash("${POLICY_DIR}/ok.sh"), "!missing-script", "scripts/ok.sh?"},
		{bash("${POLICY_DIR}scripts/ok.sh"), "!missing-script", ""},
		{bash("@/../../x.sh"), "!missing-script", ""},
		{bash("@/my run.sh"), "!missing-script", ""},
		{bash("grep -f @/patterns.txt"), "!missing-script", ""},
		{bash("@/ok.sh --config=@/gone.yaml"), "!missing-script", ""},
		{bash("$POLICY_DIR/scripts/ok.sh"), "!unset-variable", "exactly"},
		{pwsh("& $env:POLICY_DIR/scripts/ok.ps1"), "!unset-variable", "exactly"},
		{bash("${CLAUDE_PLUGIN_ROOT}/x.sh"), "!unset-variable", ""},
		{bash("~/bin/x"), "user-path", ""},
		{bash(`export PATH="$HOME/bin:$PATH" && x`), "user-path", ""},
		{bash("PATH=node_modules/.bin:$PATH x"), "!relative-path", ""},
		{bash("npm run format"), "repository-code", ""},
		{bash("@/bare.py"), "!cannot-run", "#!"},
		{exec("@/bare.sh"), "!cannot-run", "#!"},
		{exec("@/ok.ps1"), "!cannot-run", "no system"},
		{exec("jq"), "!relative-path", "absolute"},
		{bash("if true; then"), "!cannot-run", "parse"},
		{bash("@/ok.ps1"), "!cannot-run", ""},
		{pwsh(`"@/ok.ps1"`), "!cannot-run", ""},
		{pwsh("@/ok.ps1"), "execution-policy", ""},
		{pwsh("powershell -File @/ok.ps1"), "execution-policy", ""},
		{entry("preToolUse", "powershell", "@/ok.sh"), "!blocks-every-call", ""},
		{entry("preToolUse", "command", "exit 1"), "!blocks-every-call", ""},
		{entry("userPromptSubmitted", "bash", "@/bare.py"), "!blocks-every-call", "every prompt"},
		{entry("preToolUse", "bash", "@/ok.sh"), "missing-system", "Windows"},
		{entry("preToolUse", "powershell", "exit 0"), "missing-system", "Linux and macOS"},
		{entry("preToolUse", "command", "jq . >/dev/null || true"), "missing-system posix-only", ""},
		{entry("preToolUse", "command", "python3 @/bare.py"), "", ""},
		{withScripts("preToolUse", `{"command": "echo", "cwd": "tools"}`), "!blocks-every-call", ""},
		{withScripts("preToolUse", `{"command": "echo", "cwd": "${POLICY_DIR}/lib"}`), "!missing-script", ""},
		{withScripts("sessionEnd", `{"bash": "./ok.sh", "cwd": "${POLICY_DIR}/scripts"}`), "", ""},
		{withScripts("sessionEnd", `{"bash": "true", "env": {"PYTHONPATH": "."}}`), "!relative-path", ""},
		{withScripts("sessionEnd", `{"exec": "/usr/bin/python3", "args": ["x.py"]}`), "!relative-path", ""},
		{withScripts("preToolUse", `{"exec": "${POLICY_DIR}/scripts/tool"}, {"exec": "${POLICY_DIR}/scripts/tool-mac"}, {"exec": "${POLICY_DIR}\\scripts\\tool.exe"}`), "", ""},
		{script("preToolUse", "#!/bin/sh\necho '{\"permissionDecision\": \"allow\"}'"), "prints-allow", "scripts/a.sh:2:9"},
		{script("preToolUse", "#!/bin/sh\necho '{\"permissionDecision\": \"deny\"}'"), "rewritable", ""},
		{script("preToolUse", "#!/bin/sh\necho '{\"hookSpecificOutput\": {}}'"), "wrapped-decision", ""},
		{script("preToolUse", "#!/usr/bin/env bash -e\n"), "!blocks-every-call", "-S"},
		{script("sessionEnd", "#!/bin/sh\n. ./a.sh"), "!relative-path", "scripts/a.sh:2:3"},
		{script("sessionEnd", "#!/bin/sh\n./gradlew check"), "repository-code", ""},
		{script("sessionEnd", "#!/bin/sh\n. \"$(dirname \"$0\")/a.sh\"; cat a.sh"), "", ""},
		{script("sessionEnd", "#!/bin/sh\nmain() { ./a.sh; }\ncd \"$(dirname \"$0\")\"\nmain"), "", ""},
		{script("sessionEnd", "#!/bin/sh\n. $POLICY_DIR/lib.sh"), "policy-dir-in-script", ""},
		{script("sessionEnd", "#!/bin/sh\npassword=$1\nAPI_KEY=k3J9x0Qm2Lz8Vb5Nc7Rt\n"), "secret", "a.sh:3:9"},
		{script("sessionEnd", "#!/bin/sh\ntoken=$(cat x)\ngrep 'password=[a-z0-9]+'\napi_key = read_key_from_vault2(name)\n"), "", ""},
	}
	for _, relative := range []string{
		"./x.sh", "scripts/ok.sh", `".github/hooks/x"`, "x.sh", "bash x.sh", "python3 -u tools/x.py", "node --no-warnings x", ". ./lib", "env A=1 timeout 5 bin/x",
		"true && { cat | sh -c 'bin/x'; }", `echo "$(./x)"`, `"$CLAUDE_PROJECT_DIR"/x.sh`, `node "$(git rev-parse --show-toplevel)/x.mjs"`,
		"d=tools; $d/x", "cd tools && ./x", "jq -f rules.jq", "pwsh -File x.ps1",
	} {
		cases = append(cases, lintCase{bash(relative), "!relative-path", ""})
	}
	for _, relative := range []string{`.\x.ps1`, `& './my x.ps1'`, `try { node x.js 2>$null } catch {}`, `powershell -NoProfile -File hooks\x.ps1`, `& (Join-Path $PWD 'x.ps1')`, `$s = 'x.ps1'; & $s`} {
		cases = append(cases, lintCase{pwsh(relative), "!relative-path", ""})
	}
	for _, good := range []string{
		"@/bare.sh", `"@/my run.sh"`, "'@/ok.sh' a/b.py", "python3 @/bare.py x.py", "cd @ && ./ok.sh", "d=@; $d/ok.sh", "cat @/*.py", "@/tool", "@/tool-$(uname)",
		`python3 -c "print(open('@/ok.py'))"`, "PATH=@:$PATH jq .a/b", "command -v x.sh >> logs/x.log", "bash -euo pipefail @/ok.sh", "/opt/tool/x",
	} {
		cases = append(cases, lintCase{bash(good), "", ""})
	}
	for _, good := range []string{
		`pwsh -ExecutionPolicy Bypass -File "@\ok.ps1"`, `Set-ExecutionPolicy -Scope Process Bypass; & '@/ok.ps1'`, `python @\bare.py`, `Add-Content logs/x.log "a/b $(Get-Date)"`,
		`$in = [Console]::In.ReadToEnd() | ConvertFrom-Json; if ($in.cwd -match 'a/b') { 'x/y' }`, `& "$env:ProgramFiles\Tool\x.exe"`,
	} {
		cases = append(cases, lintCase{pwsh(good), "", ""})
	}
	runLintCases(t, cases)
}

func TestSettings(t *testing.T) {
	settings := func(members string) files { return files{"managed-settings.json": "{" + members + "}"} }
	runLintCases(t, []lintCase{
		{settings(`"model": 5`), "!wrong-type", "model must be a string"},
		{settings(`"model": null`), "!wrong-type", ""},
		{settings(`"model": {"overridable": "auto"}`), "!overridable", ""},
		{settings(`"sandbox": {"overridable": {"enabled": true}}`), "!overridable sandbox", ""},
		{settings(`"autoTier": {"overridable": "balance"}`), "", ""},
		{settings(`"deniedUrls": []`), "!user-setting", "Domain("},
		{settings(`"theme": "dark"`), "!user-setting", ""},
		{settings(`"permissiosn": {}`), "!unknown-key", `"permissions"?`},
		{settings(`"permissions": {"Deny": []}`), "!unknown-key", `"deny"?`},
		{settings(`"disableBypassPermissionsMode": "disable"`), "!unknown-key", `{"permissions": {"disableBypassPermissionsMode": ...}}`},
		{settings(`"sandbox.enabled": true`), "!unknown-key", `{"sandbox": {"enabled": ...}}`},
		{settings(`"sandbox": {"ghAuth": false}`), "!unknown-key sandbox", `{"auth": {"gh"`},
		{settings(`"quantumMode": {"a": null}`), "newer-setting", ""},
		{settings(`"permissions": {"disableBypassPermissionsMode": "enable"}`), "unknown-value", `treats it as "disable"`},
		{settings(`"remoteControl": {"mode": "off"}`), "!bad-value", "remoteControl.mode must be one of enabled, disabled, requireSSO"},
		{settings(`"remoteControl": {"mode": "requireSSO"}`), "!bad-value", ""},
		{settings(`"permissions": {"deny": []}`), "rules-prompt", ""},
		{settings(`"permissions": {"deny": ["WebFetch(a.example)"]}`), "!bad-rule rules-prompt", "Domain(HOST)"},
		{settings(`"permissions": {"ask": ["Shell(echo $(id))"]}`), "!bad-rule rules-prompt", ""},
		{settings(`"permissions": {"limitTo": ["Shell(x)"]}`), "!bad-value", "denies every domain"},
		{settings(`"permissions": {"limitTo": ["a.example"]}`), "!bad-rule", "Domain("},
		{settings(`"allowedMcpServers": []`), "lockdown", ""},
		{settings(`"allowedMcpServers": [{"serverName": "a", "serverUrl": "b"}]`), "!bad-value", "exactly one"},
		{settings(`"strictKnownMarketplaces": [{"source": "github", "url": "x"}]`), "!missing-key !unknown-key", ""},
		{settings(`"forceLoginOrgs": ["acme"]`), "force-login", ""},
		{settings(`"forceLoginOrgs": []`), "", ""},
		{settings(`"forceRemoteSettingsRefresh": true, "policyHelperFailureMode": "failClosed"`), "helper-fail-closed needs-network", ""},
		{settings(`"effortLevel": "low"`), "no-effect", ""},
		{settings(`"telemetry": {"headers": {"x-api-key": "s3cr3tvalue"}}`), "secret", ""},
		{settings(`"policyHelper": {"path": "/opt/helper"}`), "missing-system", "Windows"},
		{settings(`"policyHelper": {"path": "${POLICY_DIR}/scripts/helper"}`), "!missing-script", ""},
		{files{"managed_settings.json": "{}"}, "!unexpected-file", "rename it to managed-settings.json"},
	})
}

func TestConfig(t *testing.T) {
	config := func(text string) files {
		return files{
			"policy.yaml": strings.ReplaceAll(text, "ID", string(deviceID(1))), "guard.yaml": "mode: log", "groups/finance/guard.yaml": "mode: log",
			"managed-settings.json": `{"remoteControl": {"mode": "disabled"}}`,
		}
	}
	exception := func(fields string) files { return config("exceptions: [{" + fields + "}]") }
	const lift, why = "lift: {rules: privilege-escalation}, ", "reason: x, until: 2027-02-01"
	runLintCases(t, []lintCase{
		{config("# nothing yet\n"), "", ""},
		{config("takeover: yes\nrequires: jq\ngroups:\n  pilot:\n"), "", ""},
		{config("require: [jq]"), "!unknown-key", `"requires"?`},
		{config("groups:\n\tpilot: {}"), "!syntax", "policy.yaml:2"},
		{config("requires: [bin/jq]"), "!bad-value", ""},
		{config("path: [bin]"), "!relative-path", ""},
		{config("windows: {path: /opt/bin}"), "!bad-value", ""},
		{config("groups: {a: {devices: [ID]}, b: {devices: [ID]}}"), "!ambiguous-assignment", "both a and b"},
		{config("groups: {a: {devices: [ann-laptop]}}"), "!bad-value", "policyctl devices"},
		{config("groups: {finanse: {}}"), "similar-group", ""},
		{config("groups: {Finance: {}}"), "!bad-name similar-group", ""},
		{config("groups: {'a b': {}}"), "!bad-name", ""},
		{config("rollout: {stages: [{groups: finanse}]}"), "!unknown-group", `"finance"?`},
		{config("rollout: {stages: [{percent: 50}, {percent: 10}]}"), "!bad-stage", ""},
		{config("rollout: {stages: [{soak: 1h}]}"), "!bad-stage", "no devices"},
		{config("rollout: {stages: [{percent: 101}]}"), "!bad-value", ""},
		{config("rollout: {stages: [{percent: 5, soak: 30}]}"), "!bad-value", "unit"},
		{exception("devices: ID, " + lift + why), "", ""},
		{exception(lift + why), "!bad-exception", "whom"},
		{exception("group: hr, " + lift + why), "!unknown-group", ""},
		{exception("group: finance, lift: {}, " + why), "!bad-exception", "nothing"},
		{exception("group: finance, lift: {rules: privilege-escalaton}, " + why), "!bad-exception", `"privilege-escalation"?`},
		{exception("group: finance, lift: {hooks: audit}, " + why), "!bad-exception", ""},
		{exception("group: finance, lift: {settings: remoteControl.mode}, " + why), "!bad-exception", "whole block"},
		{exception("group: finance, " + lift + "until: 2027-02-01"), "!missing-key", "reason"},
		{exception("group: finance, " + lift + "reason: x"), "!missing-key", "until"},
		{exception("group: finance, " + lift + "reason: x, until: 01/02/2027"), "!bad-value", "year-month-day"},
		{exception("group: finance, " + lift + "reason: x, until: 2027-01-09"), "exception-ended", ""},
		{files{"policy.yml": ""}, "!unexpected-file", "policy.yaml"},
		{files{"policy.pdf": "", "policyd": "", "test.sh": "", "azure-pipelines.yml": ""}, "", ""},
		{files{"copilot-instructions.md": ""}, "unexpected-file", "instructions/"},
		{files{"hooks.json": "{}"}, "!unexpected-file", "hooks/"},
		{files{"groups/a/policy.yaml": ""}, "!unexpected-file", ""},
		{files{"groups/default/guard.yaml": ""}, "!bad-name", ""},
		{files{"scripts/a.sh": "", "groups/x/scripts/A.sh": ""}, "!bad-name", "same name"},
		{files{"managed-settings.json": `{"deniedMcpServers": [{"serverName": "a"}]}`, "groups/x/managed-settings.json": `{"deniedMcpServers": [{"serverName": "b"}]}`}, "list-replaced", ""},
	})
}

func TestScriptsAndTextThatSayLessThanTheySeemTo(t *testing.T) {
	powerShell := func(text string) files {
		return files{
			"hooks/a.json":  hookFile("sessionEnd", `{"powershell": "pwsh -ep Bypass -File ${POLICY_DIR}/scripts/a.ps1"}`),
			"scripts/a.ps1": text, "scripts/lib.ps1": "",
		}
	}
	runLintCases(t, []lintCase{
		{powerShell("$a = 1\n. .\\lib.ps1\n"), "!relative-path", "a.ps1:2:3"},
		{powerShell("# . .\\lib.ps1\n. $PSScriptRoot\\lib.ps1\n. (Join-Path $PSScriptRoot 'lib.ps1')\n$f = Join-Path $d lib.ps1\n& $f\n"), "", ""},
		{files{"guard.yaml": "mode: log\nbanner: Ask #security first"}, "cut-text", `"Ask"`},
		{files{"guard.yaml": "mode: log #for now\nbanner: Ask IT # a remark"}, "", ""},
		{files{"guard.yaml": "mode: log\naudit: true"}, "!wrong-type", "enabled, prompts"},
	})
}
