package audit_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/testfleet"
)

// hostile is a formula, markup, Markdown and a terminal escape.
const hostile = "=cmd()<script>alert(1)</script>[x](y)\x1b[2J\",;@SUM(1)"

// The quarter is the 90 days from start.
var start = time.Now().UTC().Truncate(day).Add(-100 * day)

func on(n int, more time.Duration) time.Time { return start.Add(time.Duration(n)*day + more) }
func date(n int) string                      { return on(n, 0).Format(time.DateOnly) }

// scriptQuarter plays out an exception from day 20 to 30, a release on day 50 and its rollback on day 52.
// Machines that are always on take a minute to pick up a change.
func scriptQuarter(w *world) {
	join := func(name string) *testfleet.Device { return w.Join(name, "SN-"+strings.ToUpper(name), on(-10, 0)) }
	steady, laptop, drifter, silent, failed, excepted := join("steady"), join("laptop"), join("drifter"), join("silent"), join("failed"), join("excepted")
	outranked := w.Join(hostile, "SN-OUTRANKED", on(-10, 0))

	base := w.Bundle("base")
	w.Release(on(-11, 0), "First policy", base)
	w.Release(on(20, 0), hostile, base, testfleet.Except(excepted, w.Bundle("lifted"),
		bundle.Exception{Name: "migration", Lifts: []string{"rule:force-push"}, Reason: hostile, Until: on(30, 0)}))
	w.Release(on(50, 0), "Stricter hooks", w.Bundle("strict"))
	w.Release(on(52, 0), "Roll back", base)

	all := []*testfleet.Device{steady, laptop, drifter, silent, failed, excepted, outranked}
	for _, d := range all {
		d.Install(on(-10, 0))
	}
	follow := func(d *testfleet.Device, days ...int) *testfleet.Device {
		for _, n := range days {
			d.Until(on(n, -10*time.Minute)).Install(on(n, time.Minute))
		}
		return d
	}
	follow(steady, 50, 52).Session("1.0.102").Until(on(95, 0))
	follow(excepted, 20, 30, 50, 52).Until(on(95, 0))
	silent.Until(on(40, 0))

	for n := -9; n < 95; n++ { // nine to five
		if n == 50 || n == 52 {
			laptop.Install(on(n, 9*time.Hour))
		}
		laptop.Run(on(n, 9*time.Hour), on(n, 17*time.Hour))
	}

	repaired := on(10, 30*time.Second)
	drifter.Until(on(10, -time.Minute)).Install(repaired, attest.Drift{Kind: "hooks", Path: testfleet.HooksPath, Change: "deleted", Found: on(10, 0), Repaired: repaired})
	follow(drifter, 50, 52).Until(on(60, -time.Minute)).Tamper(on(60, 0)).Until(on(60, 90*time.Minute)).Install(on(60, 2*time.Hour)).Until(on(95, 0))

	failed.Until(on(50, 0))
	failed.Status.Release, failed.Status.Failure = 3, &attest.Failure{Summary: problem.Summary{Code: "missing-program", Cause: "jq is not installed"}}
	follow(failed.Report(on(50, time.Minute)), 52).Until(on(95, 0))

	follow(outranked, 50, 52).Session("1.0.9").Until(on(80, 0))
	outranked.Status.Findings.Conflicts = []attest.Source{{Path: "/Library/Managed Preferences/copilot.plist", Note: hostile}}
	outranked.Report(on(80, 0)).Until(on(95, 0))

	w.StoreReleases()
	w.StoreDevices(all...)
	w.write("intune.csv", "Device name,Serial number\nsteady,SN-STEADY\nlaptop,sn-laptop\ndrifter,SN-DRIFTER\nsilent,SN-SILENT\n"+
		"failed,SN-FAILED\nexcepted,SN-EXCEPTED\nrenamed,SN-OUTRANKED\nnever,SN-NEVER\n")
}

// row is a device's figures, with times in seconds.
type row struct {
	State, Outcome                                   string
	Compliant, Excepted, Pending, Breach, Unobserved float64
}

const days, hours = 86400, 3600

