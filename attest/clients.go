package attest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/client"
)

// ClientStatus says how one coding agent stands on one device.
type ClientStatus struct {
	Name string `json:"name"`
	// Present says that root found its folder or program, or that it was seen running.
	Present bool `json:"present"`
	// Governed says that the signed policy covers it, and that its part is installed whole with nothing in its way.
	Governed bool            `json:"governed"`
	Strength client.Strength `json:"strength,omitempty"` // if it is governed
	// SeenRunning says that its latest session started under the bundle in force.
	SeenRunning bool      `json:"seenRunning"`
	Version     string    `json:"version,omitempty"` // in that session
	LastSession time.Time `json:"lastSession,omitzero"`
}

// Clients lists the clients that are present on a device, or governed there.
type Clients []ClientStatus

// AppendClients adds a device's clients to a list. It leaves out any name that this program does not know.
func (o *Observation) AppendClients(list Clients, activity Activity) Clients {
	sessions := activity.Sessions()
	for c := range client.Known {
		status := ClientStatus{Name: c.Name, Present: slices.Contains(o.Present, c.Name), Governed: slices.Contains(o.Governed, c.Name)}
		if o.Governed == nil && c.Default { // stored by a server that knew one client
			status.Governed = o.Bundle != "" && o.Drift == "" && o.Conflict == ""
		}
		session, ran := sessions[c.Name]
		status.SeenRunning = ran && session.Bundle == o.Bundle
		if status.Present = status.Present || status.SeenRunning; status.Governed {
			status.Strength = c.Strength
		}
		if status.Present || status.Governed {
			status.Version, status.LastSession = PlainVersion(session.Version), session.Time
			list = append(list, status)
		}
	}
	return list
}

// Ungoverned returns the names of those that are present and not governed.
func (list Clients) Ungoverned() (names []string) {
	for _, c := range list {
		if !c.Governed {
			names = append(names, c.Name)
		}
	}
	return names
}

// Note flags the ungoverned ones, or is empty.
func (list Clients) Note() string {
	if names := list.Ungoverned(); len(names) > 0 {
		return "ungoverned: " + strings.Join(names, ", ")
	}
	return ""
}

// Description puts all but the name into words.
func (c ClientStatus) Description() string {
	switch {
	case !c.Governed:
		return "present, not governed"
	case c.SeenRunning:
		return strings.TrimSpace(fmt.Sprintf("governed (%s), seen running %s", c.Strength, c.Version))
	case c.Present:
		return fmt.Sprintf("governed (%s), present", c.Strength)
	}
	return fmt.Sprintf("governed (%s), not found", c.Strength)
}

// PlainVersion returns version if it looks like 1.0.102 or 1.1.0-beta.2, and otherwise nothing.
func PlainVersion(version string) string {
	if version == "" || len(version) > 32 || version[0] < '0' || version[0] > '9' || strings.ContainsFunc(version, func(c rune) bool {
		return (c < '0' || c > '9') && (c < 'a' || c > 'z') && c != '.' && c != '-' && c != '+'
	}) {
		return ""
	}
	return version
}

// ClientTotals counts the devices on which a client is present. Each device adds at most one to each figure.
type ClientTotals struct {
	Present     int             `json:"present"`
	Governed    int             `json:"governed"`
	Strength    client.Strength `json:"strength,omitempty"` // where it is governed; empty if no policy can govern it
	SeenRunning int             `json:"seenRunning"`
	Versions    Versions        `json:"versions,omitempty"` // of those seen running
}

// Hold says how firmly the policy holds in the client.
func (t *ClientTotals) Hold() string {
	switch {
	case t.Strength == "":
		return "cannot be governed"
	case t.Governed == 0:
		return "not governed"
	}
	return string(t.Strength)
}

// FleetClients holds the totals by client.
type FleetClients map[string]*ClientTotals

// Add counts some devices that all have the same clients.
func (f FleetClients) Add(list Clients, devices int) {
	for _, c := range list {
		if !c.Present {
			continue
		}
		totals := f[c.Name]
		if totals == nil {
			row, _ := client.Find(c.Name)
			totals = &ClientTotals{Strength: row.Strength, Versions: Versions{}}
			f[c.Name] = totals
		}
		if totals.Present += devices; c.Governed {
			totals.Governed += devices
		}
		if c.SeenRunning {
			totals.SeenRunning += devices
			totals.Versions[cmp.Or(c.Version, UnknownVersion)] += devices
		}
	}
}

// Trim calls [Versions.Trim] for each client, once all devices are added.
func (f FleetClients) Trim() {
	for _, totals := range f {
		totals.Versions.Trim()
	}
}

// Names lists the clients, the most widespread first.
func (f FleetClients) Names() []string {
	return slices.SortedFunc(maps.Keys(f), func(a, b string) int { return cmp.Or(f[b].Present-f[a].Present, strings.Compare(a, b)) })
}

// Versions counts devices by the version that they report.
type Versions map[string]int

// What stands for a version that is missing, and for those that [Versions.Trim] leaves out.
const (
	UnknownVersion = "unknown"
	OtherVersions  = "other"
)

const maxVersions = 10

// Trim keeps the most common versions and sums up the rest, so that devices that make theirs up cannot swell the list.
func (v Versions) Trim() {
	rest := 0
	for _, version := range v.CommonFirst()[min(len(v), maxVersions):] {
		rest += v[version]
		delete(v, version)
	}
	if rest > 0 {
		v[OtherVersions] += rest
	}
}

// CommonFirst lists the versions, the most widespread first.
func (v Versions) CommonFirst() []string {
	return slices.SortedFunc(maps.Keys(v), func(a, b string) int { return cmp.Or(v[b]-v[a], strings.Compare(b, a)) })
}

func (v Versions) String() string {
	var parts []string
	for _, version := range v.CommonFirst() {
		parts = append(parts, fmt.Sprintf("%s on %d", version, v[version]))
	}
	return strings.Join(parts, ", ")
}

// knownClients returns those of some names that this program knows, each once.
func knownClients(names []string) (known []string) {
	for c := range client.Known {
		if slices.Contains(names, c.Name) {
			known = append(known, c.Name)
		}
	}
	return known
}

// governed returns the clients whose parts are all as signed, with nothing in their way. It is never nil.
func (want expectation) governed(found *Findings) []string {
	governed, spoilt := []string{}, map[string]bool{} // "" stands for every client
	for _, source := range found.Conflicts {
		spoilt[source.Client] = true
	}
	for _, part := range want.parts {
		if part.difference(found) != "" {
			spoilt[part.client] = true
		}
		if part.needed && part.client != "" && !slices.Contains(governed, part.client) {
			governed = append(governed, part.client)
		}
	}
	return slices.DeleteFunc(governed, func(name string) bool { return spoilt[name] || spoilt[""] })
}
