package e2e

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/rollout"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func (s *simulation) report(d *fleetsim.Device, edit func(*attest.Report)) {
	s.t.Helper()
	testenv.Check(s.t, d.Report(s.t.Context(), edit))
}

// page returns a page of the dashboard, as the first admin sees it.
func (s *simulation) page(name string) string { return s.Server.Dashboard()(name) }

const oneStage = "groups: {pilot: {}}\nrollout: {stages: [{percent: 100, soak: 0s, failureBudget: 10}]}"

func TestOneFailingDeviceDoesNotHaltARollout(t *testing.T) {
	s := simulate(t)
	sound := s.enrol(60, bundle.DefaultGroup, fleetsim.Laptop)[1:]
	disguised := s.devices[0]
	rare := s.enrol(1, bundle.DefaultGroup, func(int) attest.Facts { return attest.Facts{Name: "board", OS: bundle.Linux, Arch: "riscv64"} })[0]
	s.Push(staged("second", oneStage)).OK()
	for i, d := range []*fleetsim.Device{disguised, rare} {
		s.report(d, func(r *attest.Report) {
			r.Facts.Arch, r.Failure = fmt.Sprint("made-up-", i), &attest.Failure{Summary: problem.Summary{Code: "smoke-test", Cause: "no such program"}, Policy: 2}
		})
	}
	s.sync(sound...)
	out := s.Ctl("rollout", "status", "--wait").Expect(0, "Release 2 is rolled out", "linux/riscv64 in group default failed and is held back", "board", "no such program").Stdout
	if strings.Contains(out, "made-up") {
		t.Errorf("a device chose its kind:\n%s", out)
	}
	if s.sync(rare); rare.Status().Policy != 1 {
		t.Error("the rare kind was not held back")
	}
}

func TestSettingsThatNoDeviceAppliedAreNotRolledOut(t *testing.T) {
	s := simulate(t)
	s.enrol(3, bundle.DefaultGroup, fleetsim.Laptop)
	s.Push(staged("second", oneStage)).OK()
	s.Ctl("rollout", "pause").OK()
	s.sync(s.devices...)
	for _, d := range s.devices {
		s.report(d, func(r *attest.Report) {
			r.Findings.Conflicts = []attest.Source{{Path: "/etc/managed-settings.json", Note: "another tool wrote it"}}
		})
	}
	s.Ctl("rollout", "resume").OK()
	s.Ctl("status").Expect(0, "3 conflict")
	s.Ctl("rollout", "status", "--wait", "--timeout", "2s").Expect(1, "0 of 3 installed", "3 in conflict")
	s.report(s.devices[0], func(*attest.Report) {})
	s.Ctl("rollout", "status", "--wait").Expect(0, "rolled out: 1 of 3 installed")
}

func TestOneDeviceCannotMoveTheReleaseNumbers(t *testing.T) {
	s := simulate(t)
	liar := s.enrol(3, bundle.DefaultGroup, fleetsim.Laptop)[0]
	for i, claim := range []int64{9e18, 900} {
		s.report(liar, func(r *attest.Report) { r.Release = claim })
		if status := s.Status(); len(status.Warnings) > 0 || status.Highest > status.Release {
			t.Errorf("one device's word is believed: %+v", status)
		}
		s.Push(staged(fmt.Sprint("model-", i), oneStage)).Expect(0, fmt.Sprintf("Published release %d.", i+2))
	}
}

func TestOneDeviceCannotWreckTheRuleCounts(t *testing.T) {
	s := simulate(t)
	s.Push(map[string]string{"guard.yaml": "mode: log\nrules:\n  apples: {program: [echo], args: [apples], reason: no apples}\n"}).OK()
	s.enrol(3, bundle.DefaultGroup, fleetsim.Laptop)
	for i, count := range []attest.RuleCount{{Denied: 5, Asked: 5}, {Denied: math.MaxInt64, Asked: -100}} {
		s.report(s.devices[i], func(r *attest.Report) {
			r.Activity.Rules = map[string]attest.RuleCount{"apples": count, "invented": count}
		})
	}
	if rules := s.Status().Rules; len(rules) != 1 || rules["apples"].Denied != 1_000_005 || rules["apples"].Asked != 5 {
		t.Errorf("the counts are %+v", rules)
	}
	if strings.Contains(s.Server.Get("/metrics"), "invented") {
		t.Error("a device made up a label")
	}
}

