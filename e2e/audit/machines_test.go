package audit_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

func TestEveryProgramCountsTheSameMachines(t *testing.T) {
	w, now := newWorld(t), time.Now().Add(-time.Minute)
	w.Release(on(-1, 0), "", w.Bundle("base"))
	w.StoreReleases()
	join := func(name string, n int) *testfleet.Device {
		return w.Join(name, "SN-"+name, on(n, 0)).Install(on(n, 0))
	}
	w.StoreDevices(
		join("reinstalled", 0).Until(on(5, 0)), join("reinstalled", 6).Until(now),
		join("masked", 0).Until(on(98, 0)).Tamper(on(98, time.Hour)), join("masked", 99).Until(now),
		join("stranger", 0).Until(now), join("retired", 0).Until(now),
	)
	server := w.Serve()
	// The second list replaces the first, though it has the same name, date and length.
	for _, owner := range []string{"nobody", "the lab"} {
		w.write("list.csv", "Name,Serial,Owner\nreinstalled,SN-reinstalled,\nmasked,SN-masked,\nretired,SN-retired,\ndrawer,SN-drawer,"+owner+"\n")
		w.ctl(0, "inventory", "add", "list.csv", "--date", date(0))
	}
	w.ctl(0, "devices", "retire", "retired", "--yes")
	w.ctl(0, "evidence", "export", "all.evidence")

	out, _ := w.ctl(0, "status")
	contains(t, out, "6 machines: 3 compliant, 1 drifted, 2 unenrolled.", "joined again: 1", "the lab")
	out, _ = w.ctl(0, "devices", "--json")
	page := rig.Decode[api.Devices](t, out)
	equal(t, []int{6, 4, 2}, []int{page.Machines, len(page.Devices), len(page.Unenrolled)})
	out, _ = w.ctl(0, "devices", "LAB", "--state", "unenrolled")
	equal(t, "NAME SERIAL STATE OWNER drawer SN-drawer unenrolled the lab", strings.Join(strings.Fields(out), " "))
	for _, command := range [][]string{{"report"}, {"verify", "all.evidence"}} {
		out, _ = w.ctl(0, command...)
		contains(t, out, "3 of 6 machines (50%)", "2 unenrolled, 1 drifted, 3 compliant", "1 of 4 (25%)", "owner: the lab")
		_, why := w.ctl(1, append(command, "--fail-under", "40")...)
		contains(t, why, "1 of 4 listed machines")
	}

	text := dashboardText(server)
	contains(t, text(""), "3 of 6 machines")
	contains(t, text("devices"), "Devices 6")
	contains(t, text("report?format=html"), "3 of 6 machines")
}

// dashboardText returns a function that reads a page without its tags.
func dashboardText(server *rig.Server) func(page string) string {
	read, tag := server.Dashboard(), regexp.MustCompile(`<[^>]*>`)
	return func(page string) string { return tag.ReplaceAllString(read(page), "") }
}

func TestOneDeviceCannotSwellAReportOrFloodOutALapse(t *testing.T) {
	w := newWorld(t)
	w.Release(on(-1, 0), "", w.Bundle("base"))
	w.StoreReleases()
	flood := w.Join("flood", "SN1", on(-1, 0)).Install(on(-1, 0)).Until(on(0, time.Hour)).Tamper(on(0, time.Hour)).Install(on(0, 2*time.Hour))
	flood.Status.Findings.Foreign = []attest.Source{{Path: strings.Repeat("x", 250_000)}}
	for n := range time.Duration(90) {
		flood.Report(on(0, 2*time.Hour+(n+1)*time.Minute))
	}
	w.StoreDevices(flood.Until(on(3, 0)), w.Join("calm", "SN2", on(-1, 0)).Install(on(-1, 0)).Until(on(3, 0)))
	w.Serve()
	period := []string{"--from", date(0), "--to", date(1)}
	w.ctl(0, append([]string{"evidence", "export", "period.evidence"}, period...)...)
	if size := testfleet.Must(os.Stat(w.path("period.evidence"))).Size(); size > 17<<20 {
		t.Errorf("the archive has %d bytes", size)
	}
	for _, command := range [][]string{{"report"}, {"verify", "period.evidence"}} {
		out, _ := w.ctl(0, append(command, period...)...)
		contains(t, out, "1 throughout, 1 unknown", "too much evidence")
	}
}

func TestAnAuditorReadsTheRulesFromAnArchive(t *testing.T) {
	w := newWorld(t)
	laptop := w.Join("laptop", "SN1", on(0, 0))
	w.Release(on(0, 0), "", w.Bundle("lenient"))
	w.Release(on(10, 0), "", w.Bundle("strict"), testfleet.Except(laptop, w.Bundle("lifted"), bundle.Exception{Name: "migration", Until: on(15, 0)}))
	w.Release(on(30, 0), "", w.Bundle("after the period"))
	w.StoreReleases()
	w.StoreDevices(laptop.Install(on(0, 0)))
	server := w.Serve()
	w.ctl(0, "evidence", "export", "q.evidence", "--from", date(0), "--to", date(20))
	server.Kill()
	w.check(os.RemoveAll(w.Admin.Home))

	show := func(code int, args string) (string, string) {
		return w.ctl(code, append([]string{"show", "--evidence", "q.evidence", "--root", string(w.Roots[0].Digest())}, strings.Fields(args)...)...)
	}
	out, notes := show(0, "")
	contains(t, out, "setting model", "strict", "check.sh")
	contains(t, notes, "Verified the seal and release 2", "Its groups: default")
	device := " --group default --device " + string(laptop.ID)
	for args, label := range map[string]string{"": "strict", "1": "lenient", "--at " + date(8): "lenient", "2" + device: "lifted", "--at " + date(16) + device: "strict"} {
		out, _ = show(0, args+" --file check.sh")
		equal(t, "#!/bin/sh\n# "+label+"\n", out)
	}
	for args, why := range map[string]string{"9": "no release 9", "acme": "not a release", "--at " + date(40): "covers only", "--device " + string(laptop.ID): "--group"} {
		_, notes = show(2, args)
		contains(t, notes, why)
	}
	show(1, "--root "+strings.Repeat("0", 64))

	archive := testfleet.Must(os.ReadFile(w.path("q.evidence")))
	for _, altered := range []string{strings.Replace(string(archive), "# strict", "# strikt", 1), string(archive[:strings.LastIndex(string(archive), "seal ")])} {
		w.write("q.evidence", altered)
		out, _ = show(1, "--file check.sh")
		equal(t, "", out)
	}
}
