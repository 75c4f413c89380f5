package dashboard

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

// maxDeviceEvidence bounds the bytes that a device's page reads: some thousands of usual attestations.
const maxDeviceEvidence = 4 << 20

type devicePage struct {
	api.Device
	Remedy, Protection string
	EarlierNames       []string
	Foreign            []attest.Source
	Days               int64
	CutAt              time.Time // when the timeline starts, if the device has too much evidence for all of Days
	History            *report.Device
	Timeline           chart
	Recent             []timelineRow
	Drifts             []report.Drift
	RecentPager        pager
	DriftPager         pager
}

// Observed reports whether enough time was observed for a share of it to mean something.
func (p devicePage) Observed() bool {
	return p.History != nil && int64(p.History.Time.Observed()) >= time.Hour.Milliseconds()
}

func (d *Dashboard) device(v *visit) error {
	view, id := d.View(), bundle.DeviceID(v.FormValue("id"))
	i := slices.IndexFunc(view.Members, func(m *fleet.Member) bool { return m.ID == id })
	if i < 0 {
		return store.ErrNotFound
	}
	page := devicePage{Device: view.Describe(view.Members[i]), Days: min(v.number("days", 30), 400)}
	summary := view.Members[i].Summary
	if summary != nil {
		page.Foreign, page.EarlierNames = summary.Foreign, summary.EarlierNames
	}
	if summary != nil && page.State == attest.Failed && page.Standing == api.Active {
		if page.Protection = protection(summary.Seen); summary.Seen.Failure != nil {
			page.Remedy = summary.Seen.Failure.Remedy
		}
	}
	period := report.Period{From: view.Now.AddDate(0, 0, -int(page.Days)), To: view.Now}
	start, err := d.Store.RecentEvidenceStart(v.Context(), id, maxDeviceEvidence)
	if err != nil {
		return err
	}
	if start.After(period.From) && start.Before(period.To) {
		period.From, page.CutAt = start, start
	}
	if page.History, err = d.Assess(v.Context(), id, period); err != nil {
		return err
	}
	if h := page.History; h != nil {
		page.Timeline = timelineChart(h.Timeline)
		page.Recent, page.RecentPager = newestFirst(v, "page", timelineRows(h.Timeline))
		page.Drifts, page.DriftPager = newestFirst(v, "drifts", h.Drifts)
	}
	return v.show("device", cmp.Or(page.Name, string(id)), page)
}

// timelineRow is a time in one state, and how much of it went unobserved.
type timelineRow struct {
	report.Stretch
	Gaps report.Total
}

// timelineRows joins the stretches that only a gap divides, so that a laptop's nights do not bury its changes.
func timelineRows(stretches []report.Stretch) (rows []timelineRow) {
	for _, stretch := range stretches {
		n := len(rows)
		if n < 2 || rows[n-1].State != report.Unobserved || rows[n-2].Release != stretch.Release || !reflect.DeepEqual(rows[n-2].Verdict, stretch.Verdict) {
			rows = append(rows, timelineRow{Stretch: stretch})
			continue
		}
		rows[n-2].To = stretch.To
		rows[n-2].Gaps += report.Total(rows[n-1].To.Sub(rows[n-1].From).Milliseconds())
		rows = rows[:n-1]
	}
	return rows
}

// protection says what a device that failed still has.
func protection(seen attest.Observation) string {
	switch {
	case seen.Bundle == "":
		return "It is not protected: no policy is installed."
	case seen.Drift != "" || seen.Conflict != "":
		return "It may not be protected: " + cmp.Or(seen.Drift, seen.Conflict)
	}
	return fmt.Sprintf("It still has release %d, which it read back intact.", seen.Policy)
}

// newestFirst returns the page that a value of the query asks for, counting from the end of a list.
func newestFirst[T any](v *visit, name string, list []T) ([]T, pager) {
	end := len(list) - v.offset(name, len(list))
	rows := slices.Clone(list[max(0, end-pageSize):end])
	slices.Reverse(rows)
	return rows, v.pager(name, len(list))
}