func TestADevicesPageReadsOnlyItsRecentEvidence(t *testing.T) {
	for name, args := range map[string][]string{"SQLite": nil, "PostgreSQL": {"--database", testenv.StartPostgres(t).NewDatabase()}} {
		t.Run(name, func(t *testing.T) {
			s := simulate(t, args...)
			d := s.enrol(1, bundle.DefaultGroup, fleetsim.Laptop)[0]
			drift := func(path, change string) {
				s.report(d, func(r *attest.Report) {
					r.Drift = []attest.Drift{{Path: path, Change: change, Found: r.Time, Repaired: r.Time}}
				})
			}
			drift("/early", "edited")
			for range 25 {
				s.report(d, func(r *attest.Report) { r.Findings.Foreign = []attest.Source{{Path: strings.Repeat("x", 200_000)}} })
			}
			drift("/late", "edited")
			page := s.page("device?id=" + string(d.ID))
			if !strings.Contains(page, "too much evidence") || !strings.Contains(page, "/late") || strings.Contains(page, "/early") {
				t.Errorf("the page is:\n%.5000s", page)
			}
		})
	}
}

func TestAReinstalledMachineCountsOnce(t *testing.T) {
	s := simulate(t)
	old := s.enrol(2, bundle.DefaultGroup, fleetsim.Laptop)[0]
	time.Sleep(time.Second) // a receipt has whole seconds
	s.enrol(1, bundle.DefaultGroup, fleetsim.Laptop)
	s.Ctl("status").Expect(0, "2 devices: 2 compliant", "joined again: 1")
	s.Ctl("devices", "--standing", "replaced").Expect(0, string(old.ID))
	if page := s.page("devices"); strings.Contains(page, string(old.ID)) || !strings.Contains(page, string(s.devices[2].ID)) {
		t.Errorf("the dashboard lists:\n%s", page)
	}
	s.Push(staged("second", oneStage)).OK()
	s.sync(s.devices[1:]...)
	s.Ctl("rollout", "status", "--wait").Expect(0, "2 of 2 installed")

	time.Sleep(time.Second)
	s.sync(old) // as with dual boot
	s.Ctl("status").Expect(0, "3 devices: 3 compliant")
}

func TestATokenAloneResumesNoHaltAndChangesNoPastCoverage(t *testing.T) {
	s := simulate(t)
	s.enrol(1, "pilot", pilotMac)
	s.Push(staged("second", stages("1h"))).OK()
	rig.WriteFiles(t, s.Home, map[string]string{
		"ci.token": s.Ctl("tokens", "create", "ci", "--role", "publisher").OK(), "list.csv": "Device name,Serial number\nlaptop,SN77\n",
	})
	keyless, list := rig.NewAdmin(t), s.Home+"/list.csv"
	keyless.Ctl("login", s.Server.URL, "--token-file", s.Home+"/ci.token").OK()

	keyless.Ctl("rollout", "pause").OK()
	keyless.Ctl("rollout", "resume").OK()
	keyless.Ctl("rollout", "halt").OK()
	keyless.Ctl("rollout", "resume").Expect(2, "no key")
	for _, action := range []string{"resume", "excuse", "resume?signature=AAAA"} {
		s.Server.Call(s.Server.Token(), http.MethodPost, api.RolloutPath+"/"+action, "")
	}
	if phase := s.rollout().Phase; phase != rollout.Halted {
		t.Errorf("the rollout is %s", phase)
	}
	s.Ctl("rollout", "resume").OK()

	past := time.Now().AddDate(0, 0, -3).Format(time.DateOnly)
	s.Ctl("inventory", "add", list, "--date", past).OK()
	keyless.Ctl("inventory", "add", list, "--date", past).Expect(2, "past coverage")
	keyless.Ctl("inventory", "add", list).OK()
}
