package report_test

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/testkit/testfleet"
)

type input []*testfleet.Device

func (in *input) Check(*report.History) error { return nil }

func (in *input) Next() (*report.History, error) {
	if len(*in) == 0 {
		return nil, io.EOF
	}
	d := (*in)[0]
	*in = (*in)[1:]
	return &d.History, nil
}

func TestEachMachineCountsOnce(t *testing.T) {
	f := newFleet(t)
	healthy := func(name, serial string, from float64) *testfleet.Device {
		return f.Join(name, serial, at(from)).Install(at(from)).Until(at(400))
	}
	retired := healthy("gone", "SN5", -1)
	retired.Retired = at(-0.5)
	devices := input{
		f.Join("reinstalled", "SN1", at(-1)).Install(at(-1)).Until(at(10)), healthy("reinstalled", "SN1", 12),
		healthy("dual-boot", "SN2", -1), healthy("dual-boot", "SN2", -1).Tamper(at(400)),
		healthy("stranger", "SN3", -1), healthy("white-box", "Default string", -1), retired,
	}
	o := options(0, 400)
	o.Inventory = &inventory.List{Machines: []inventory.Machine{{Serial: "SN1"}, {Serial: "SN2"}, {Name: "other-box", Serial: "Default string"}, {Serial: "SN5"}}}
	o.SharedSerials = map[string]bool{"SN1": true, "SN2": true}
	r := testfleet.Must(report.Build(t.Context(), f.Catalog(), &devices, o, testfleet.Must(report.ParseFormat("text"))))
	defer r.Close()
	// The reinstalled machine counts once, each system of the dual boot, both strangers, and two listed machines with no device.
	if want := (report.Share{Count: 4, Of: 7}); r.Fleet.Coverage != want || *r.Fleet.Held != want || *r.Fleet.Listed != (report.Share{Count: 1, Of: 4}) ||
		r.Fleet.Replaced != 1 || r.Fleet.Unlisted != 2 || r.Fleet.States["unenrolled"] != 2 {
		t.Errorf("got %+v, held %v", r.Fleet, *r.Fleet.Held)
	}
}

func TestAnEmptyFleetIsNotCovered(t *testing.T) {
	for _, format := range []string{"text", "json", "csv", "html", "oscal"} {
		for _, o := range []report.Options{options(5, 5), options(0, 5)} {
			var out bytes.Buffer
			r := testfleet.Must(report.Build(t.Context(), newFleet(t).Catalog(), &input{}, o, testfleet.Must(report.ParseFormat(format))))
			if err := r.Write(&out); err != nil || r.Fleet.Headline().Percent() != 0 || out.Bytes()[0] == '{' && !json.Valid(out.Bytes()) {
				t.Errorf("%s: %v\n%s", format, err, &out)
			}
		}
	}
}

func TestSharesRoundDown(t *testing.T) {
	for share, want := range map[report.Share]string{{99_999, 100_000}: "99.99%", {29, 100}: "29%", {1<<60 - 1, 1 << 60}: "99.99%", {7, 7}: "100%"} {
		if share.String() != want {
			t.Errorf("%d of %d is %s, want %s", share.Count, share.Of, share, want)
		}
	}
}

// One device's nonsense must not cost everyone their report, or give it more time than there was.
func TestWildTimesSpoilNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	times := []time.Time{time.Unix(1, 0), at(-5), at(5), at(50), at(95), at(500), time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -36000))}
	wild := func() time.Time { return times[min(random.IntN(len(times)+2), len(times)-1)] }
	f := newFleet(t)
	var devices input
	for range 200 {
		d := f.Join("laptop", "", at(-10)).Install(at(-10))
		for hour := range 8 {
			from, to := wild(), wild()
			if from.After(to) {
				from, to = to, from
			}
			d.Activity.Seen = &attest.Sighting{Time: wild()}
			if d.Seq = max(1, d.Seq+random.Int64N(3)-1); random.IntN(2) == 0 {
				d.Run(from, to)
			} else {
				d.Report(to, attest.Drift{Path: "x", Found: wild(), Repaired: wild()})
			}
			d.Attestations[hour+1].Received = at(float64(12 * hour))
		}
		devices = append(devices, d)
	}
	o := options(0, 100)
	o.Thresholds.SilentAfter = 2 * time.Hour
	for _, format := range []string{"json", "html"} {
		r, err := report.Build(t.Context(), f.Catalog(), new(devices), o, testfleet.Must(report.ParseFormat(format)))
		if err != nil {
			t.Fatal(err)
		}
		if total := r.Fleet.Time.Observed() + r.Fleet.Time.Unobserved; total != 200*100*3600*1000 || r.Write(io.Discard) != nil {
			t.Errorf("200 devices had %s in 100 hours", total)
		}
	}
}

func TestAReleaseThatWasLeftOutShows(t *testing.T) {
	f := newFleet(t)
	for _, label := range []string{"second", "third", "fourth"} {
		f.Release(at(1), label, f.Bundle(label))
	}
	f.Releases = slices.Delete(f.Releases, 1, 2)
	r := testfleet.Must(report.Build(t.Context(), f.Catalog(), &input{}, options(0, 5), testfleet.Must(report.ParseFormat("text"))))
	if c := r.Changes; len(c) != 3 || c[0].AfterGap || !c[1].AfterGap || c[2].AfterGap {
		t.Errorf("got %+v", c)
	}
}
