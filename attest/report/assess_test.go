package report_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/testkit/testfleet"
)

var start = time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC)

// at is a number of hours into the period.
func at(hours float64) time.Time { return start.Add(time.Duration(hours * float64(time.Hour))) }

func options(from, to float64) report.Options {
	return report.Options{Period: report.Period{From: at(from), To: at(to)}, Thresholds: attest.DefaultThresholds()}
}

func newFleet(t testing.TB) *testfleet.Fleet {
	f := testfleet.New(t, nil, nil)
	f.Release(at(-100), "first", f.Bundle("first"))
	return f
}

func assess(f *testfleet.Fleet, d *testfleet.Device, o report.Options) *report.Device {
	return testfleet.Must(report.NewAssessor(f.Catalog(), o).Assess(&d.History))
}

// sketch writes an outcome, each stretch with the hour that it ends, and the faults.
func sketch(d *report.Device) string {
	parts := []string{string(d.Outcome) + ":"}
	for _, s := range d.Timeline {
		parts = append(parts, fmt.Sprintf("%s<%g", s.State, s.To.Sub(start).Hours()))
	}
	for _, f := range d.Faults {
		parts = append(parts, "!"+string(f.Kind))
	}
	return strings.Join(parts, " ")
}

func TestTimelines(t *testing.T) {
	type (
		fleet  = *testfleet.Fleet
		device = *testfleet.Device
	)
	drop := func(d device, i int) { d.Attestations = slices.Delete(d.Attestations, i, i+1) }
	for _, c := range []struct {
		name, want string
		script     func(fleet, device) // of a device that installed its policy at hour -1
	}{
		{"a gap of MaxGap is covered", "throughout: compliant<100", func(_ fleet, d device) { d.Until(at(10)).Run(at(11.25), at(100)) }},
		{"a longer one is not", "throughout: compliant<10 unobserved<11.5 compliant<100", func(_ fleet, d device) { d.Until(at(10)).Run(at(11.5), at(100)) }},
		{"never heard in the period", "unknown: unobserved<100", func(fleet, device) {}},
		{"a missing link", "throughout: compliant<10 unobserved<11 compliant<100 !missing", func(_ fleet, d device) {
			d.Until(at(10)).Tamper(at(10.5)).Install(at(11)).Until(at(100))
			drop(d, 2)
		}},
		{"a missing last link", "throughout: compliant<10 unobserved<100 !missing", func(_ fleet, d device) {
			drop(d.Until(at(10)).Tamper(at(10.5)).Until(at(100)), 2)
		}},
		{"a chain that retention has cut", "throughout: compliant<100", func(_ fleet, d device) { drop(d.Report(at(-0.5)).Until(at(100)), 0) }},
		{"a reordered link", "lapsed: compliant<10 drifted<11 compliant<100 !reordered", func(_ fleet, d device) {
			d.Until(at(10)).Tamper(at(10)).Install(at(11)).Until(at(100))
			a := d.Attestations
			a[2], a[3] = a[3], a[2]
			a[3].Received = at(12)
		}},
		{"a restored snapshot", "lapsed: compliant<10 drifted<20 unobserved<21 compliant<100 !forked", func(_ fleet, d device) {
			seq, head := d.Seq, d.Head
			d.Until(at(10)).Tamper(at(10)).Report(at(11)).Until(at(20))
			d.Seq, d.Head = seq, head
			d.Install(at(21)).Until(at(100))
		}},
		{"a branch that the disk took in the end", "throughout: compliant<100", func(_ fleet, d device) {
			d.Until(at(10)).Epoch = attest.Branch(d.Epoch)
			d.Report(at(11)).Until(at(100))
		}},
		{"a branch lost in a restart", "throughout: compliant<20 unobserved<21 compliant<100", func(_ fleet, d device) {
			epoch, seq, head := d.Epoch, d.Seq, d.Head
			d.Until(at(10)).Epoch = attest.Branch(epoch)
			d.Report(at(10)).Report(at(11)).Until(at(20))
			d.Epoch, d.Seq, d.Head = epoch, seq, head
			d.Report(at(21)).Report(at(22)).Report(at(23)).Until(at(100))
		}},
		{"a link that names another before it", "throughout: compliant<10 unobserved<11 compliant<100 !forked", func(_ fleet, d device) {
			d.Until(at(10)).Head = bundle.Sum(nil)
			d.Report(at(11)).Until(at(100))
		}},
		{"a new epoch", "throughout: compliant<10 unobserved<11 compliant<100 !new-epoch", func(_ fleet, d device) {
			d.Until(at(10))
			d.Epoch, d.Seq, d.Head = "second", 0, ""
			d.Report(at(11)).Until(at(100))
		}},
		{"a fast clock claims no future", "throughout: compliant<10 unobserved<100 !clock", func(_ fleet, d device) {
			d.Skew = 500 * time.Hour
			d.Until(at(10))
		}},
		{"a slow clock", "throughout: compliant<40 unobserved<100 !clock", func(_ fleet, d device) {
			d.Skew = -10 * time.Hour
			d.Until(at(50))
		}},
		{"a queue sent later counts for its own time", "lapsed: compliant<10 drifted<11 compliant<100", func(_ fleet, d device) {
			d.Delay = 150 * time.Hour
			d.Until(at(10)).Tamper(at(10)).Install(at(11)).Delay = 0
			d.Until(at(200))
		}},
		{"a failure just before switching off", "lapsed: compliant<10 unobserved<50 compliant<100", func(_ fleet, d device) {
			d.Until(at(10)).Status.Failure = &attest.Failure{}
			d.Report(at(10)).Install(at(50)).Until(at(100))
		}},
		{"a lie about the group", "lapsed: compliant<10 drifted<100", func(_ fleet, d device) {
			d.Until(at(10)).Status.Group = "lax"
			d.Report(at(10)).Until(at(100))
		}},
		{"a release that is never taken", "lapsed: compliant<10 pending<34 pending<100", func(f fleet, d device) {
			f.Release(at(10), "", f.Bundle("second"))
			d.Until(at(100))
		}},
		{"frequent releases do not excuse that", "lapsed: compliant<10 pending<34 pending<100", func(f fleet, d device) {
			for hour := 10.0; hour < 100; hour += 20 {
				f.Release(at(hour), "", f.Bundle(fmt.Sprint(hour)))
			}
			d.Until(at(100))
		}},
		{"waking late and catching up", "throughout: compliant<5 unobserved<70 pending<70.5 compliant<100", func(f fleet, d device) {
			f.Release(at(10), "", f.Bundle("second"))
			d.Until(at(5)).Run(at(70), at(70)).Install(at(70.5)).Until(at(100))
		}},
		{"an exception that outstays its end", "throughout: compliant<10 excepted<90 pending<100", func(f fleet, d device) {
			f.Release(at(10), "", f.Bundle("first"), testfleet.Except(d, f.Bundle("lifted"), bundle.Exception{Name: "x", Until: at(90)}))
			d.Until(at(10)).Install(at(10)).Until(at(100))
		}},
		{"a rollout is due only once it settles", "throughout: compliant<80 pending<100", func(f fleet, d device) {
			next := bundle.Policy{Version: 2, Groups: map[string]bundle.Group{bundle.DefaultGroup: {Timeline: bundle.Timeline{{Bundle: f.Bundle("second")}}}}}
			f.Release(at(10), "", f.Bundle("first"), func(m *bundle.Manifest) {
				m.Rollout = &bundle.Rollout{Next: next, Stages: []bundle.Stage{{Percent: 100, NotBefore: at(20)}}, Settles: at(80)}
			})
			d.Until(at(100))
		}},
		{"retired", "partial: compliant<30", func(_ fleet, d device) { d.Until(at(30)).Retired = at(30) }},
	} {
		f := newFleet(t)
		d := f.Join("laptop", "", at(-50)).Install(at(-1))
		c.script(f, d)
		if got := sketch(assess(f, d, options(0, 100))); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestInstalledIsNotSeenRunning(t *testing.T) {
	f := newFleet(t)
	f.Release(at(10), "", f.Bundle("second"))
	d := f.Join("laptop", "", at(0)).Install(at(0)).Until(at(2)).Session("1.0.83-1").Report(at(2)).Install(at(10)).Tamper(at(20))
	for hour, want := range map[float64][3]bool{1: {true, false, false}, 5: {true, true, true}, 15: {true, false, true}, 25: {false, false, true}} {
		o := options(hour, hour)
		o.MinCopilot = "1.0.83"
		if got := assess(f, d, o); [3]bool{got.Installed, got.SeenRunning, got.OldCopilot} != want {
			t.Errorf("hour %g: got %+v, want installed, seen and old to be %v", hour, got, want)
		}
	}
}

// Whatever a device does, its timeline has no hole, agrees with the report on each instant, and adds up over parts of the period.
func TestTimelinesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		f := newFleet(t)
		for hour := 50.0; hour < 600; hour += 130 {
			f.Release(at(hour), "", f.Bundle(fmt.Sprint(random.IntN(3))))
		}
		d, hour := f.Join("laptop", "", at(0)).Install(at(0)), 0.0
		for hour < 600 {
			hour += []float64{0.25, 1, 20, 200}[random.IntN(7)/2]
			switch random.IntN(5) {
			case 0:
				d.Install(at(hour))
			case 1:
				d.Tamper(at(hour))
			case 2:
				d.Run(at(hour-0.25), at(hour))
			default:
				d.Until(at(hour))
			}
		}
		whole, end := assess(f, d, options(0, 600)), at(0)
		for _, s := range whole.Timeline {
			middle := s.From.Sub(start).Hours()/2 + s.To.Sub(start).Hours()/2
			now := assess(f, d, options(middle, middle))
			if !s.From.Equal(end) || now.State != s.State && (s.State != report.Unobserved || now.State == attest.Silent) {
				t.Fatalf("%s at hour %g, in %s", now.State, middle, sketch(whole))
			}
			end = s.To
		}
		cut := float64(1 + random.IntN(598))
		a, b := assess(f, d, options(0, cut)).Time, assess(f, d, options(cut, 600)).Time
		sum := report.Times{Compliant: a.Compliant + b.Compliant, Pending: a.Pending + b.Pending, Breach: a.Breach + b.Breach, Unobserved: a.Unobserved + b.Unobserved}
		if diff := cmp.Diff(whole.Time, sum); diff != "" || !end.Equal(at(600)) {
			t.Fatalf("cut at hour %g of %s: %s", cut, sketch(whole), diff)
		}
	}
}

