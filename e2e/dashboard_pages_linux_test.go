package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

// office is a company with 90 days of history, and a browser that its admin has signed in to.
type office struct {
	*browser
	*rig.Company
	devices map[string]bundle.DeviceID
	spare   []bundle.DeviceID
}

const longHostName = "a-very-long-host-name-of-a-build-machine.engineering.europe.example.com"

func openOffice(t *testing.T) *office {
	const day = 24 * time.Hour
	past, now := rig.NewPast(t), time.Now().UTC().Add(-time.Minute)
	start := now.Add(-90 * day)
	past.Release(start.Add(-day), "The first policy", past.Bundle("first"), func(m *bundle.Manifest) { m.GitCommit = strings.Repeat("5e", 20) + "-dirty" })
	past.StoreReleases()
	o := &office{devices: map[string]bundle.DeviceID{}}
	var all []*testfleet.Device
	join := func(name string, at time.Time) *testfleet.Device {
		d := past.Join(name, "SN-"+name, at)
		o.devices[name], all = d.ID, append(all, d)
		return d.Install(at).Session("1.0.102")
	}
	flapping := join("flapping", start)
	for n := range time.Duration(60) {
		at := start.Add((n + 1) * day)
		flapping.Until(at).Install(at.Add(time.Second), attest.Drift{Kind: "hooks", Path: fmt.Sprintf("/etc/file-%d", n), Change: "edited", Found: at})
	}
	flapping.Until(now)
	commuter := join("commuter", start)
	for n := range time.Duration(90) {
		commuter.Run(start.Add(n*day), start.Add(n*day+9*time.Hour))
	}
	commuter.Status.Facts.Machine = "another machine"
	commuter.Report(now)
	join("asleep", start).Until(start.Add(day))
	join(longHostName, start).Until(now).Tamper(now.Add(time.Second))
	join("Brand-new", now)
	renamed := join("old-name", start).Until(now)
	renamed.Status.Facts.Name = "middle-name"
	renamed.Report(now)
	renamed.Status.Facts.Name = "alpha"
	renamed.Status.Findings.Foreign = []attest.Source{{Path: "/etc/github-copilot/policy.d/scanner.json"}}
	renamed.Report(now.Add(time.Second))
	full := join("full-disk", start).Until(now)
	full.Status.Failure = &attest.Failure{Summary: problem.Summary{Code: "disk-full", Cause: "/tmp/x has no space", Remedy: "free some space"}}
	full.Report(now.Add(time.Second))
	watcher := join("watcher", now)
	watcher.Status.ReportOnly, watcher.Status.Findings.Items = true, nil
	watcher.Report(now.Add(time.Second))
	for i := range 140 {
		o.spare = append(o.spare, join(fmt.Sprintf("spare-%03d", i), now).ID)
	}
	past.StoreDevices(all...)
	o.Company = &rig.Company{Admin: past.Admin, Server: past.Serve()}
	o.browser = &browser{t: t, ctx: startChromium(t), home: o.Server.URL + "/"}
	o.open("")
	o.press("[name=token]", o.Server.Token()+kb.Enter)
	o.sees("admin · admin")
	return o
}

// shows opens a page, which must have each text, or lack it if the text starts with "!".
func (o *office) shows(page string, texts ...string) {
	o.t.Helper()
	o.open(page)
	shown := strings.Join(strings.Fields(o.evaluate(`document.querySelector("main").innerText`)), " ")
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == unwanted {
			o.t.Errorf("%q: want %q to be there: %t\n%.1500s", page, text, !unwanted, shown)
		}
	}
}

func (o *office) device(name string) string { return "device?id=" + string(o.devices[name]) }

