package fleet

import (
	"unique"

	"example.com/policyd/server/api"
)

// traitCounts sums up groups, versions, clients and rules.
type traitCounts struct {
	alike map[unique.Handle[traits]]*alike
	rules map[unique.Handle[string]]*api.RuleTotals
}

// alike is the devices that have the same traits.
type alike struct {
	example *Member
	count   int
}

// newTraitCounts counts only the rules that it is given.
func newTraitCounts(rules map[string]bool) traitCounts {
	c := traitCounts{map[unique.Handle[traits]]*alike{}, map[unique.Handle[string]]*api.RuleTotals{}}
	for name := range rules {
		c.rules[unique.Make(name)] = new(api.RuleTotals)
	}
	return c
}

func (c traitCounts) add(m *Member) {
	derived := m.derived()
	same := c.alike[derived.traits]
	if same == nil {
		same = &alike{example: m}
		c.alike[derived.traits] = same
	}
	same.count++
	for _, rule := range derived.rules {
		if total := c.rules[rule.name]; total != nil {
			total.Devices++
			total.Denied, total.Asked, total.Logged = total.Denied+rule.Denied, total.Asked+rule.Asked, total.Logged+rule.Logged
		}
	}
}

func (c traitCounts) addTo(status *api.Status) {
	for handle, same := range c.alike {
		shared := handle.Value()
		if status.Groups[shared.group] += same.count; same.example.Summary == nil {
			continue
		}
		status.Agents[shared.agent] += same.count
		status.Ungoverned += same.count * count(same.example.derived().ungoverned)
		status.Clients.Add(same.example.clients(), same.count)
	}
	for name, total := range c.rules {
		if total.Devices > 0 {
			status.Rules[name.Value()] = *total
		}
	}
}
