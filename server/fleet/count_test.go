package fleet_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testenv/property"
	"example.com/policyd/testkit/testfleet"
)

// computer is a real machine, whatever the server believes.
type computer struct {
	name, serial string
	device       *testfleet.Device // nil until it joins
}

// history is what befell some computers.
type history struct {
	*testfleet.Fleet
	t          *testing.T
	start, now time.Time
	computers  []*computer
	devices    []*testfleet.Device
	list       *inventory.List // may be nil
	revoked    []bundle.DeviceID
}

func drawHistory(t *testing.T, draw *rapid.T) *history {
	start := time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC)
	h := &history{Fleet: testfleet.New(t, nil, nil), t: t, start: start, now: start}
	h.Release(start, "", h.Bundle("first"))
	list := &inventory.List{Format: inventory.Format, Info: inventory.Info{Date: start}}
	for i := range rapid.IntRange(1, 4).Draw(draw, "computers") {
		serial := rapid.SampledFrom([]string{fmt.Sprint("SN", i), fmt.Sprint("SN", i), "CHASSIS7", "Default string"}).Draw(draw, "serial")
		c := &computer{name: fmt.Sprint("pc", i), serial: serial}
		if h.computers = append(h.computers, c); rapid.Bool().Draw(draw, "listed") {
			list.Machines = append(list.Machines, inventory.Machine{Name: c.name, Serial: c.serial, Owner: "owner of " + c.name})
		}
	}
	if list.Count = len(list.Machines); list.Count > 0 {
		h.list = list
	}
	for range rapid.IntRange(3, 16).Draw(draw, "steps") {
		h.now = h.now.Add(rapid.SampledFrom([]time.Duration{time.Minute, 3 * time.Hour, 100 * time.Hour}).Draw(draw, "pause"))
		h.step(draw, rapid.SampledFrom(h.computers).Draw(draw, "computer"))
	}
	h.now = h.now.Add(time.Second)
	return h
}

func (h *history) step(draw *rapid.T, c *computer) {
	action := rapid.SampledFrom([]string{"join", "join", "join renamed", "run", "drift", "repair", "retire", "revoke", "clone"}).Draw(draw, "action")
	d := c.device
	if d == nil || !d.Retired.IsZero() || slices.Contains(h.revoked, d.ID) {
		action = "join"
	}
	switch action {
	case "join renamed", "join":
		if action == "join renamed" {
			c.name += "x"
		}
		c.device = h.Join(c.name, c.serial, h.now).Install(h.now)
		h.devices = append(h.devices, c.device)
	case "run":
		d.Until(h.now)
	case "drift":
		d.Tamper(h.now)
	case "repair":
		d.Install(h.now)
	case "retire":
		d.Retired = h.now
	case "revoke":
		h.revoked = slices.Sorted(slices.Values(append(h.revoked, d.ID)))
		h.Release(h.now, "", h.Bundle("first"), func(m *bundle.Manifest) { m.Revoked = slices.Clone(h.revoked) })
	case "clone":
		d.Status.Facts.Serial, d.Status.Facts.Machine = "COPY42", "another"
		d.Report(h.now)
	}
}

// serve returns what the server holds in memory.
func (h *history) serve() (*fleet.Fleet, fleet.View) {
	roster, examiner := fleet.New(nil, nil), &attest.Examiner{Releases: h.Catalog()}
	for _, d := range h.devices {
		receipt := testfleet.Must(d.Receipt.Receipt())
		m := &fleet.Member{Device: receipt.Device(), Name: receipt.Name, Serial: receipt.Serial, Joined: receipt.Joined, Standing: api.Active}
		for _, stored := range d.Attestations {
			a := store.Attested{Attestation: testfleet.Must(stored.Envelope.Attestation()), Stored: stored}
			m.Summary, m.Heard = fleet.Summarize(examiner, m.Device, m.Summary, a), stored.Received
		}
		if !d.Retired.IsZero() {
			m.Standing = api.Retired
		}
		roster.Keep(m)
	}
	view := fleet.View{Members: roster.Members(), Latest: h.Releases[len(h.Releases)-1].Manifest, Now: h.now, Limits: attest.DefaultThresholds()}
	if view.Replaced = roster.Replaced(view.Latest, h.now); h.list != nil {
		view = view.WithList(fleet.NewList(h.list))
	}
	return roster, view
}

