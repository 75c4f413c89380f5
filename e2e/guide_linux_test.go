package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)(?: title=\"([^\"]+)\")?\n(.*?)```")
	asksFirst = regexp.MustCompile(`^policyctl (push|approve|block|grant|directives end|keys add|keys threshold)\b`)
	eventID   = regexp.MustCompile(`"id": ?"(\w{12})"`)
)

// reader does what a page of the manual says. A block's title names who runs its commands, or the file that it is.
type reader struct {
	t      *testing.T
	dir    string // the working folder of every command
	people map[string]*rig.Admin
	// before runs ahead of each command, and returns it with this test's values in place of the page's examples.
	before func(who, command string) string
	// transcript has the commands and their output.
	transcript strings.Builder
}

func (r *reader) follow(page string) {
	for _, block := range codeBlock.FindAllStringSubmatch(rig.ReadFile(r.t, "../docs/"+page), -1) {
		language, title, text := block[1], block[2], block[3]
		switch {
		case title == "":
			r.t.Errorf("a block of %s has no title, so it is not tested:\n%s", page, text)
		case language == "sh" || language == "console":
			for line := range strings.Lines(text) {
				if command, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ "); prompted || language == "sh" {
					r.run(title, r.before(title, command))
				}
			}
		default:
			file, appended := strings.CutPrefix(title, "end of ")
			if text = r.before(file, text); appended {
				text = rig.ReadFile(r.t, filepath.Join(r.dir, file)) + text
			}
			rig.WriteFiles(r.t, r.dir, map[string]string{file: text})
		}
	}
}

// run skips an empty command, which [reader.before] has carried out itself.
func (r *reader) run(who, command string) {
	if command == "" {
		return
	}
	if asksFirst.MatchString(command) {
		command += " --yes"
	}
	env := append([]string{"PATH=" + testenv.Binaries(r.t) + ":" + os.Getenv("PATH")}, r.people[who].Env...)
	cmd := rig.Command(r.t, env, "/bin/sh", "-c", command)
	cmd.Dir = r.dir
	r.transcript.WriteString("$ " + command + "\n" + rig.Run(r.t, cmd).OK())
}

func (r *reader) expect(texts ...string) {
	r.t.Helper()
	r.t.Log(r.transcript.String())
	for _, text := range texts {
		if !strings.Contains(r.transcript.String(), text) {
			r.t.Errorf("no command printed %q", text)
		}
	}
}

// awaitEvent returns the id of an event that the filters select, once the server has one.
func awaitEvent(t *testing.T, admin *rig.Admin, filters ...string) (id string) {
	t.Helper()
	rig.Eventually(t, "the event", func() bool {
		match := eventID.FindStringSubmatch(admin.Ctl(append([]string{"events", "--json"}, filters...)...).OK())
		if match != nil {
			id = match[1]
		}
		return match != nil
	})
	return id
}

// developer makes Copilot's calls on a device, and has a home in which the guard keeps denials.
type developer struct {
	*rig.Admin

	t      *testing.T
	device *rig.Device
}

func newDeveloper(t *testing.T, device *rig.Device) developer {
	return developer{Admin: &rig.Admin{Env: []string{"HOME=" + t.TempDir(), "XDG_CACHE_HOME="}}, t: t, device: device}
}

// await repeats a call until the guard's answer is, or is not, a denial.
func (d developer) await(denied bool, tool, command string) {
	d.t.Helper()
	rig.Eventually(d.t, "the guard's verdict on "+tool+" "+command, func() bool {
		hook := rig.Decode[struct {
			Hooks map[string][]struct {
				Exec string
				Args []string
			}
		}](d.t, rig.ReadFile(d.t, d.device.HooksFile())).Hooks["preToolUse"][0]
		cmd := exec.Command(hook.Exec, hook.Args...)
		cmd.Env = d.Env
		cmd.Stdin = strings.NewReader(plainjson.Line(map[string]any{"cwd": d.device.Root, "toolName": tool, "toolArgs": map[string]string{"command": command}}))
		return strings.Contains(rig.Run(d.t, cmd).OK(), `"deny"`) == denied
	})
}