func (o *office) checkDevices() {
	o.shows(o.device("full-disk"), "/tmp/x has no space", "free some space", "still has release 1", "Could not install")
	if first := o.evaluate(`getComputedStyle(document.querySelector(".notice"), "::first-letter").textTransform`); first != "none" {
		o.t.Errorf("a device's own words are changed to %s", first)
	}
	o.shows(o.device("commuter")+"&days=90", "(unobserved for 55.6 days of it)", "!Page 1")
	o.shows(o.device("watcher"), "Only compared with", "!Installed")
	o.shows(o.device("Brand-new"), "too short a time", "!0%")
	o.shows(o.device("flapping")+"&days=90", "Page 1 of 2", "/etc/file-59", "!/etc/file-0 ")
	o.press(".timeline [rel=next]", kb.Enter)
	o.sees("Page 2 of")
	o.shows(o.device("flapping")+"&days=90&drifts=2", "/etc/file-0 ")

	o.shows("devices", "Devices 148", "Page 1 of 3")
	ids := `"` + strings.Join(strings.Fields(strings.Trim(fmt.Sprint(o.spare), "[]")), `","`) + `"`
	if status, reply := o.Server.Call(o.Server.Token(), http.MethodPost, api.StandingPath, `{"standing": "retired", "devices": [`+ids+`]}`); status != http.StatusOK {
		o.t.Fatal(reply)
	}
	rig.WriteFiles(o.t, o.Home, map[string]string{"list.csv": "Device name,Serial number,Primary user UPN\nAsset 4711,SN-asleep,sleeper@example.com\nin-a-drawer,DRAWER01,keeper@example.com\n"})
	o.Ctl("inventory", "add", filepath.Join(o.Home, "list.csv")).OK()
	o.shows("", "of 9 machines", "All 5")
	o.shows("devices", "Devices 9", "in-a-drawer unenrolled DRAWER01 keeper@example.com", "asleep sleeper@example.com")
	o.shows(o.device("asleep"), "Owner sleeper@example.com")
	o.open("")
	if first := o.evaluate(`[...document.querySelectorAll("td .state")].slice(0, 3).map(s => s.innerText)`); !strings.HasPrefix(first, "failed,drifted,") {
		o.t.Errorf("the first that need attention: %s", first)
	}
	o.press(`[href$="only=cloned"]`, kb.Enter)
	o.sees("whose key was seen on another machine", "commuter")
	o.shows("devices?only=attention", "need attention 5")
	o.press("summary", kb.Enter)
	o.sees("Not heard from for too long")
	for text, found := range map[string]string{"drawer": "in-a-drawer", "asset+47": "asleep", "old-name": "alpha", "middle": "alpha", "keeper": "in-a-drawer", "spare-007": "spare-007 retired"} {
		o.shows("devices?q="+text, "Devices 1 ", found)
	}
	o.shows(o.device("spare-007"), "spare-007 retired", "not counted")
	o.shows("devices?state=Failed", "Devices 1 ", "full-disk")
	o.shows("devices?state=broken", `no state "broken"`)
	o.shows("devices?state=unenrolled&os=linux", "Devices 0", "!in-a-drawer")
	o.open("devices?state=compliant")
	if names := o.evaluate(`[...document.querySelectorAll("td a")].map(a => a.innerText)`); names != "alpha,Brand-new,commuter,flapping" {
		o.t.Errorf("the order of names: %s", names)
	}
}

// checkAuditTrail follows the retirement of many devices at once.
func (o *office) checkAuditTrail() {
	var entries []string
	for page := "audit?q=RETIRE"; page != "undefined" && len(entries) < 500; page = o.evaluate(`document.querySelector("[rel=next]")?.href.split("/").pop()`) {
		o.open(page)
		entries = append(entries, strings.Split(o.evaluate(`[...document.querySelectorAll("td.wide")].map(c => c.innerText).join("|")`), "|")...)
	}
	slices.Sort(entries)
	if shown, different := len(entries), len(slices.Compact(entries)); shown != len(o.spare) || different != shown {
		o.t.Errorf("the audit trail pages %d entries as %d, of which %d differ", len(o.spare), shown, different)
	}
	o.sees("Page 3", "First")
	o.shows("audit?who=nobody", "No entry matches")
	o.shows("audit?q=%25", "No entry matches")
	o.Ctl("tokens", "create", "Policy-Server", "--role", "auditor").Expect(2, "choose another name")
	o.Ctl("tokens", "create", "Admin", "--role", "auditor").Expect(2, "called admin already")
	statuses := make([]int, 8)
	var requests sync.WaitGroup
	for i := range statuses {
		requests.Go(func() {
			statuses[i], _ = o.Server.Call(o.Server.Token(), http.MethodPost, api.TokensPath, `{"name": "twin", "role": "auditor"}`)
		})
	}
	requests.Wait()
	if slices.Sort(statuses); statuses[0] != http.StatusOK || statuses[1] != http.StatusConflict {
		o.t.Errorf("requests for one name at once: %v", statuses)
	}
}