func (h *history) seal(roster *fleet.Fleet) []byte {
	var archive bytes.Buffer
	header := evidence.Header{AsOf: h.now, Period: report.Period{From: h.start, To: h.now}, Since: h.start, Thresholds: attest.DefaultThresholds()}
	w, objects := testfleet.Must(evidence.NewWriter(&archive, header, h.Roots.Raw())), h.Objects()
	for _, r := range h.Releases {
		testenv.Check(h.t, w.Release(r.Manifest.Version, r.Manifest.Created, r.Signed))
	}
	for _, b := range h.Bundles {
		testenv.Check(h.t, w.Bundle(b, func(digest bundle.Digest) ([]byte, error) { return objects[digest], nil }))
	}
	if testenv.Check(h.t, w.SharedSerials(roster.SharedSerials())); h.list != nil {
		testenv.Check(h.t, w.Inventory(h.start, testfleet.Must(json.Marshal(h.list))))
	}
	for _, d := range slices.SortedFunc(slices.Values(h.devices), func(a, b *testfleet.Device) int { return cmp.Compare(a.ID, b.ID) }) {
		testenv.Check(h.t, w.Device(&d.History))
	}
	testenv.Check(h.t, w.End())
	testenv.Check(h.t, testfleet.Must(evidence.OpenArchive(bytes.NewReader(archive.Bytes()))).Seal(&archive, h.Admin))
	return archive.Bytes()
}

func (h *history) verify(archive []byte, when evidence.When) report.Fleet {
	stream := testfleet.Must(evidence.OpenArchive(bytes.NewReader(archive)))
	r := testfleet.Must(stream.Verify(h.t.Context(), evidence.Question{When: when, Format: testfleet.Must(report.ParseFormat("text"))}))
	defer r.Close()
	maps.DeleteFunc(r.Fleet.States, func(_ attest.State, n int) bool { return n == 0 })
	return r.Fleet
}

func TestTheServerAndAnArchiveCountTheSameMachines(t *testing.T) {
	replacements := 0
	property.Check(t, func(draw *rapid.T) {
		h := drawHistory(t, draw)
		roster, view := h.serve()
		status, found, archive := view.Status(), view.Search(fleet.Query{Limit: 100}), h.seal(roster)
		if rows := len(found.Devices) + len(found.Unenrolled); rows != status.Machines || found.Machines != rows {
			draw.Fatalf("the status has %d machines, and the list %d in %d rows", status.Machines, found.Machines, rows)
		}
		want := report.Share{Count: int64(status.States[attest.Compliant]), Of: int64(status.Machines)}
		period := h.verify(archive, evidence.When{})
		for _, got := range []report.Fleet{h.verify(archive, evidence.When{At: h.now.Format(time.RFC3339)}), period} {
			if got.Coverage != want || !maps.Equal(got.States, status.States) || got.Replaced != status.Replaced {
				draw.Fatalf("the server has %v and %d replaced, and the archive %v, %d of %d, and %d replaced",
					status.States, status.Replaced, got.States, got.Coverage.Count, got.Coverage.Of, got.Replaced)
			}
		}
		if period.Held.Of < want.Of || period.Drifts.Count > 0 && period.Outcomes[report.Lapsed] == 0 {
			draw.Fatalf("the period hides a machine or a lapse: %+v", period)
		}
		h.checkNothingIsHidden(draw, view)
		replacements += status.Replaced
	})
	if replacements < 20 {
		t.Errorf("only %d devices were replaced, which shows too little", replacements)
	}
}

func (h *history) checkNothingIsHidden(draw *rapid.T, view fleet.View) {
	for _, m := range view.Members {
		if view.Replaced.Has(m) && (m.Summary.Seen.Drift != "" || m.Summary.Cloned) {
			draw.Fatalf("%s is hidden, and last said %+v", m.Name, m.Summary)
		}
	}
	for _, c := range h.computers {
		isListed := func(m inventory.Machine) bool { return m.Name == c.name }
		if c.device == nil || !view.Replaced.Has(view.Members[slices.Index(h.devices, c.device)]) {
			continue
		}
		// The device that a computer really runs is hidden. That takes a serial number which another computer has too.
		if c.serial != "CHASSIS7" {
			draw.Fatalf("%s is hidden", c.name)
		}
		if h.list != nil && slices.ContainsFunc(h.list.Machines, isListed) && !slices.ContainsFunc(view.Unenrolled, isListed) {
			draw.Fatalf("%s is listed, and is neither counted nor unenrolled", c.name)
		}
	}
}
