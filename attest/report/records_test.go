package report_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/testkit/testfleet"
)

func TestATimeWithNoRecordsHasNoPercentage(t *testing.T) {
	f := newFleet(t)
	late := f.Join("late", "SN1", at(500)).Install(at(500))
	asleep := f.Join("asleep", "SN2", at(-50)).Install(at(-50))
	list := &inventory.List{Machines: []inventory.Machine{{Serial: "SN1"}, {Serial: "SN2", Owner: "the lab"}}}
	for name, c := range map[string]struct {
		devices input
		options report.Options
		list    *inventory.List
	}{
		"no devices":               {nil, options(0, 5), nil},
		"before any joined":        {input{late}, options(0, 5), list},
		"a moment before any":      {input{late}, options(5, 5), list},
		"enrolled, but never seen": {input{late, asleep}, options(0, 400), list},
	} {
		for _, format := range []string{"text", "html", "oscal", "json"} {
			var out bytes.Buffer
			c.options.Inventory = c.list
			r := testfleet.Must(report.Build(t.Context(), f.Catalog(), new(c.devices), c.options, testfleet.Must(report.ParseFormat(format))))
			err, text := r.Write(&out), out.String()
			if err != nil || regexp.MustCompile(`[ >("]0%`).MatchString(text) || !strings.Contains(text, "no records") || strings.Contains(text, "the lab") != (c.list != nil) {
				t.Errorf("%s, as %s: %v\n%s", name, format, err, text)
			}
		}
	}
}

func TestWhatAMachineDidBeforeAReinstallStaysOnRecord(t *testing.T) {
	f := newFleet(t)
	join := func(hour float64) *testfleet.Device { return f.Join("pc", "SN1", at(hour)).Install(at(hour)) }
	for want, old := range map[report.Outcome]*testfleet.Device{
		report.Partial: join(-1).Until(at(299)),
		report.Lapsed:  join(-1).Tamper(at(5)).Install(at(6)).Until(at(299)),
		report.Unknown: join(-1).Until(at(1)),
	} {
		o := options(0, 900)
		o.SharedSerials = map[string]bool{"SN1": true}
		var out bytes.Buffer
		r := testfleet.Must(report.Build(t.Context(), f.Catalog(), &input{join(300).Until(at(900)), old}, o, testfleet.Must(report.ParseFormat("html"))))
		if err := r.Write(&out); err != nil || r.Fleet.Held.Of != 1 || r.Fleet.Outcomes[want] != 1 || !strings.Contains(out.String(), "replaced 2026-10-13 12:00") {
			t.Errorf("want one machine that is %s: %+v, %v", want, r.Fleet, err)
		}
	}
}