func TestParsePeriod(t *testing.T) {
	now := time.Date(2026, 11, 15, 12, 0, 0, 0, time.UTC)
	for in, want := range map[[3]string]string{
		{}:                               "at 2026-11-15 12:00 UTC",
		{"2026-10-31"}:                   "at the end of 2026-10-31 UTC",
		{"2026-11-15"}:                   "at 2026-11-15 12:00 UTC",
		{"2026-10-31 17:00+01:00"}:       "at 2026-10-31 16:00 UTC",
		{"", "2026-10-1", "2026-10-01"}:  "from 2026-10-01 to the end of 2026-10-01 UTC",
		{"", "2026-10-01", "2026-12-31"}: "from 2026-10-01 to 2026-11-15 12:00 UTC",
		{"2026-11-16"}:                   "is after",
		{"01/02/2026"}:                   "cannot read",
		{"", "2026-10-02", "2026-10-01"}: "not before its end",
		{"", "", "2026-10-01"}:           "no start",
		{"2026-10-01", "2026-10-01"}:     "both",
		{"", "0001-01-01", "2026-10-01"}: "100 years",
	} {
		period, err := report.ParsePeriod(in[0], in[1], in[2], now)
		if got := fmt.Sprint(err); !strings.Contains(got, want) && (err != nil || period.String() != want) {
			t.Errorf("%q: got %s, %v; want %s", in, period, err, want)
		}
	}
}

func TestFrequentReleasesDoNotHideAStuckDevice(t *testing.T) {
	f := newFleet(t)
	stuck, slow := f.Join("stuck", "", at(-2)).Install(at(-1)).Until(at(100)), f.Join("slow", "", at(-2))
	for hour := 10.0; hour <= 50; hour += 10 {
		f.Release(at(hour), "", f.Bundle(fmt.Sprint(hour)))
	}
	slow.Install(at(31)).Until(at(100))
	for _, c := range []struct {
		device  *testfleet.Device
		hour    float64
		overdue bool
	}{{stuck, 33, false}, {stuck, 35, true}, {stuck, 51, true}, {slow, 63, false}, {slow, 65, true}} {
		if got := assess(f, c.device, options(c.hour, c.hour)); got.State != attest.Pending || got.Overdue != c.overdue {
			t.Errorf("%s at hour %g: %+v", got.Name, c.hour, got.Verdict)
		}
	}
}
