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
	HasList   bool
	InOrder   report.Share
	Shares    []share
	Trend     chart
	Warnings  []string
	Attention api.Devices
	Rollout   rolloutPanel
	Proposal  *waitingChange
}

// Busiest lists the rules that most devices have met.
func (p overviewPage) Busiest() []string {
	names := mostMetFirst(slices.Collect(maps.Keys(p.Rules)), p.Rules)
	return names[:min(len(names), attentionSize)]
}

func (d *Dashboard) overview(v *visit) (err error) {
	view := d.View()
	page := overviewPage{Status: d.Status(view), HasList: view.List.Count > 0}
	if page.Rollout, err = d.rolloutPanel(v); err != nil {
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
	page.InOrder = report.Share{
		Count: int64(page.States[attest.Compliant] + page.States[attest.Excepted]), Of: int64(page.Machines),
	}
	page.Shares, page.Warnings = shares(page.States), page.Status.Warnings(now)
	page.Trend = trendChart(append(samples, store.Sample{Taken: now, States: page.States}))
	page.Attention = view.Search(fleet.Query{Where: (*fleet.Member).NeedsAttention, WhereUnenrolled: true, Limit: attentionSize, Order: byUrgency})
	return v.show("overview", "Overview", page)
}
