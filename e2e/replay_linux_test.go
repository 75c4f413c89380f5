package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/policyd/guard/audit"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/policy/replay"
	"example.com/policyd/server/rollout"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// judge puts commands to a device's installed guard as Copilot would, and returns how many it denied. None is run.
func judge(t *testing.T, device *rig.Device, commands ...string) (denied int) {
	t.Helper()
	entry := rig.Decode[struct {
		Hooks map[string][]struct {
			Exec string
			Args []string
		}
	}](t, rig.ReadFile(t, device.HooksFile())).Hooks["preToolUse"][0]
	for _, command := range commands {
		cmd := exec.Command(entry.Exec, entry.Args...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		cmd.Stdin = strings.NewReader(plainjson.Line(map[string]any{"cwd": device.Root, "toolName": "bash", "toolArgs": map[string]string{"command": command}}))
		if strings.Contains(rig.Run(t, cmd).OK(), `"deny"`) {
			denied++
		}
	}
	return denied
}

var everydayWork = []string{"make", "git status", "make test", "make test", "go vet", "make test", "make lint"}

const noMake = "rules: {no-make: {program: make, reason: Use the build service}}\n"

// withPilot returns a policy in deny mode, whose first stage is the group pilot.
func withPilot(guard string) map[string]string {
	return map[string]string{
		"guard.yaml": "mode: deny\n" + guard, "managed-settings.json": `{"allowManagedHooksOnly": true}`,
		"policy.yaml": "groups: {pilot: {}}\nrollout: {stages: [{groups: [pilot], soak: 1h}]}",
	}
}

func startDevice(company *rig.Company, joinArgs ...string) *rig.Device {
	device := company.Join(joinArgs...)
	device.Start()
	device.AwaitRelease(1)
	return device
}

// expectHalt has the pilot work under release 2, which must halt and leave it free to work again.
func expectHalt(t *testing.T, company *rig.Company, pilot, other *rig.Device) {
	t.Helper()
	rig.Eventually(t, "the rule on the pilot", func() bool { return pilot.Status().Bundle != other.Status().Bundle })
	if denied := judge(t, pilot, everydayWork...); denied != 5 {
		t.Fatalf("%d calls were denied", denied)
	}
	rig.Eventually(t, "the halt", func() bool {
		return rig.Decode[rollout.Status](t, company.Ctl("rollout", "status", "--json").Stdout).Phase == rollout.Halted
	})
	t.Log(company.Ctl("rollout", "status").Expect(1, "halted in stage 1 of 2 (pilot): it denied 71% of the tool calls", `rule "no-make"`, "--excuse-failures").Stdout)
	rig.Eventually(t, "the pilot to go back", func() bool { return pilot.Status().Bundle == other.Status().Bundle })
	if denied := judge(t, pilot, "make") + judge(t, other, "make"); denied != 0 {
		t.Errorf("make is denied on %d devices", denied)
	}
}

func TestDenialsHaltARolloutWithNoAuditLog(t *testing.T) {
	testenv.Root(t)
	const unlogged = "audit: {enabled: false}\n"
	company := rig.New(t)
	company.Push(withPilot(unlogged)).OK()
	pilot, other := startDevice(company, "--group", "pilot"), startDevice(company)
	company.Push(withPilot(unlogged + noMake)).OK()
	expectHalt(t, company, pilot, other)
}

func TestReplayReadsTheLogsOfTheFirstRelease(t *testing.T) {
	testenv.Root(t)
	released := testenv.ReleasedBinaries(t)
	company := &rig.Company{Admin: rig.NewAdmin(t), Server: rig.StartServerFrom(t, released, "")}
	company.Bin = released
	company.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile()).OK()
	company.Push(map[string]string{"guard.yaml": "mode: log"}).OK()
	device := rig.NewDevice(t)
	device.Bin = released
	device.Policyd("join", "--token-file", company.JoinToken()).OK()
	device.Start()
	device.AwaitRelease(1)
	judge(t, device, append([]string{"sudo id", "API_TOKEN=hunter2hunter2 make"}, everydayWork...)...)
	rig.Eventually(t, "the log", func() bool {
		log, _ := os.ReadFile(filepath.Join(device.LogDir, audit.LogName))
		return strings.Count(string(log), "\n") == 9
	})

	offline := rig.NewAdmin(t)
	rig.WriteFiles(t, offline.Policy, withPilot(noMake))
	t.Log(offline.Ctl("replay", offline.Policy, device.LogDir, "--max-denied", "6").Expect(1,
		"newly deny 7 calls by 1 person on 1 device (1 uncertain)", "privilege-escalation: 1 call", "3  make test", "a secret was redacted").Stdout)
	same := offline.Ctl("replay", offline.Policy, device.LogDir, "--against", offline.Policy, "--max-denied", "0", "--json").OK()
	if summary := rig.Decode[replay.Summary](t, same); summary.Calls != 9 || summary.Deny.Calls != 0 {
		t.Error(same)
	}
	offline.Ctl("replay", offline.Policy, device.LogDir, "--since", "1ms", "--max-denied", "0").Expect(2, "no calls")
}

