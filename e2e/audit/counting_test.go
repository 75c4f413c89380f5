package audit_test

import (
	"strings"
	"testing"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/rig"
)

func TestAReleaseCountsFromItsPublication(t *testing.T) {
	w := newWorld(t)
	w.Release(on(-1, 0), "first", w.Bundle("first"))
	w.Release(on(1, 0), "approved three days later", w.Bundle("second"))
	w.Published[2] = on(4, 0)
	w.Release(time.Now().Add(-3*day), "approved just now", w.Bundle("third"))
	w.Published[3] = time.Now().Add(-time.Minute)
	w.StoreReleases()
	w.StoreDevices(w.Join("prompt", "", on(-1, 0)).Install(on(-1, 0)).Until(on(4, 0)).Install(on(4, time.Second)).Until(time.Now()))
	w.Serve()

	w.ctl(0, "evidence", "export", "all.evidence")
	for _, command := range [][]string{{"report"}, {"verify", "all.evidence"}} {
		out, _ := w.ctl(0, append(command, "--from", date(0), "--to", date(4))...)
		contains(t, out, "1 throughout", "99.99% of 5.0 days")
	}
	if status := w.Admin.Status(); status.States["pending"] != 1 || status.Overdue != 0 {
		t.Errorf("a minute after the publication: %+v", status.Status)
	}
}

func TestEveryRowOfADeviceListIsCountedOrNamed(t *testing.T) {
	w := newWorld(t)
	w.Release(on(0, 0), "", w.Bundle("base"))
	w.StoreReleases()
	w.StoreDevices(w.Join("dev-01", "CHASSIS7", on(0, 0)).Install(on(0, 0)).Until(time.Now()))
	w.Serve()
	w.write("list.csv", "general.name,hardware.serialNumber,hardware.model\n"+
		"dev-01,CHASSIS7,\nblade-02,CHASSIS7,\nblade-03,CHASSIS7,\nBLADE-03,chassis7,\nphone,F17XK1,iPhone 15\nTotal,5,\n")
	w.ctl(0, "inventory", "add", "list.csv")
	for _, format := range []string{"text", "html", "json", "oscal"} {
		out, _ := w.ctl(0, "report", "--format", format)
		contains(t, out, "1 of 3 machines", "blade-02", "1 as a repeat of another row, 1 as not a computer, 1 as a title, header or total")
	}
}

func TestAPeriodEndsAsItsLastMomentStands(t *testing.T) {
	w := newWorld(t)
	busy, revoked := w.Join("busy", "SN-BUSY", on(-1, 0)), w.Join("revoked", "SN-REVOKED", on(-1, 0))
	revoke := func(m *bundle.Manifest) { m.Revoked = []bundle.DeviceID{revoked.ID} }
	w.Release(on(-1, 0), "first", w.Bundle("first"))
	w.Release(on(5, 0), "revoke", w.Bundle("first"), revoke)
	w.Release(on(8, 0), "second", w.Bundle("second"), revoke)
	busy.Install(on(-1, 0)).Report(on(2, 0)).Session("1.0.102").Until(on(8, 0)).Install(on(8, 0)).Until(on(20, 0))
	revoked.Install(on(-1, 0)).Until(on(5, 0))
	w.StoreReleases()
	w.StoreDevices(busy, revoked)
	w.Serve()
	w.write("list.csv", "Name,Serial\nbusy,SN-BUSY\nrevoked,SN-REVOKED\n")
	report := func(args ...string) string {
		out, _ := w.ctl(0, append([]string{"report", "--inventory", "list.csv"}, args...)...)
		return out
	}

	moment := rig.Decode[liveReport](t, report("--json", "--at", date(9))).Fleet
	for _, from := range []int{0, 6} {
		period := rig.Decode[liveReport](t, report("--json", "--from", date(from), "--to", date(9))).Fleet
		for _, figure := range []string{"coverage", "states", "installed", "overdue", "unlisted"} {
			equal(t, moment[figure], period[figure])
		}
	}
	for _, text := range []string{report("--at", date(9)), report("--from", date(6), "--to", date(9))} {
		if contains(t, text, "its device was revoked "+date(5), "0 seen running"); strings.Contains(text, "never joined") || strings.Contains(text, "never-joined") {
			t.Errorf("a revoked device is said never to have joined:\n%s", text)
		}
	}
	contains(t, report("--from", date(0), "--to", date(9)), "1 seen running")
}
