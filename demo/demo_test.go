package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/server/store"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// Its last steps fail unless the device is protected.
func TestDemoRuns(t *testing.T) {
	testenv.FullRun(t, "the built programs")
	if err := run(t.Context(), "127.0.0.1:0", nil); err != nil {
		t.Fatal(err)
	}
}

func TestTheSimulatedFleetHasEvidenceThatVerifies(t *testing.T) {
	testenv.FullRun(t, "the built programs")
	err := run(t.Context(), "127.0.0.1:0", func(d *demo) {
		status := rig.Decode[rig.FleetStatus](t, d.do("policyctl", "status", "--json", "--limit", "1"))
		for _, state := range []attest.State{attest.Compliant, attest.Excepted, attest.Pending, attest.Conflict, attest.Drifted, attest.Failed, attest.Silent} {
			if status.States[state] == 0 {
				t.Errorf("no device is %s: %v", state, status.States)
			}
		}
		if status.States[attest.Compliant] < simulated*3/4 || len(status.Clients) < 4 || len(status.Rules) == 0 {
			t.Errorf("the fleet: %+v", status.Status)
		}
		if text := d.do("policyctl", "status", "--limit", "1"); !strings.Contains(text, "is waiting for approval") {
			t.Errorf("no approval is waiting:\n%s", text)
		}
		compareTrendWithReports(t, d)
		d.do("policyctl", "evidence", "export", "past.evidence", "--from", time.Now().AddDate(0, 0, -historyDays).Format(time.DateOnly))
		if verified := d.do("policyctl", "verify", "past.evidence"); !strings.Contains(verified, "chain faults 0") {
			t.Errorf("policyctl verify:\n%s", verified)
		}
	})
	testenv.Check(t, err)
}

// compareTrendWithReports checks some days of the dashboard's trend against the report for that date.
func compareTrendWithReports(t *testing.T, d *demo) {
	type summary struct {
		Fleet struct{ States map[attest.State]int }
	}
	data, err := store.Open(t.Context(), filepath.Join(d.dir, "data", "policy.db"))
	testenv.Check(t, err)
	defer data.Close()
	samples, err := data.Trend(t.Context(), 90)
	testenv.Check(t, err)
	for _, i := range []int{0, len(samples) / 2, len(samples) - 3} {
		date := samples[i].Taken.UTC().Format(time.DateOnly)
		d.do("policyctl", "report", "--at", date, "-o", "day.json")
		for state, count := range rig.Decode[summary](t, d.read("day.json")).Fleet.States {
			if samples[i].States[state] != count {
				t.Errorf("on %s the trend has %d %s, and the report %d", date, samples[i].States[state], state, count)
			}
		}
	}
}
