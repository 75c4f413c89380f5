package fleet

import (
	"cmp"
	"fmt"
	"strings"
	"unique"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/store"
)

// derived is what passes over the whole fleet need of a member. It is worked out when the member changes, and not for each page.
type derived struct {
	from   *store.Summary
	traits unique.Handle[traits]

	percentile float64
	text       string // to search: its names and serial number, in lower case
	sortName   string
	directable bool
	ungoverned bool
	rules      []ruleCount
}

// traits are what a device has in common with many others, so that a pass can deal with each combination once.
type traits struct {
	group      string
	platform   store.Platform
	agent      string
	clients    string // all that a count of clients depends on
	bundle     bundle.Digest
	guard      bundle.GuardMode // missing from a summary that an earlier server made
	policy     int64
	directives bundle.Digest
}

type ruleCount struct {
	name unique.Handle[string]
	attest.RuleCount
}

// maxMatches keeps one device from overflowing the fleet's count for a rule, or making it negative.
const maxMatches = 1_000_000

// derived returns what [Fleet.Keep] worked out, or works it out for a member that it has not seen.
func (m *Member) derived() *derived {
	if m.kept.from == m.Summary && m.kept.traits != (unique.Handle[traits]{}) {
		return &m.kept
	}
	return new(m.derive())
}

func (m *Member) derive() derived {
	facts, t := m.Facts(), traits{group: m.Group, platform: m.Platform}
	d := derived{from: m.Summary, percentile: m.ID.Percentile(), text: searchText(facts.Name, facts.Serial, m.Name)}
	d.sortName, _, _ = strings.Cut(d.text, "\x00")
	if s := m.Summary; s != nil {
		if len(s.EarlierNames) > 0 {
			d.text = searchText(d.text, searchText(s.EarlierNames...))
		}
		clients := m.clients()
		for _, c := range clients {
			t.clients += fmt.Sprintln(c.Name, c.Present, c.Governed, c.SeenRunning, c.Version)
		}
		t.agent = cmp.Or(facts.Agent, attest.UnknownVersion)
		t.bundle, t.guard, t.policy, t.directives = s.Seen.Bundle, s.Seen.Guard, s.Seen.Policy, s.Seen.Directives
		d.ungoverned = len(clients.Ungoverned()) > 0
		d.directable, d.rules = directable(s, d.ungoverned), make([]ruleCount, 0, len(s.Activity.Rules))
		bounded := func(n int64) int64 { return min(max(n, 0), maxMatches) }
		for name, n := range s.Activity.Rules {
			d.rules = append(d.rules, ruleCount{unique.Make(name), attest.RuleCount{Denied: bounded(n.Denied), Asked: bounded(n.Asked), Logged: bounded(n.Logged)}})
		}
	}
	d.traits = unique.Make(t)
	return d
}

// searchText joins names so that a search cannot match across two of them.
func searchText(names ...string) string { return strings.ToLower(strings.Join(names, "\x00")) }
