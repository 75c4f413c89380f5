//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

const refuseSudo = `#!/bin/sh
if grep -qf "$(dirname "$0")/words.txt"; then echo '{"permissionDecision":"deny","permissionDecisionReason":"not as root"}'; fi
`

func TestImportTestAndCompare(t *testing.T) {
	testenv.Env(t, "COPILOT_BIN")
	c, repo := rig.New(t), t.TempDir()
	rig.WriteFiles(t, repo, map[string]string{
		".github/hooks/root.json": `{"hooks": {"preToolUse": [{"bash": "./.github/hooks/refuse.sh"}]}}`,
		".github/hooks/refuse.sh": refuseSudo, ".github/hooks/words.txt": "sudo\n",
	})
	c.Ctl("import", filepath.Join(repo, ".github/hooks/root.json"), "--into", c.Policy).Expect(0, "scripts/root/words.txt", "Imported 3 files")
	c.Ctl("try", c.Policy, "sudo ls").Expect(0, "deny from root: not as root")
	c.Ctl("try", c.Policy, "--tool", "view", `{"path": "a"}`).Expect(0, "allow (no hook decided)")
	c.Ctl("try", c.Policy, "--group", "none", "ls").Expect(2, `no group "none"`)
	c.Ctl("diff", c.Policy, "--exit-code").Expect(1, "+ hook root (preToolUse)")

	c.Push(map[string]string{"tests/root.yaml": "- {command: doas ls, expect: deny, os: linux}"}).Expect(1, "expected deny, got allow", "nothing was published")
	c.Push(map[string]string{"tests/root.yaml": "- {command: sudo ls, expect: deny, os: linux}"}).OK()
	c.Ctl("test", c.Policy, "--copilot").Expect(0, "sudo ls -> deny (default; Copilot CLI)", "0 failed, 0 not run")
	c.Ctl("diff", c.Policy, "--exit-code").Expect(0, "No difference.")

	c.Push(map[string]string{"scripts/root/words.txt": "sudo\ndoas\n", "groups/lab/managed-settings.json": `{"model": "auto"}`}).OK()
	c.Ctl("diff", "2").Expect(0, "+ group lab", "+doas", "Group lab:\n  + setting model")
	c.Ctl("diff", "2", "1").Expect(0, "- group lab", "-doas")
	c.Ctl("diff", "1", "9").Expect(2)
	c.Ctl("show", "--group", "lab", "--os", "Windows").Expect(0, `setting model [group lab]: "auto"`)
	c.Ctl("show", c.Policy, "--group", "lab").Expect(0, "setting model [groups/lab/managed-settings.json:1]", "hook root (preToolUse) [hooks/root.json:5]")
	if words := c.Ctl("show", "1", "--file", "scripts/root/words.txt").OK(); words != "sudo\n" {
		t.Errorf("the file of release 1 is %q", words)
	}

	c.Ctl("export", "cloud-agent", repo, "--check").Expect(1, "out of date: .github/hooks/policyd.json")
	c.Ctl("export", "cloud-agent", c.Policy, repo).OK()
	c.Ctl("export", "cloud-agent", repo, "--check").Expect(0, "up to date")
}

func TestPushStopsAtABrokenHookWithNoTests(t *testing.T) {
	c := rig.New(t)
	c.Push(map[string]string{"hooks/a.json": `{"hooks": {"preToolUse": [{"bash": "grep -q sudo && echo no"}]}}`}).
		Expect(1, "harmless: echo hi", "so Copilot would block the call", "nothing was published")
}

func TestDeviceKeepsItsHooksWhenNewOnesFailThere(t *testing.T) {
	c, onAdminsMachine := rig.New(t), filepath.Join(testenv.PublicDir(t), "present")
	c.Push(map[string]string{"hooks/a.json": `{"hooks": {"preToolUse": [{"bash": "true"}]}}`}).OK()
	device := c.Join()
	device.Policyd("sync").OK()
	before := rig.ReadFile(t, device.HooksFile())

	rig.WriteFiles(t, filepath.Dir(onAdminsMachine), map[string]string{"present": ""})
	c.Push(map[string]string{"hooks/a.json": `{"hooks": {"preToolUse": [{"bash": "cat ` + onAdminsMachine + `"}]}}`}).OK()
	if err := os.Remove(onAdminsMachine); err != nil {
		t.Fatal(err)
	}
	device.Policyd("sync").Expect(2, `smoke test "harmless: echo hi"`, "No such file")
	if rig.ReadFile(t, device.HooksFile()) != before {
		t.Error("the hooks that failed were installed")
	}

	c.Push(map[string]string{"tests/skip.yaml": "skip: a"}).OK()
	device.Policyd("sync").OK()
	if rig.ReadFile(t, device.HooksFile()) == before {
		t.Error("a hook that opted out was not installed")
	}
}

func TestRulesCanBeTriedAndTestedInLogMode(t *testing.T) {
	c := rig.New(t)
	rig.WriteFiles(t, c.Policy, map[string]string{
		"guard.yaml":   "mode: log\nrules: {pages: {tools: WebFetch, reason: r}}",
		"tests/a.yaml": "- {command: sudo ls, rule: privilege-escalation}",
	})
	c.Ctl("try", c.Policy, "sudo ls").Expect(0, "allow (no hook decided)\nguard rule privilege-escalation matches, and only logs", `did you mean "web_fetch"`)
	c.Ctl("try", c.Policy, "--tool", "veiw", "{}").Expect(0, `did you mean "view"`)
	c.Ctl("test", c.Policy).Expect(0, "sudo ls -> allow (default; linux, darwin, windows)")
	c.Push(map[string]string{"guard.yaml": "mode: deny", "managed-settings.json": `{"allowManagedHooksOnly": true}`}).Expect(0, "Tests: ", " passed, 0 failed")
	c.Ctl("test", c.Policy).Expect(0, "sudo ls -> deny")
	c.Push(map[string]string{"tests/a.yaml": "- {command: sudo ls, rule: disk-write}"}).Expect(1, "rule disk-write did not match")
}

func TestTheWrongFolderIsRefused(t *testing.T) {
	c, repo := rig.New(t), t.TempDir()
	rig.WriteFiles(t, c.Policy, map[string]string{"guard.yaml": "mode: log"})
	rig.WriteFiles(t, repo, map[string]string{"a/root.json": `{"hooks": {}}`})
	for _, args := range [][]string{{"try", repo, "ls"}, {"test", repo}, {"show", repo}, {"export", "cloud-agent", repo, c.Policy}} {
		c.Ctl(args...).Expect(2, "has no policy in it")
	}
	c.Ctl("import", filepath.Join(repo, "a/root.json"), "--into", filepath.Join(c.Policy, "hooks")).Expect(2, "pass --into "+c.Policy)
}

func TestTheGuardsChangesAreShownInWords(t *testing.T) {
	c := rig.New(t)
	c.Push(map[string]string{"guard.yaml": "mode: log"}).Expect(0, "+ guard rule credential-files: log\n",
		"+ hook guard (preToolUse): policy-guard tool, applies the rules, tells policyd\n")
	out := c.Push(map[string]string{
		"guard.yaml":            "mode: deny\nbanner: Hello\nrules: {disk-write: off, credential-files: {paths: ~/a}, b: {program: git, reason: Ask}}",
		"managed-settings.json": `{"allowManagedHooksOnly": true}`,
	})
	out.Expect(0, "~ guard rule credential-files: log -> deny, path=~/a\n", "- guard rule disk-write: log\n",
		"+ guard rule b: deny, program=git, reason=Ask\n", "+ hook guard/banner (sessionStart): shows: Hello\n")
}