func TestARuleAgainstEverydayWorkIsCaughtTwice(t *testing.T) {
	testenv.Root(t)
	const uploads = "audit: {upload: all}\n"
	company := rig.New(t)
	company.Push(withPilot(uploads)).OK()
	pilot, other := startDevice(company, "--group", "pilot"), startDevice(company)
	if denied := judge(t, pilot, everydayWork...) + judge(t, other, "make test", "sudo make install"); denied != 1 {
		t.Fatalf("%d calls were denied", denied)
	}
	rig.Eventually(t, "the events", func() bool {
		return rig.Decode[replay.Summary](t, company.Ctl("replay", company.Policy, "--json").OK()).Calls == 9
	})

	const summary = "It would newly deny 6 calls by 1 person on 2 devices:\n  no-make: 6 calls by 1 person on 2 devices\n        4  make test\n"
	rig.WriteFiles(t, company.Policy, withPilot(uploads+noMake))
	company.Ctl("replay", company.Policy, "--max-denied", "5").Expect(1, "against release 1", summary)
	company.Ctl("replay", company.Policy, "--max-denied", "1", "--group", "default").Expect(0, "Replayed 2 calls", "newly deny 1 call ")
	t.Log(company.Push(nil).Expect(0, summary).Stdout)
	expectHalt(t, company, pilot, other)
}

func TestReplayPassesNoRuleWhoseCallsWereNotUploaded(t *testing.T) {
	testenv.Root(t)
	policy := func(rules string) map[string]string {
		return map[string]string{"guard.yaml": "mode: deny\naudit: {upload: matches}\nrules:\n" + rules, "managed-settings.json": `{"allowManagedHooksOnly": true}`}
	}
	const logged = "  no-make: {program: make, action: log, reason: Use the script}\n"
	company := rig.New(t)
	company.Push(policy(logged)).OK()
	judge(t, startDevice(company), "make test", "ls")
	rig.Eventually(t, "the event", func() bool {
		return rig.Decode[replay.Summary](t, company.Ctl("replay", company.Policy, "--json").OK()).Calls == 1
	})

	rig.WriteFiles(t, company.Policy, policy("  no-make: {program: make, reason: Ask first}\n"))
	company.Ctl("replay", company.Policy, "--max-denied", "1").Expect(0, "newly deny 1 call ")
	rig.WriteFiles(t, company.Policy, policy(logged+"  no-ls: {program: ls, reason: Use the script}\n"))
	company.Ctl("replay", company.Policy, "--max-denied", "1").Expect(2, "cannot tell what no-ls would stop")
	company.Push(nil).Expect(0, "Replay cannot tell what no-ls would stop")
	company.Ctl("block", "--program", "make test", "--reason", "An incident").Expect(2, "add a rule to guard.yaml")
	company.Ctl("events", "--json", "--csv").Expect(2, "--json and --csv cannot be used together")
}
