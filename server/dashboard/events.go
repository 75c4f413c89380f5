package dashboard

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"time"

	"example.com/policyd/client"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
)

type eventsPage struct {
	api.EventQuery
	Found    api.EventPage
	Verdicts []event.Action
	Clients  []string
	Days     int
	Coverage coverageNote
	Pager    pager
}

// events searches the events, the latest first. It shows one session from its start.
func (d *Dashboard) events(v *visit) (err error) {
	page := eventsPage{Verdicts: []event.Action{event.Deny, event.Ask, event.Log, api.NoVerdict}, Clients: client.KnownNames(), Days: v.days()}
	page.EventFilter = api.EventFilter{Text: v.text("q"), Rule: v.text("rule"), User: v.text("user"), Device: v.text("device"), Session: v.text("session")}
	page.Forward, page.Cursor, page.Limit = page.Session != "", v.number("cursor", 0), pageSize
	page.Since = cmp.Or(daysAgo(page.Days), v.since())
	var verdictErr, clientErr error
	page.Verdict, verdictErr = choice(v, "verdict", page.Verdicts)
	page.Client, clientErr = choice(v, "client", page.Clients)
	if err := errors.Join(verdictErr, clientErr); err != nil {
		return err
	}
	if page.Found, err = d.Events(v.Context(), v.session.Name, page.EventQuery); err != nil {
		return err
	}
	slices.SortStableFunc(page.Found.Events, func(a, b api.Event) int { // they come in the order of their arrival
		if page.Forward {
			return a.Time.Compare(b.Time)
		}
		return b.Time.Compare(a.Time)
	})
	page.Coverage = coverageNote{page.Found.Coverage, page.Device, page.Client}
	page.Pager = v.cursorPager(page.Found.More, map[string]int64{"cursor": page.Found.Cursor})
	return v.show("events", "Events", page)
}

// days returns how far back a query asks to go, or 0 for no limit.
func (v *visit) days() int { return int(min(v.number("days", 0), 4000)) }

// since returns the start of the period that a count covered, which its link carries, or the zero time.
func (v *visit) since() time.Time {
	if millis := v.number("since", 0); millis > 0 {
		return time.UnixMilli(min(millis, time.Now().UnixMilli())).UTC()
	}
	return time.Time{}
}

// daysAgo is a whole hour, as summaries are. For 0 it is the zero time.
func daysAgo(days int) time.Time {
	if days == 0 {
		return time.Time{}
	}
	return time.Now().UTC().AddDate(0, 0, -days).Truncate(time.Hour)
}

// coverageNote is a search's coverage, and the filters that it depends on.
type coverageNote struct {
	api.Coverage
	device, client string
}

// None counts the devices that upload nothing.
func (c coverageNote) None() int { return c.Devices - c.All - c.Matches }

// Link returns the address of the devices behind one of [coverageFigures].
func (c coverageNote) Link(figure string) string {
	query := url.Values{"only": {"coverage"}, "name": {figure}, "since": {strconv.FormatInt(c.Since.UnixMilli(), 10)}, "device": {c.device}}
	if figure == "ungoverned" {
		query.Set("client", c.client)
	}
	return "devices?" + query.Encode()
}

// blocked reports whether a call met a block, which no grant lifts.
func blocked(matches []event.Match) bool {
	return slices.ContainsFunc(matches, func(m event.Match) bool { return m.Block })
}