func (o *office) join(fleet *fleetsim.Fleet, n int, facts func(int) attest.Facts) []*fleetsim.Device {
	token, err := wire.ParseJoinToken(rig.ReadFile(o.t, o.JoinToken()))
	testenv.Check(o.t, err)
	devices, err := fleet.Join(o.t.Context(), token, n, facts)
	testenv.Check(o.t, err)
	return devices
}

// push publishes a staged release.
func (o *office) push(model, notes string) {
	o.Push(map[string]string{
		"managed-settings.json": `{"allowManagedHooksOnly": true, "model": "` + model + `"}`, "instructions/notes.md": notes,
		"policy.yaml": "rollout:\n  stages:\n    - {percent: 100, soak: 1h}\n",
		"guard.yaml":  "mode: deny\nrules:\n  no-drop: {program: [dropdb], reason: It loses data}\n",
	}, "--overwrite").OK()
}

// checkRollouts lets a colleague halt a rollout that the page shows as paused, and then fails another.
func (o *office) checkRollouts() *fleetsim.Device {
	o.push("second", "- kept\n- old\n")
	o.shows("releases", "rollout running", "in force", "5e5e5e5e5e5e-dirty")
	o.open("")
	o.press("#pause", kb.Enter)
	o.sees("paused by admin")
	if focused := o.evaluate(`document.activeElement.id`); focused != "rollout" {
		o.t.Errorf("after Pause the focus is on %q", focused)
	}
	stale := o.evaluate(`(resume.focus(), new URLSearchParams(new FormData(resume.form, resume)))`)
	o.Ctl("rollout", "resume").OK()
	o.Ctl("rollout", "pause").OK()
	if status := o.steer(stale); status != "409" {
		o.t.Errorf("resuming a later pause: %s", status)
	}
	o.Ctl("rollout", "halt").OK()
	o.sees("admin halted it") // although the focus is in the panel
	if status := o.steer(stale); status != "409" {
		o.t.Errorf("resuming after a halt: %s", status)
	}
	o.shows("releases", "rollout halted")
	o.shows("", "Signatures Release 2")
	o.Ctl("rollout", "abort", "--yes").OK()
	o.sees("Release 3 aborts the rollout of release 2") // with no reload
	if signed := o.evaluate(`[...document.querySelectorAll("h2")].pop().textContent`); signed != "Signatures Release 3" {
		o.t.Errorf("after the abort the overview says %q", signed)
	}
	if status := o.steer(stale); status != "409" {
		o.t.Errorf("resuming after an abort: %s", status)
	}

	fleet := fleetsim.Fleet{Via: &http.Transport{}, Fail: func(_ attest.Facts, index *bundle.Index) error {
		if index.GuardLevel == 0 {
			return nil
		}
		return problem.New("disk-full", "free some space", "no space left")
	}}
	devices := o.join(&fleet, 1, fleetsim.Laptop)
	o.push("fourth", "- kept\n- new\n")
	testenv.Check(o.t, devices[0].Sync(o.t.Context(), 0))
	o.shows("rollout", "no space left", "free some space", "sim-000000")
	o.shows("releases", "rollout aborted", "aborts the rollout of release 2")
	o.shows("release?version=4", "in place of that of release 3", "from the policy of Release 3", `~ setting model: "first" -> "fourth"`, "+ guard rule no-drop", "!second")
	o.shows("audit?q=rollout", "pause rollout", "resume rollout", "halt rollout")
	o.shows("audit?q=publish", "aborts the rollout of release 2")
	o.shows("policy?release=4", "rollout halted", `model "fourth"`, "no-drop deny, program=dropdb", "guard/instructions.md")
	o.shows("release?version=1", "What devices get", `+ setting model: "first"`, "5e5e-dirty")
	o.shows("policy?release=1&file=check.sh", "# first")
	return devices[0]
}

