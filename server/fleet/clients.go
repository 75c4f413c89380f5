package fleet

import (
	"slices"
	"strings"

	"example.com/policyd/attest"
)

// appendClients adds the device's clients, as it last reported them, to a list.
func (m *Member) appendClients(list attest.Clients) attest.Clients {
	if m.Summary == nil {
		return list
	}
	return m.Summary.Seen.AppendClients(list, m.Summary.Activity)
}

// matchesClients applies the query's Client and Ungoverned.
func (q *Query) matchesClients(m *Member) bool {
	return q.Client == "" && !q.Ungoverned || slices.ContainsFunc(m.appendClients(nil), func(c attest.ClientStatus) bool {
		return c.Present && (q.Client == "" || strings.EqualFold(c.Name, q.Client)) && (!q.Ungoverned || !c.Governed)
	})
}

// HasUngoverned reports whether the device has a client that the policy does not govern: the named one, or any.
func (m *Member) HasUngoverned(client string) bool {
	return m.derived().ungoverned && (&Query{Client: client, Ungoverned: true}).matchesClients(m)
}

// matchesVersion reports whether version is want, or belongs to it as 1.2.3 does to 1.2.
func matchesVersion(version, want string) bool {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(version, "v"), strings.TrimPrefix(want, "v"))
	return want == "" || ok && (rest == "" || rest[0] == '.')
}
