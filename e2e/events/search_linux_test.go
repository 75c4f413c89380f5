package events

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// judge gives a call to the installed guard, which runs nothing.
func judge(t *testing.T, device *rig.Device, tool string, args map[string]any) {
	t.Helper()
	type entry struct {
		Exec string
		Args []string
	}
	guard := rig.Decode[struct{ Hooks map[string][]entry }](t, rig.ReadFile(t, device.HooksFile())).Hooks["preToolUse"][0]
	cmd := rig.Command(t, []string{"HOME=" + t.TempDir()}, guard.Exec, guard.Args...)
	cmd.Stdin = strings.NewReader(plainjson.Line(map[string]any{"sessionId": "s1", "cwd": "/", "toolName": tool, "toolArgs": args}))
	rig.Run(t, cmd).OK()
}

func bash(t *testing.T, device *rig.Device, command string) {
	t.Helper()
	judge(t, device, "bash", map[string]any{"command": command})
}

// holds reports whether any file in a folder has a text.
func holds(t *testing.T, dir, text string) bool {
	files, err := os.ReadDir(dir)
	testenv.Check(t, err)
	for _, file := range files {
		if data, _ := os.ReadFile(filepath.Join(dir, file.Name())); strings.Contains(string(data), text) {
			return true
		}
	}
	return false
}

func uploading(upload string) map[string]string {
	return map[string]string{"guard.yaml": fmt.Sprintf("mode: log\naudit: {upload: %s}\nrules:\n  no-make: {program: make, reason: Use the script}\n", upload)}
}

func TestOnlyWhatThePolicyAsksForLeavesTheDevice(t *testing.T) {
	company := rig.New(t)
	device, _ := running(t, company, map[string]string{"guard.yaml": "mode: log\nrules:\n  no-make: {program: make, reason: Use the script}\n"})
	bash(t, device, "make too-early")
	rig.Eventually(t, "the line in the log", func() bool { return holds(t, device.LogDir, "too-early") })
	device.Policyd("status").Expect(0, "no commands or prompts")
	company.Ctl("events").Expect(0, "No stored event matches. It may still have happened", "1 nothing", "upload: matches")

	company.Push(uploading("matches")).Expect(0, "audit.upload")
	device.AwaitRelease(2)
	device.Policyd("status").Expect(0, "calls that meet a rule")
	token := "ghp_" + strings.Repeat("a1B2", 9)
	bash(t, device, "echo unmatched-call")
	judge(t, device, "tracker-create_issue", map[string]any{"title": "unmatched-argument"})
	bash(t, device, "make deploy KEY="+token)
	testenv.Check(t, event.Send(device.Socket, event.Event{Kind: event.Tool, Dir: token, Command: "make " + token, Matches: []event.Match{{Rule: "no-make", Action: event.Log}}}))
	await(t, company, 2, "--rule", "no-make")
	company.Ctl("events", "mcp-servers").Expect(0, "tracker-create_issue", "1 only calls that meet a rule", "may be missing")
	company.Ctl("events", "--mcp", "tracker").Expect(0, "tracker-create_issue")
	company.Ctl("events", "--device", "nosuch", "--since", "2020-01-02 03:04 UTC").Expect(0, `no active device is called "nosuch"`)
	company.Ctl("status", "--rules", "--since", "7d").Expect(0, "no-make", "make deploy KEY=[REDACTED]")

	company.Push(uploading("all")).OK()
	device.AwaitRelease(3)
	judge(t, device, "tracker-login", map[string]any{"password": "hunter2hunter2", "team": "blue"})
	await(t, company, 1, "--mcp", "tracker", "--kind", "tool")
	company.Ctl("events", "--text", "unmatched-call").Expect(0, "It may still have happened", "1 every call", "1 device did not upload like that for the whole period")
	if e := await(t, company, 1, "--mcp", "tracker", "--kind", "tool")[0]; e.Args != `{"password":"[REDACTED]","team":"blue"}` {
		t.Errorf("%+v", e)
	}
	company.Ctl("events", "--text", token).OK()
	for _, text := range []string{"too-early", "unmatched-", token, "hunter2"} {
		if holds(t, company.Server.Data, text) {
			t.Errorf("the server has %q", text)
		}
	}
	if !holds(t, company.Server.Data, "make deploy") {
		t.Error("the search of the server's files finds nothing")
	}
}

