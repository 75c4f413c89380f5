package e2e

import (
	"html"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/guard/event"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

// pageReader reads the dashboard as its admin, with no browser.
type pageReader struct {
	*rig.Company
	t    *testing.T
	read func(page string) string
}

func newPageReader(t *testing.T) pageReader {
	company := rig.New(t)
	return pageReader{company, t, company.Server.Dashboard()}
}

// shows returns a page's HTML, which must have each text, or lack it if the text starts with "!".
func (r pageReader) shows(page string, texts ...string) string {
	r.t.Helper()
	shown := html.UnescapeString(r.read(page))
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == unwanted {
			r.t.Errorf("%q: want %q to be there: %t\n%s", page, text, !unwanted, shown)
		}
	}
	return shown
}

func (r pageReader) push(model string, args ...string) {
	r.Push(map[string]string{
		"managed-settings.json": `{"allowManagedHooksOnly": true, "model": "` + model + `"}`,
		"policy.yaml":           "rollout:\n  stages:\n    - {percent: 100, soak: 1h}\n",
		"guard.yaml":            "mode: deny\nrules:\n  no-drop: {program: [dropdb], reason: It loses data}\n",
	}, args...).OK()
}

func (r pageReader) join(n int) []*fleetsim.Device {
	token := testfleet.Must(wire.ParseJoinToken(rig.ReadFile(r.t, r.JoinToken())))
	fleet := fleetsim.Fleet{Via: &http.Transport{}}
	return testfleet.Must(fleet.Join(r.t.Context(), token, n, fleetsim.Laptop))
}

func TestPagesNameEachStepOfARollout(t *testing.T) {
	t.Parallel()
	r := newPageReader(t)
	r.push("first", "--now")
	device := r.join(1)[0]
	r.push("second")
	testenv.Check(t, device.Sync(t.Context(), 0))
	r.shows("rules", `policy?release=1"`, "!(other)")
	r.shows("", ">Halt<", "policyctl rollout abort", "!>Abort<")
	for _, action := range []string{"pause", "resume", "halt"} {
		r.Ctl("rollout", action, "--yes").OK()
	}
	testenv.Check(t, device.Sync(t.Context(), 0))
	rig.Eventually(t, "the device to go back", func() bool { return strings.Contains(r.shows("rollout"), "1 gone back") })
	r.shows("rollout", "0 still to go back", "!yet to report")
	r.shows("devices?only=stage&stage=1&name=without&page=99", "sim-000000", "!Page 99")

	r.Ctl("rollout", "abort", "--yes").OK()
	r.shows("", "aborts the rollout of release 2")
	r.shows("release?version=3", "What changes for devices", `"second" -> "first"`, "publisher key")
	r.push("fourth", "--overwrite")
	r.Ctl("rollout", "promote", "--all", "--yes").OK()
	r.Ctl("rollback", "--yes").OK()
	r.shows("release?version=6", "What changes for devices", `"fourth" -> "first"`)
	r.shows("audit?q=abort", "release 3 under", "!release 6 under")
	r.shows("audit?q=promote", "release 5 under")
	r.shows("audit?q=rollback", "release 6 under trust root 1: is a rollback")
}

func TestARuleCountLinksOnlyToItsOwnList(t *testing.T) {
	t.Parallel()
	r := newPageReader(t)
	r.push("first", "--now")
	device := r.join(1)[0]
	testenv.Check(t, device.Sync(t.Context(), 0))
	testenv.Check(t, device.Report(t.Context(), func(report *attest.Report) {
		report.Activity.Rules = map[string]attest.RuleCount{"no-drop": {Logged: 82}, "(other)": {Denied: 1}}
	}))
	var records []event.Record
	for _, daysAgo := range []int{2, 1, 3} {
		call := event.Event{Format: event.Format, Kind: event.Tool, ID: event.NewID(), Command: strings.Repeat("x", daysAgo), Decision: event.Deny}
		call.Matches = []event.Match{{Rule: "no-drop", Action: event.Log}, {Rule: "another", Action: event.Deny}}
		records = append(records, event.Record{Time: time.Now().AddDate(0, 0, -daysAgo), Event: call})
	}
	testenv.Check(t, device.Upload(t.Context(), records))
	r.shows("", ">82</td>", "own totals since they joined", "!events?rule=", "did not name", "!rule?name=%28other")
	link := regexp.MustCompile(`href="([^"]+)"><b>3</b> only logged`).FindStringSubmatch(r.shows("rule?name=no-drop"))
	if link == nil {
		t.Fatal("the rule's page does not count 3")
	}
	if listed := strings.Join(regexp.MustCompile(`<code>x+ `).FindAllString(r.shows(link[1]), -1), ""); listed != "<code>x <code>xx <code>xxx " {
		t.Errorf("%s lists %s", link[1], listed)
	}
}

func TestTheFateOfEachProposalIsInTheAuditTrail(t *testing.T) {
	t.Parallel()
	r, second := newPageReader(t), rig.NewAdmin(t)
	r.push("first", "--now")
	rig.WriteFiles(t, second.Home, map[string]string{"token": r.Ctl("tokens", "create", "second", "--role", "admin").OK()})
	second.Ctl("login", r.Server.URL, "--token-file", filepath.Join(second.Home, "token")).OK()
	rig.WriteFiles(t, r.Home, map[string]string{"second.pub": second.Ctl("keys", "new", "--name", "second").OK()})
	r.Ctl("keys", "add", filepath.Join(r.Home, "second.pub"), "--yes").OK()
	r.Ctl("keys", "threshold", "publisher", "2", "--yes").OK()
	second.Ctl("approve", "--yes").OK()
	r.shows("audit?q=replace+proposal", "No entry matches")

	r.push("second", "--overwrite", "--message", "Another model")
	r.shows("releases", "waiting for approval: “Another model”. It changes the policy at once")
	r.Ctl("block", "--mcp", "notes", "--reason", "It leaks", "--yes").OK()
	r.shows("audit?q=replace+proposal", `"Another model", signed by admin, gives way to`)
	second.Ctl("approve", "--reject").OK()
	r.shows("audit?q=reject", "after release 3", "notes", "signed by admin")
}