func (o *office) checkEvents(device *fleetsim.Device) {
	var records []event.Record
	for i, command := range []string{"git status", "dropdb orders", "echo " + hostileName, "dropdb users"} {
		e := event.Event{Format: event.Format, Kind: event.Tool, ID: fmt.Sprint("abcdefghjkm", i), Client: "claude", Session: "s1", Tool: "bash", Command: command, Outcome: event.Ran}
		if strings.HasPrefix(command, "dropdb") {
			e.Decision, e.Outcome, e.Matches = event.Deny, event.Denied, []event.Match{{Rule: "no-drop", Action: event.Deny}}
		}
		records = append(records, event.Record{Time: time.Now().AddDate(0, 0, 2*i-6), User: "dev", UID: "1000", Event: e})
	}
	testenv.Check(o.t, device.Upload(o.t.Context(), records))
	o.shows("events", hostileName, "Every call is now uploaded from 1,")
	o.shows("events?q=ORDERS&verdict=deny", "policyctl grant --event abcdefghjkm1", "!dropdb users")
	o.open("events?session=s1")
	if first := o.evaluate(`document.querySelector("td code").innerText.trim()`); first != "git status" {
		o.t.Errorf("the session starts with %q", first)
	}
	o.shows("rule?name=no-drop", "2 denied", "dev sim-000000", "dropdb users")
	o.shows("audit?q=search+events", `verdict "deny"`, "with no filter", "REDACTED", "!ORDERS")
	o.Ctl("block", "--mcp", "notes", "--reason", "It leaks", "--yes").OK()
	o.shows("rules", "It leaks", "policyctl directives end block-5", "no-drop")
	o.shows("clients", "copilot", "1.0.102 on", "1.0.0", "policy.d/scanner.json Linux 1")
	o.shows("devices?only=foreign&name=/etc/github-copilot/policy.d/scanner.json", "scanner.json 1", "alpha")
	o.shows("devices?agent=1.0.0", "flapping", "!in-a-drawer")
}

// checkLaterReleases pushes over a halted release, which devices never ran.
func (o *office) checkLaterReleases() {
	o.push("sixth", "- kept\n- newer\n")
	o.shows("release?version=6", "in place of that of release 3", "from the policy of Release 3", `"first" -> "sixth"`, "!fourth")
	o.Push(map[string]string{"policy.yaml": "{}", "instructions/notes.md": "- kept\n- newest\n"}, "--overwrite", "--now").OK()
	o.Push(map[string]string{"instructions/notes.md": "- kept\n- last\n"}, "--overwrite", "--now").OK()
	o.open("releases")
	o.press("td a", kb.Enter)
	o.sees("What changes for devices")
	if removed := o.evaluate(`[...document.querySelectorAll("#summary .removed")].map(l => l.innerText)`); !strings.Contains(removed, "newest") || strings.Contains(removed, "kept") {
		o.t.Errorf("the red lines: %s", removed)
	}
	o.Ctl("rollback", "7", "--yes").OK()
	o.shows("releases", "is a rollback to the policy of release")
	o.shows("audit?q=publish", "is a rollback to the policy of release")
	o.shows("releases", "rollout superseded")
}

func (o *office) checkReports() {
	date := func(days int) string { return time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }
	o.shows("report?format=csv&from="+date(-3)+"&to="+date(-9), "its end at "+date(-9), "Over a period")
	o.shows("report?format=csv&at=soon", `cannot read "soon"`)
	name := o.evaluate(`(x => (x.open("GET", "report?format=csv&at=` + date(-5) + `", false), x.send(), x.getResponseHeader("Content-Disposition")))(new XMLHttpRequest)`)
	if !strings.Contains(name, date(-5)) {
		o.t.Errorf("the report for %s: %s", date(-5), name)
	}
}

// checkEveryPage looks at each page at both widths.
func (o *office) checkEveryPage() {
	for _, page := range []string{
		"", "devices", "devices?only=stage", o.device("full-disk"), o.device("flapping"), o.device(longHostName), "clients", "rules", "rule?name=no-drop",
		"events", "events?session=s1", "rollout", "releases", "release?version=4", "release?version=13", "release?version=16",
		"policy?release=4", "policy?release=1&file=check.sh", "reports", "report?format=csv&at=soon", "audit?q=r", "signin", "missing",
	} {
		o.open(page)
		o.checkAccessible()
	}
}

func TestDashboardPages(t *testing.T) {
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		t.Run(database, func(t *testing.T) {
			if database == "PostgreSQL" {
				t.Setenv("POLICY_SERVER_DATABASE", testenv.StartPostgres(t).NewDatabase())
			}
			t.Setenv("TZ", "Asia/Tokyo") // the pages must not follow the server's zone
			o := openOffice(t)
			o.checkDevices()
			o.checkAuditTrail()
			o.checkReports()
			o.checkEvents(o.checkRollouts())
			o.checkLaterReleases()
			o.checkCounts()
			o.checkWithoutJavaScript()
			o.checkSignedActions()
			if database == "SQLite" {
				o.checkEveryPage()
			}
			o.open("")
			o.Server.Stop()
			o.sees("This page cannot refresh")
		})
	}
}