// want is worked out from the script. Each change of bundle costs a minute of pending.
var want = map[string]row{
	"SN-STEADY":    {"compliant", "throughout", 90*days - 120, 0, 120, 0, 0},
	"SN-LAPTOP":    {"compliant", "throughout", 90 * 8 * hours, 0, 0, 0, 90 * 16 * hours},
	"SN-DRIFTER":   {"compliant", "lapsed", 90*days - 120 - 30 - 2*hours, 0, 120, 30 + 2*hours, 0},
	"SN-SILENT":    {"silent", "unknown", 40 * days, 0, 0, 0, 50 * days},
	"SN-FAILED":    {"compliant", "lapsed", 88*days - 60, 0, 60, 2 * days, 0},
	"SN-EXCEPTED":  {"compliant", "throughout", 80*days - 180, 10*days - 60, 240, 0, 0},
	"SN-OUTRANKED": {"conflict", "lapsed", 80*days - 120, 0, 120, 10 * days, 0},
	"SN-NEVER":     {"unenrolled", "never-joined", 0, 0, 0, 0, 0},
}

// The sums of want: 508 days less 7,890 s in compliance, of 520 days observed.
var wantFigures = []string{
	"3 of 8 machines (37.5%)",
	"3 throughout, 1 unknown, 3 lapsed, 1 never-joined",
	"97.67% of 520.0 days observed; 110.0 days unobserved",
	"1 unenrolled, 1 silent, 1 conflict, 5 compliant",
	"5 of 8 (62.5%)",
	"7, of which 2 seen running",
	"2 found, 0 not repaired; repair took 60 min on average and 2.0 h at most",
	"exceptions 1, outranking sources 1, chain faults 0",
	"1 below 1.0.83",
	"Roll back (restores release 1)",
}

