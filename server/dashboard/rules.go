package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/audit"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

// ruleDays is the period of a rule's page.
const ruleDays = 30

type rulesPage struct {
	api.Status
	Names       []string
	InForce     int64 // the release that published the policy that the fleet runs
	Directives  bundle.Directives
	DeviceNames map[bundle.DeviceID]string // of those that grants name
}

// Undirected counts the devices that blocks and grants should reach, and have not yet.
func (p rulesPage) Undirected() int { return p.Total - p.Directed - p.Undirectable }

// rules lists the blocks and grants in force, and the guard's rules.
func (d *Dashboard) rules(v *visit) error {
	view := d.View()
	page := rulesPage{Status: d.Status(view)}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(view.Rules)), func(name string) bool { return isOther(name) && page.Rules[name].Devices == 0 })
	page.Names = mostMetFirst(names, page.Rules)
	if view.Latest != nil {
		page.InForce = policyInForce(view.Latest, d.Rollout())
		page.Directives = view.Latest.Directives.InForce(view.Now)
	}
	page.DeviceNames = grantedNames(view, page.Directives)
	return v.show("rules", "Rules", page)
}

// isOther reports whether a name is that under which devices count the rules that they cannot name.
func isOther(name string) bool { return name == audit.OtherRules }

func grantedNames(view fleet.View, directives bundle.Directives) map[bundle.DeviceID]string {
	names := map[bundle.DeviceID]string{}
	for _, d := range directives {
		if d.Grant != nil {
			for _, id := range d.Grant.Devices {
				names[id] = ""
			}
		}
	}
	for _, m := range view.Members {
		if _, granted := names[m.ID]; granted {
			names[m.ID] = m.Facts().Name
		}
	}
	return names
}

// mostMetFirst sorts rules by the devices that have met them, and then by name.
func mostMetFirst(names []string, totals map[string]api.RuleTotals) []string {
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(totals[b].Devices-totals[a].Devices, cmp.Compare(a, b)) })
	return names
}

type rulePage struct {
	api.Usage
	Coverage coverageNote
	Chart    chart
	Peak     int64 // the matches of the busiest day
}

func (d *Dashboard) rule(v *visit) error {
	query := api.SummaryQuery{Topic: api.TopicRules, Name: v.text("name"), Since: daysAgo(ruleDays)}
	if query.Name == "" {
		return store.ErrNotFound
	}
	summary, err := d.Usage(v.Context(), v.session.Name, query)
	if err != nil {
		return err
	}
	page := rulePage{Coverage: coverageNote{Coverage: summary.Coverage}}
	if len(summary.Usage) > 0 {
		page.Usage = summary.Usage[0]
		page.Chart, page.Peak = matchesChart(page.Trend, summary.Coverage.Since, time.Now())
	}
	return v.show("rule", query.Name, page)
}

// matchesChart draws a column for each day, and returns the count of the tallest.
func matchesChart(hours []api.HourCount, from, to time.Time) (c chart, peak int64) {
	const day = 24 * time.Hour
	c.From, c.To = from.Truncate(day), to.Truncate(day).Add(day)
	days := map[time.Time]int64{}
	for _, hour := range hours {
		start := hour.Hour.UTC().Truncate(day)
		days[start] += hour.Denied + hour.Asked + hour.Logged
		peak = max(peak, days[start])
	}
	for _, start := range slices.SortedFunc(maps.Keys(days), time.Time.Compare) {
		height := 100 * float64(days[start]) / float64(max(peak, 1))
		title := fmt.Sprintf("%s: %s", start.Format("2 Jan 2006"), count(days[start]))
		c.Boxes = append(c.Boxes, box{c.x(start), 100 - height, 0.85 * (c.x(start.Add(day)) - c.x(start)), height, attest.Pending, title})
	}
	return c, peak
}