func TestTheGuide(t *testing.T) {
	testenv.Root(t)
	var server *rig.Server
	admin, device := rig.NewAdmin(t), rig.NewDevice(t)
	dev := newDeveloper(t, device)
	r := &reader{t: t, dir: t.TempDir(), people: map[string]*rig.Admin{"admin": admin, "second admin": rig.NewAdmin(t), "CI": rig.NewAdmin(t), "device": dev.Admin}}
	r.before = func(who, command string) string {
		switch {
		case who == "server":
			server = rig.StartServer(t, "", strings.Fields(strings.TrimPrefix(command, "policy-server serve --data data"))...)
			rig.WriteFiles(t, r.dir, map[string]string{"admin.token": server.Token()})
			return ""
		case who == "CI":
			keys, _ := filepath.Glob(filepath.Join(r.dir, "ci-home/keys/*"))
			r.people[who].Env = append(r.people[who].Env, "POLICYCTL_KEY="+keys[0])
		case command == "policyctl status":
			device.Start()
			rig.Eventually(t, "the device's report", func() bool { return admin.Status().States[attest.Compliant] == 1 })
		case strings.Contains(command, "replay"):
			dev.await(false, "bash", "sudo id")
			awaitEvent(t, admin, "--verdict", "log")
		case strings.Contains(command, "grant"):
			dev.await(true, "bash", "sudo id")
			command = strings.Replace(command, "ID", awaitEvent(t, admin, "--verdict", "deny"), 1)
		case strings.Contains(command, "tokens create second"):
			dev.await(false, "bash", "sudo id")
		}
		return strings.NewReplacer("https://policy.example.com", server.URL, "sudo policyd", "policyd --root "+device.Root).Replace(command)
	}
	r.follow("guide.md")
	r.expect("1 compliant", "newly deny 1 call", "waiting for approval", "git-clean")
	for _, slot := range []client.Slot{client.CopilotHooks, client.ClaudeSettings, client.CodexRequirements} {
		if !strings.Contains(rig.ReadFile(t, device.Place(slot).Path), "policy-guard") {
			t.Errorf("%s lacks the guard", slot)
		}
	}
}

// enforcing returns a company whose one device denies what the pack for databases matches.
func enforcing(t *testing.T, upload string) (*rig.Company, developer) {
	t.Helper()
	testenv.Root(t)
	company := rig.New(t)
	company.Push(enforcingPolicy(upload)).OK()
	return company, newDeveloper(t, startDevice(company))
}

func enforcingPolicy(upload string) map[string]string {
	return map[string]string{
		"managed-settings.json": `{"allowManagedHooksOnly": true}`,
		"guard.yaml":            "mode: deny\npacks: [databases]\nrules: {sql-drop: {action: deny}}\ncontact: https://help.example.com/agents\naudit: {upload: " + upload + "}\n",
	}
}

const dropTable = "psql -c 'drop table old_orders'"

func TestTheIncidentPage(t *testing.T) {
	company, dev := enforcing(t, "matches")
	r := &reader{t: t, dir: t.TempDir(), people: map[string]*rig.Admin{"admin": company.Admin, "developer": dev.Admin}}
	var denial string
	r.before = func(_, command string) string {
		switch {
		case strings.HasPrefix(command, "policyctl block"):
			dev.await(false, "notes-search", "")
			awaitEvent(t, company.Admin, "--kind", "mcp-use")
		case strings.Contains(command, "mcp-servers"):
			dev.await(true, "notes-search", "")
			awaitEvent(t, company.Admin, "--verdict", "deny")
		case command == "policyd why":
			dev.await(false, "notes-search", "")
			dev.await(true, "bash", dropTable)
			denial = awaitEvent(t, company.Admin, "--rule", "sql-drop")
		case strings.Contains(command, "grant sql-drop"):
			dev.await(false, "bash", dropTable)
		}
		return strings.NewReplacer("block-12", "block-2", "7k2m9x4qd1vb", denial, "policyd why", "policyd why --root "+dev.device.Root).Replace(command)
	}
	r.follow("incidents.md")
	r.expect("blocks MCP tool notes-*, with no end", "In force on 1 of 1", "notes-search",
		"policyctl grant --event "+denial+` --for 1d --reason "WHY YOU NEED IT"`, "Contact: https://help.example.com/agents")
}

