package fleet

import (
	"slices"
	"strings"
	"unique"

	"example.com/policyd/attest"
)

// clients returns the device's clients, as it last reported them.
func (m *Member) clients() attest.Clients {
	if m.Summary == nil {
		return nil
	}
	return m.Summary.Seen.AppendClients(nil, m.Summary.Activity)
}

// WithClient returns a test for the devices that have a client which meets a condition.
// It asks once for all devices with the same traits, so the condition must not look at LastSession. It is for one goroutine.
func WithClient(is func(attest.ClientStatus) bool) func(*Member) bool {
	known := map[unique.Handle[traits]]bool{}
	return func(m *Member) bool {
		traits := m.derived().traits
		has, asked := known[traits]
		if !asked {
			has = slices.ContainsFunc(m.clients(), is)
			known[traits] = has
		}
		return has
	}
}

// isPresent is the condition that a client, the named one or any, is present, and perhaps that it is not governed.
func isPresent(name string, ungoverned bool) func(attest.ClientStatus) bool {
	return func(c attest.ClientStatus) bool {
		return c.Present && (name == "" || strings.EqualFold(c.Name, name)) && (!ungoverned || !c.Governed)
	}
}

// NeedsAttention is [attest.Verdict.NeedsAttention] for a device with this verdict.
func (m *Member) NeedsAttention(v attest.Verdict) bool {
	return v.NeedsAttention(m.derived().ungoverned)
}

// HasUngoverned reports whether the device has a client that the policy does not govern: the named one, or any.
func (m *Member) HasUngoverned(client string) bool {
	return m.derived().ungoverned && slices.ContainsFunc(m.clients(), isPresent(client, true))
}

// matchesVersion reports whether version is want, or belongs to it as 1.2.3 does to 1.2.
func matchesVersion(version, want string) bool {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(version, "v"), strings.TrimPrefix(want, "v"))
	return want == "" || ok && (rest == "" || rest[0] == '.')
}
