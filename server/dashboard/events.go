package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

// ruleDays is the period of a rule's page.
const ruleDays = 30

type eventsPage struct {
	api.EventQuery
	Found    api.EventPage
	Verdicts []event.Action
	Clients  []string
	Days     int
	Coverage coverageNote
	Next     string
}

// events searches the events, the latest first. It shows one session from its start.
func (d *Dashboard) events(v *visit) (err error) {
	page := eventsPage{Verdicts: []event.Action{event.Deny, event.Ask, event.Log, api.NoVerdict}, Clients: client.KnownNames(), Days: v.days()}
	page.EventFilter = api.EventFilter{Text: v.text("q"), Rule: v.text("rule"), User: v.text("user"), Device: v.text("device"), Session: v.text("session")}
	page.Forward, page.Cursor, page.Limit = page.Session != "", v.number("cursor", 0), pageSize
	page.Since = daysAgo(page.Days)
	var verdictErr, clientErr error
	page.Verdict, verdictErr = choice(v, "verdict", page.Verdicts)
	page.Client, clientErr = choice(v, "client", page.Clients)
	if err := errors.Join(verdictErr, clientErr); err != nil {
		return err
	}
	if page.Found, err = d.Events(v.Context(), v.session.Name, page.EventQuery); err != nil {
		return err
	}
	page.Coverage = coverageNote{page.Found.Coverage, page.Days, page.Device, page.Client}
	if page.Found.More {
		page.Next = v.with("cursor", page.Found.Cursor)
	}
	return v.show("events", "Events", page)
}

// days returns how far back a query asks to go, or 0 for no limit.
func (v *visit) days() int { return int(min(v.number("days", 0), 4000)) }

// daysAgo is a whole hour, as summaries are, so that a count and its list cover the same time. For 0 it is the zero time.
func daysAgo(days int) time.Time {
	if days == 0 {
		return time.Time{}
	}
	return time.Now().UTC().AddDate(0, 0, -days).Truncate(time.Hour)
}

// coverageNote is a search's coverage, and the filters that it depends on.
type coverageNote struct {
	api.Coverage
	days           int
	device, client string
}

// None counts the devices that upload nothing.
func (c coverageNote) None() int { return c.Devices - c.All - c.Matches }

// Link returns the address of the devices behind one of [coverageFigures].
func (c coverageNote) Link(figure string) string {
	query := url.Values{"only": {"coverage"}, "name": {figure}, "days": {strconv.Itoa(c.days)}, "device": {c.device}}
	if figure == "ungoverned" {
		query.Set("client", c.client)
	}
	return "devices?" + query.Encode()
}

type rulesPage struct {
	api.Status
	Names      []string
	Directives bundle.Directives
}

// Undirected counts the devices that blocks and grants should reach, and have not yet.
func (p rulesPage) Undirected() int { return p.Total - p.Directed - p.Undirectable }

// rules lists the blocks and grants in force, and the guard's rules.
func (d *Dashboard) rules(v *visit) error {
	view := d.View()
	page := rulesPage{Status: d.Status()}
	page.Names = mostMetFirst(slices.Collect(maps.Keys(view.Rules)), page.Rules)
	if view.Latest != nil {
		page.Directives = view.Latest.Directives.InForce(view.Now)
	}
	return v.show("rules", "Rules", page)
}

// mostMetFirst sorts rules by the devices that have met them, and then by name.
func mostMetFirst(names []string, totals map[string]api.RuleTotals) []string {
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(totals[b].Devices-totals[a].Devices, cmp.Compare(a, b)) })
	return names
}

type rulePage struct {
	api.Usage
	Coverage coverageNote
	Days     int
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
	page := rulePage{Coverage: coverageNote{Coverage: summary.Coverage, days: ruleDays}, Days: ruleDays}
	if len(summary.Usage) > 0 {
		page.Usage = summary.Usage[0]
		page.Chart, page.Peak = matchesChart(page.Trend, query.Since, time.Now())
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

// blocked reports whether a call met a block, which no grant lifts.
func blocked(matches []event.Match) bool {
	return slices.ContainsFunc(matches, func(m event.Match) bool { return m.Block })
}