func TestADevicesEventsAreFoundUnderEachOfItsNames(t *testing.T) {
	company := rig.New(t)
	device, service := running(t, company, uploading("all"))
	bash(t, device, "echo before")
	oldName := await(t, company, 1)[0].DeviceName
	service.Stop()
	rig.Start(t, rig.Command(t, device.Env, testenv.Tool(t, "unshare"), "--uts", "sh", "-c", `hostname renamed && exec "$0" --root "$1" run`, filepath.Join(testenv.Binaries(t), "policyd"), device.Root))
	rig.Eventually(t, "the new name", func() bool { return strings.Contains(company.Ctl("devices").OK(), "renamed") })
	bash(t, device, "echo after")
	if e := await(t, company, 1, "--text", "echo after")[0]; e.DeviceName != "renamed" {
		t.Errorf("%+v", e)
	}
	for _, name := range []string{"Renamed", oldName} {
		if found := search(t, company, "--device", name, "--text", "echo"); len(found.Events) != 2 || found.Coverage.Devices != 1 {
			t.Errorf("%s finds %+v", name, found)
		}
	}
}

func TestSearchingPagingFollowingAndErasing(t *testing.T) {
	company := rig.New(t)
	device, service := running(t, company, uploading("all"))
	for _, command := range []string{"make one", "=cmd|calc", "echo \x1b[2J"} {
		bash(t, device, command)
	}
	all := await(t, company, 3)
	if text := company.Ctl("events", "-n", "2").Expect(0, "--cursor 2", `\x1b[2J`).Stdout; strings.Contains(text, "\x1b") {
		t.Errorf("%q", text)
	}
	if rest := search(t, company, "--cursor", "2").Events; len(rest) != 1 || rest[0].Seq != 1 {
		t.Errorf("%+v", rest)
	}
	rows, err := csv.NewReader(strings.NewReader(company.Ctl("events", "--csv", "--text", "CALC").Expect(0, "This covers").Stdout)).ReadAll()
	if err != nil || len(rows) != 2 || !strings.Contains(strings.Join(rows[1], ","), ",'=cmd|calc,") {
		t.Errorf("%q, %v", rows, err)
	}
	for flags, want := range map[string]int{
		"--verdict LOG": 1, "--user root --session s1 --client copilot": 3, "--device " + all[0].Device[:12]: 3, "--device " + all[0].DeviceName: 3,
		"--group " + all[0].Group: 3, "--group other": 0, "--until 1h": 0, all[0].ID: 1,
	} {
		if got := search(t, company, strings.Fields(flags)...).Events; len(got) != want {
			t.Errorf("%s finds %d", flags, len(got))
		}
	}
	company.Ctl("events", "--verdict", "allow").Expect(2, "choose one of")
	company.Ctl("events", "--since", "yesterday").Expect(2, "7d")

	follower := rig.Start(t, rig.Command(t, company.Env, "policyctl", "events", "--follow"))
	rig.Eventually(t, "the first answer", func() bool { return strings.Contains(follower.Log(), "This covers") })
	company.Server.Restart()
	service.Stop()
	device.Start()
	rig.Eventually(t, "the gap", func() bool { return strings.Contains(follower.Log(), "policyd was not listening") })
	if n := strings.Count(follower.Log(), "make one"); n != 1 {
		t.Errorf("followed an event %d times", n)
	}

	for role, exit := range map[string]int{"auditor": 0, "publisher": 2} {
		other := rig.NewAdmin(t)
		rig.WriteFiles(t, other.Home, map[string]string{"token": company.Ctl("tokens", "create", "the-"+role, "--role", role).OK()})
		other.Ctl("login", company.Server.URL, "--token-file", filepath.Join(other.Home, "token")).OK()
		other.Ctl("events", "--text", "by "+role).Expect(exit)
		other.Ctl("events", "erase", all[0].ID, "--yes").Expect(2, "admin role")
	}
	company.Ctl("events", "erase", all[0].ID, "--yes").Expect(0, "Erased 1 event.")
	company.Ctl("events", "erase", "--user", "root", "--yes").Expect(0, "Erased 2 events.")
	company.Ctl("events", "--user", "root").Expect(0, "No stored event matches", "had policyd stopped")
	company.Ctl("audit").Expect(0, "by auditor", "user=root: 2 erased")
}