func TestQuarter(t *testing.T) {
	w := newWorld(t)
	scriptQuarter(w)
	server := w.Serve()
	w.ctl(0, "inventory", "add", "intune.csv", "--date", date(-5))
	w.write("later.csv", "Serial number\nSN-STEADY\n")
	w.ctl(0, "inventory", "add", "later.csv", "--date", date(90))
	quarter := []string{"--from", date(0), "--to", date(89)}

	checks := map[string]func(*testing.T, string){"json": checkJSON, "csv": checkCSV, "html": checkHTML, "oscal": checkOSCAL, "text": checkFigures}
	inEveryFormat := func(name string, args ...string) {
		for format, check := range checks {
			out, _ := w.ctl(0, slices.Concat(args, []string{"--format", format, "--min-copilot", "1.0.83"})...)
			t.Run(name+"/"+format, func(t *testing.T) {
				if check(t, out); strings.Contains(out, "\x1b") {
					t.Error("a terminal escape got through")
				}
			})
			w.check(os.WriteFile(t.ArtifactDir()+"/"+name+"."+format, []byte(out), 0o600))
		}
	}
	inEveryFormat("report", append([]string{"report"}, quarter...)...)

	for n, figures := range map[int]string{25: "1 unenrolled, 1 excepted, 6 compliant", 51: "1 unenrolled, 1 silent, 1 failed, 5 compliant"} {
		out, _ := w.ctl(0, "report", "--at", on(n, 12*time.Hour).Format(time.RFC3339))
		contains(t, out, figures)
	}
	out, _ := w.ctl(0, "report")
	contains(t, out, "5 of 7 machines", "1 of 1 (100%)", "6 enrolled devices not in it")
	w.ctl(0, "report", "--inventory", "intune.csv", "--fail-under", "62.5")
	_, why := w.ctl(1, "report", "--inventory", "intune.csv", "--fail-under", "62.6")
	contains(t, why, "5 of 8")
	w.ctl(1, append([]string{"report", "--fail-under", "38"}, quarter...)...)
	_, why = w.ctl(2, "report", "--at", "01/02/2026")
	contains(t, why, "write a date as")

	w.ctl(0, "evidence", "export", "all.evidence")
	w.ctl(0, append([]string{"evidence", "export", "quarter.evidence"}, quarter...)...)
	w.ctl(0, "inventory", "remove", date(90))
	if out, _ := w.ctl(0, "inventory", "list"); !strings.Contains(out, "intune.csv") || strings.Contains(out, "later.csv") {
		t.Errorf("the stored lists:\n%s", out)
	}

	server.Kill()
	w.check(os.RemoveAll(w.Admin.Home))
	pin := string(w.Roots[0].Digest())
	inEveryFormat("verify", "verify", "quarter.evidence", "--root", pin)
	out, why = w.ctl(0, append([]string{"verify", "all.evidence", "--json", "--min-copilot", "1.0.83"}, quarter...)...)
	checkJSON(t, out)
	contains(t, why, pin+" is not pinned")
	w.ctl(1, "verify", "all.evidence", "--root", strings.Repeat("0", 64))
	_, why = w.ctl(2, "verify", "quarter.evidence", "--from", date(-1))
	contains(t, why, "covers only")

	archive := string(testfleet.Must(os.ReadFile(w.path("quarter.evidence"))))
	w.write("edited.evidence", strings.Replace(archive, "jq is not", "jq is now", 1))
	if out, why = w.ctl(1, "verify", "edited.evidence"); out != "" || !regexp.MustCompile(`record \d+ \(attestation [0-9a-f]{32}\)`).MatchString(why) {
		t.Errorf("an edited archive gave %q and %q", out, why)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func checkFigures(t *testing.T, out string) { contains(t, out, wantFigures...) }

func checkJSON(t *testing.T, out string) {
	type share struct{ Count, Of int }
	var got struct {
		Fleet   struct{ Coverage, Held share }
		Changes []struct{ Signers []string }
		Devices []struct {
			Name, Serial, State, Outcome string
			Time                         map[string]float64
			Drifts                       []struct{ SecondsToRepair float64 }
			ExceptionDetails             []bundle.Exception
			OldCopilot, SeenRunning      bool
		}
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil {
		t.Fatal(err)
	}
	rows, remarks := map[string]row{}, []string{}
	for _, d := range got.Devices {
		rows[d.Serial] = row{d.State, d.Outcome, d.Time["compliantSeconds"], d.Time["exceptedSeconds"], d.Time["pendingSeconds"], d.Time["breachSeconds"], d.Time["unobservedSeconds"]}
		for _, drift := range d.Drifts {
			remarks = append(remarks, fmt.Sprint(d.Name, " repaired in ", drift.SecondsToRepair))
		}
		for _, e := range d.ExceptionDetails {
			remarks = append(remarks, d.Name+" because "+e.Reason)
		}
		if d.SeenRunning {
			remarks = append(remarks, fmt.Sprint(d.Name, " seen, old ", d.OldCopilot))
		}
	}
	equal(t, want, rows)
	equal(t, []string{hostile + " seen, old true", "drifter repaired in 30", "drifter repaired in 7200", "excepted because " + hostile, "steady seen, old false"}, remarks)
	contains(t, out, `"inCompliancePercent": 97.67`, `"inCompliancePercent":97.77`)
	equal(t, []share{{5, 8}, {3, 8}}, []share{got.Fleet.Coverage, got.Fleet.Held})
	if len(got.Changes) != 4 || len(got.Changes[3].Signers) != 1 {
		t.Errorf("the change history: %v", got.Changes)
	}
}

// rowOf reads figures whose names use the given separator.
func rowOf(cells map[string]string, separator string) row {
	seconds := func(name string) (n float64) {
		_, _ = fmt.Sscan(cells[name+separator+"seconds"], &n)
		return n
	}
	return row{cells["state"], cells["outcome"], seconds("compliant"), seconds("excepted"), seconds("pending"), seconds("breach"), seconds("unobserved")}
}

func checkCSV(t *testing.T, out string) {
	lines := testfleet.Must(csv.NewReader(strings.NewReader(out)).ReadAll())
	rows, formula := map[string]row{}, regexp.MustCompile(`(^|;)[ "]*[-=+@]`)
	for _, line := range lines[1:] {
		cells := map[string]string{}
		for i, cell := range line {
			if cells[lines[0][i]] = cell; formula.MatchString(cell) {
				t.Errorf("a spreadsheet would run %q", cell)
			}
		}
		rows[cells["serial"]] = rowOf(cells, "_")
	}
	equal(t, want, rows)
}

func checkHTML(t *testing.T, out string) {
	var text strings.Builder
	for node := range testfleet.Must(html.Parse(strings.NewReader(out))).Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data + "|")
		} else if node.Data == "script" || slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "src" || a.Key == "href" }) {
			t.Errorf("the page has <%s %v>", node.Data, node.Attr)
		}
	}
	checkFigures(t, text.String())
	contains(t, text.String(), "=cmd()<script>alert(1)</script>", "SN-NEVER|unenrolled|none|never-joined|",
		"SN-FAILED|compliant|4|installed|lapsed|97.77%|", "SN-LAPTOP|compliant|4|installed|throughout|100%|60.0 days unobserved|",
		"SN-OUTRANKED|conflict|4|seen running|copilot 1.0.9|lapsed|88.88%|", "jq is not installed")
}
