package audit_test

import (
	"strings"
	"testing"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/testfleet"
)

// stagedOver is an edit that makes a release roll out over the policy of an earlier one.
func stagedOver(earlier *bundle.Manifest) func(*bundle.Manifest) {
	return func(m *bundle.Manifest) {
		stages := []bundle.Stage{{Name: "everyone", Percent: 100, NotBefore: m.Created}}
		m.Rollout = &bundle.Rollout{Next: m.Current, Stages: stages, Settles: m.Created.Add(14 * day)}
		m.Current, m.Rollout.Next.Replaces = earlier.Current, earlier.Current.Version
	}
}

func TestAnArchiveTellsWhatDevicesRanAroundAHalt(t *testing.T) {
	w := newWorld(t)
	lenient := w.Bundle("lenient")
	w.Release(on(0, 0), "Log", lenient)
	w.Release(on(2, 0), "Deny", w.Bundle("strict"), stagedOver(w.Releases[0].Manifest))
	w.Release(on(4, 0), "Withdraw", lenient)
	w.Release(on(6, 0), "Reaches nobody", w.Bundle("broken"), stagedOver(w.Releases[2].Manifest))
	w.StoreReleases()
	halt := on(3, time.Hour)
	goBack := func(name string) *testfleet.Device {
		d := w.Join(name, "SN-"+name, on(0, 0)).Install(on(0, 0))
		before := d.Status
		d.Until(on(2, 0)).Install(on(2, 0)).Until(halt)
		d.Status, d.Status.Release = before, 2
		return d.Report(halt).Until(on(4, 0)).Install(on(4, 0)).Until(on(8, 0))
	}
	asleep := w.Join("asleep", "SN-asleep", on(2, 0)).Install(on(2, 0))
	w.StoreDevices(goBack("a"), goBack("b"), asleep)
	w.Serve()
	w.ctl(0, "evidence", "export", "q.evidence", "--from", date(0), "--to", date(7))

	before, after := halt.Add(-5*time.Second).Format(time.RFC3339), halt.Add(5*time.Second).Format(time.RFC3339)
	for _, c := range []struct{ args, label, note string }{
		{"--at " + before, "strict", "release 2 on 3"},
		{"--at " + after, "lenient", "release 2 on 1, release 1 on 2"},
		{"--at " + after, "lenient", "halted: 2 devices went back to release 1"},
		{"--at " + after + " --group default --device " + string(asleep.ID), "strict", "release 2 on 1"},
		{"2", "strict", "aborted by release 3"},
		{"", "lenient", "policy of release 3"},
	} {
		out, notes := w.ctl(0, strings.Fields("show --evidence q.evidence --file check.sh "+c.args)...)
		equal(t, "#!/bin/sh\n# "+c.label+"\n", out)
		contains(t, notes, c.note)
	}
	out, _ := w.ctl(0, "verify", "q.evidence")
	contains(t, out, "Deny (staged; halted: 2 devices went back to release 1", "aborted by release 3)", "Reaches nobody (staged; runs on 0 devices)", "release 3 on 2, release 2 on 1")
	if out, _ = w.ctl(0, "verify", "q.evidence", "--at", before); strings.Contains(out, "halted") || strings.Contains(out, "aborted") {
		t.Errorf("before the halt:\n%s", out)
	}
}
