package fleet

import (
	"cmp"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
)

// Query selects devices. Empty fields match all, except that Standing defaults to active.
type Query struct {
	Text          string // part of a name, serial number, owner or id, in any letter case
	State         attest.State
	Group         string
	OS            bundle.OS
	Standing      api.Standing
	Agent         string // a version of policyd, or its first numbers
	Client        string // a coding agent that is present
	Ungoverned    bool   // that client, or any, is present and not governed
	Offset, Limit int

	AnyStanding     bool
	Where           func(*Member, attest.Verdict) bool
	WhereUnenrolled bool           // unenrolled machines pass Where
	Order           []attest.State // of the result; attest.States if empty
}

func (v *View) matches(q *Query, m *Member) bool {
	return (q.AnyStanding || v.Standing(m) == cmp.Or(q.Standing, api.Active)) && (q.Agent == "" || matchesVersion(m.Facts().Agent, q.Agent)) &&
		(q.OS == "" || m.Facts().OS == q.OS) && (q.Group == "" || v.Group(m) == q.Group) && (q.Text == "" || v.matchesText(q.Text, m))
}

// matchesText also looks at the names that a device has had, and its row in the device list.
func (v *View) matchesText(text string, m *Member) bool {
	return strings.Contains(m.derived().text, text) || strings.Contains(v.listedText(m), text) || strings.HasPrefix(string(m.ID), text)
}

// finds reports whether a name holds the query's text, which must be in lower case.
func (q *Query) finds(name string) bool { return strings.Contains(strings.ToLower(name), q.Text) }

// match is a device's place in a search.
type match struct {
	rank   int // by whether it needs attention, then by its state
	name   string
	member *Member
}

func (a match) compare(b match) int {
	switch {
	case a.rank != b.rank:
		return a.rank - b.rank
	case a.name != b.name:
		return strings.Compare(a.name, b.name)
	}
	return cmp.Compare(a.member.ID, b.member.ID)
}

// Search returns one page of the matching devices, those that need attention first. Unenrolled machines come after them all.
func (v View) Search(q Query) api.Devices {
	q.Text = strings.ToLower(strings.TrimSpace(q.Text))
	page, panel, states, end := api.Devices{Devices: []api.Device{}}, v.panel(), attest.States(), q.Offset+q.Limit
	if len(q.Order) > 0 {
		states = q.Order
	}
	hasClient := WithClient(isPresent(q.Client, q.Ungoverned))
	var first []match // holds the first end matches, so that the rest are never sorted
	var beyond *match
	for _, m := range v.Members {
		if !v.matches(&q, m) || (q.Client != "" || q.Ungoverned) && !hasClient(m) {
			continue
		}
		verdict := panel.judge(m)
		if q.State != "" && verdict.State != q.State || q.Where != nil && !q.Where(m, verdict) {
			continue
		}
		page.Total++
		rank := slices.Index(states, verdict.State) + len(states)*count(!m.NeedsAttention(verdict))
		if found := (match{rank, m.derived().sortName, m}); beyond == nil || found.compare(*beyond) < 0 {
			first = append(first, found)
		}
		if len(first) > 2*end {
			slices.SortFunc(first, match.compare)
			first, beyond = first[:end], new(first[end])
		}
	}
	slices.SortFunc(first, match.compare)
	for _, found := range first[min(q.Offset, len(first)):min(end, len(first))] {
		page.Devices = append(page.Devices, v.Describe(found.member))
	}
	if page.Machines = page.Total; q.admitsUnenrolled() {
		for _, machine := range v.Unenrolled {
			if q.Text != "" && !q.finds(machine.Name) && !q.finds(machine.Serial) && !q.finds(machine.Owner) {
				continue
			}
			if page.Machines++; page.Machines > q.Offset && page.Machines <= end {
				page.Unenrolled = append(page.Unenrolled, machine)
			}
		}
	}
	return page
}

// admitsUnenrolled is false if the query asks for what only a device has, such as a group.
func (q *Query) admitsUnenrolled() bool {
	return cmp.Or(q.State, attest.Unenrolled) == attest.Unenrolled && cmp.Or(q.Standing, api.Active) == api.Active &&
		q.Group+string(q.OS)+q.Client+q.Agent == "" && !q.Ungoverned && (q.Where == nil || q.WhereUnenrolled)
}
