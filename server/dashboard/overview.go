package dashboard

import (
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

const (
	attentionSize = 8
	trendPoints   = 90
)

type overviewPage struct {
	api.Status
	Coverage  Coverage
	InOrder   report.Share
	Shares    []share
	Trend     chart
	Warnings  []string
	Attention []api.Device
	Troubled  int64
	Rollout   rolloutPanel
	Proposal  *api.Proposal
}

// Busiest lists the rules that most devices have met.
func (p overviewPage) Busiest() []string {
	names := mostMetFirst(slices.Collect(maps.Keys(p.Rules)), p.Rules)
	return names[:min(len(names), attentionSize)]
}

func (d *Dashboard) overview(v *visit) (err error) {
	page := overviewPage{Status: d.Status(), Rollout: d.rolloutPanel(v)}
	if page.Coverage, err = d.Coverage(v.Context()); err != nil {
		return err
	}
	if page.Proposal, err = d.proposal(v); err != nil {
		return err
	}
	samples, err := d.Store.Trend(v.Context(), trendPoints)
	if err != nil {
		return err
	}
	now := time.Now()
	page.States[attest.Unenrolled] = len(page.Coverage.Unenrolled)
	page.InOrder = report.Share{
		Count: int64(page.States[attest.Compliant] + page.States[attest.Excepted]), Of: int64(page.Total + page.States[attest.Unenrolled]),
	}
	page.Shares, page.Warnings = shares(page.States), page.Status.Warnings(now)
	page.Trend = trendChart(append(samples, store.Sample{Taken: now, States: page.States}))
	page.Troubled = page.InOrder.Of - page.InOrder.Count
	if trouble := page.Total - int(page.InOrder.Count); trouble > 0 {
		page.Attention = d.View().Search(fleet.Query{Limit: min(trouble, attentionSize), Order: byUrgency}).Devices
	}
	return v.show("overview", "Overview", page)
}
