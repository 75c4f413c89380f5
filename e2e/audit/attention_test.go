package audit_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/testkit/testfleet"
)

func TestTheSameMachinesNeedAttentionEverywhere(t *testing.T) {
	w, now := newWorld(t), time.Now().Add(-time.Minute)
	w.Release(on(-1, 0), "", w.Bundle("base"))
	w.StoreReleases()
	join := func(name string) *testfleet.Device { return w.Join(name, "SN-"+name, on(0, 0)).Install(on(0, 0)) }
	cursor, earlier := join("with-cursor"), now.Add(-time.Hour)
	cursor.Status.Present = []string{"cursor"}
	repair := attest.Drift{Kind: "hooks", Path: testfleet.HooksPath, Change: "edited", Found: earlier, Repaired: earlier}
	w.StoreDevices(
		join("all-well").Until(now), join("stranger").Until(now), join("mended").Until(earlier).Report(earlier, repair).Until(now),
		join("tampered").Until(earlier).Tamper(earlier).Until(now), cursor.Report(on(1, 0)).Until(now),
	)
	server := w.Serve()
	w.write("list.csv", "Name\nall-well\nmended\ntampered\nwith-cursor\nin-a-drawer\n")
	w.ctl(0, "inventory", "add", "list.csv", "--date", date(0))

	text := dashboardText(server)
	overview, list := text(""), text("devices?only=attention")
	report, _ := w.ctl(0, "report")
	attention, remarks, _ := strings.Cut(report, "WITH REMARKS")
	for view, count := range map[string]string{overview: "All 3", list: "need attention 3", attention: "3 machines"} {
		contains(t, view, count, "tampered", "with-cursor", "in-a-drawer")
		if other := regexp.MustCompile("all-well|stranger|mended").FindString(view); other != "" {
			t.Errorf("%s needs attention in:\n%s", other, view)
		}
	}
	contains(t, remarks, "stranger", "mended")
	first, _ := w.ctl(0, "status", "--limit", "2")
	contains(t, first, "tampered", "with-cursor")
}