func TestTheDevelopersPage(t *testing.T) {
	company, dev := enforcing(t, "none")
	page := rig.ReadFile(t, "../docs/developers.md")
	for i, step := range []struct{ upload, row string }{
		{"none", "no commands or prompts"}, {"matches", "calls that meet a rule"}, {"all", "all that the audit log records"},
	} {
		company.Push(enforcingPolicy(step.upload)).OK()
		dev.device.AwaitRelease(int64(i + 1))
		dev.await(false, "bash", "echo "+step.upload)
		dev.await(true, "bash", dropTable+" "+step.upload)
		r := &reader{t: t, dir: t.TempDir(), people: map[string]*rig.Admin{"developer": dev.Admin}}
		r.before = func(_, command string) string {
			return strings.Replace(command, "policyd", "policyd --root "+dev.device.Root, 1)
		}
		r.follow("developers.md")
		r.expect("Protected", step.row, "sql-drop", "send your admin")
		if !strings.Contains(page, "| "+step.row+" |") {
			t.Errorf("the page has no row for %q", step.row)
		}
	}
	awaitEvent(t, company.Admin, "--text", dropTable+" all")
	uploaded := company.Ctl("events").OK()
	for command, want := range map[string]bool{
		"echo none": false, dropTable + " none": false, "echo matches": false, dropTable + " matches": true, "echo all": true,
	} {
		if strings.Contains(uploaded, command) != want {
			t.Errorf("uploaded %q: want %v in\n%s", command, want, uploaded)
		}
	}
}

func TestTheImportPage(t *testing.T) {
	testenv.Root(t)
	const (
		oldHooks = `{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"/opt/corp/hooks/check.sh"}]}}`
		oldLock  = `{"permissions": {"disableBypassPermissionsMode": "disable"}}`
	)
	company, model := rig.New(t), t.TempDir()
	r := &reader{t: t, dir: t.TempDir(), people: map[string]*rig.Admin{"admin": company.Admin}}
	company.Push(rig.Settings("auto")).OK()
	device := company.Join()
	rig.WriteFiles(t, r.dir, map[string]string{"policy/policy.yaml": "clients: [copilot]\n"})
	deployed := map[string]string{
		"etc/github-copilot/policy.d/audit.json": oldHooks, "etc/github-copilot/managed-settings.json": oldLock, "opt/corp/hooks/check.sh": "#!/bin/sh\n",
	}
	rig.WriteFiles(t, model, deployed)
	testenv.Check(t, os.Chmod(filepath.Join(model, "opt/corp/hooks/check.sh"), 0o755))
	deployed["etc/github-copilot/policy.d/other.json"] = `{"version":1,"hooks":{}}`
	deployed["etc/github-copilot/managed-settings.json"] = strings.Replace(oldLock, "{", `{"model": "auto",`, 1)
	rig.WriteFiles(t, device.Root, deployed)
	digest := string(bundle.Sum([]byte(oldHooks)))
	r.before = func(_, command string) string {
		if strings.Contains(command, "devices files") {
			device.Start()
			rig.Eventually(t, "the conflict", func() bool { return company.Status().States[attest.Conflict] == 1 })
		}
		return strings.NewReplacer("import / ", "import "+model+" ", "DIGEST", digest).Replace(command)
	}
	r.follow("import.md")
	r.expect(digest, "policy.d/other.json", "model is lost", "permissions.disableBypassPermissionsMode gets the policy's value")
	if _, err := os.Stat(filepath.Join(device.HooksDir, "audit.json")); err == nil {
		t.Error("the hand-deployed hook file is still there")
	}
	for slot, want := range map[client.Slot]string{client.CopilotHooks: "scripts/audit/check.sh", client.CopilotSettings: "disableBypassPermissionsMode"} {
		if !strings.Contains(rig.ReadFile(t, device.Place(slot).Path), want) {
			t.Errorf("%s lacks %s", slot, want)
		}
	}
}

func TestWaitingEndsAtALongSoak(t *testing.T) {
	testenv.Root(t)
	company := rig.New(t)
	company.Push(withPilot("")).OK()
	startDevice(company, "--group", "pilot")
	company.Push(withPilot(noMake), "--wait", "--until-soak").Expect(0, "stage 1 of 2", "soaking until")
	company.Ctl("rollout", "promote", "--yes", "--wait").Expect(0, "is rolled out")
}
