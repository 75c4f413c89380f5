package fleet

import (
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/rollout"
)

// View is the fleet, judged at one time against one release.
type View struct {
	Members   []*Member
	Latest    *bundle.Manifest   // nil before the first release
	Earlier   []*bundle.Manifest // as in attest.Case
	Published attest.Publications
	Now       time.Time
	Limits    attest.Thresholds

	Replaced Set             // from [Fleet.Replaced]
	Rules    map[string]bool // the guard's rules in the release; no other name is counted
	Restore  api.Restore

	SameSettings rollout.SameSettings

	// The rest is set by [View.WithList].
	List       inventory.Info
	Unenrolled []inventory.Machine
	list       *List
	rows       []int32 // of the list, for each of Members
}

// Judge returns a device's state.
func (v View) Judge(m *Member) attest.Verdict {
	c := attest.Case{Device: &m.Device, Heard: m.Heard, Latest: v.Latest, Earlier: v.Earlier, Published: v.Published, Now: v.Now}
	if m.Summary != nil {
		c.Seen = &m.Summary.Seen
	}
	return attest.Judge(c, v.Limits)
}

// Standing is [Standing], with the devices that have been replaced told apart.
func (v View) Standing(m *Member) api.Standing {
	if v.Replaced.Has(m) {
		return api.Replaced
	}
	return Standing(m, v.Latest)
}

// Standing returns whether a device belongs to the fleet. A signed revocation outranks the database.
func Standing(m *Member, latest *bundle.Manifest) api.Standing {
	if latest != nil && latest.Revokes(m.ID) {
		return api.Revoked
	}
	return m.Standing
}

// Group returns a device's group, after assignments.
func (v View) Group(m *Member) string {
	if v.Latest == nil {
		return m.Group
	}
	return v.Latest.Newest().GroupOf(m.Device)
}

// Describe returns a device as the API shows it.
func (v View) Describe(m *Member) api.Device {
	d := api.Device{
		ID: m.ID, Facts: m.Facts(), Verdict: v.Judge(m), Standing: v.Standing(m),
		Owner: v.owner(m), Group: v.Group(m), Joined: m.Joined, Heard: m.Heard, Clients: m.clients(),
	}
	if s := m.Summary; s != nil {
		d.Release, d.ReportOnly, d.Cloned, d.Stale, d.Seen = s.Seen.Policy, s.ReportOnly, s.Cloned, s.Stale, s.Activity.Seen
		d.Unblocked = !m.derived().directable && v.Latest != nil && len(v.Latest.Directives.Blocks().InForce(v.Now)) > 0
	}
	return d
}

// Status sums up the active devices, and the listed machines that have none.
func (v View) Status() api.Status {
	status := api.Status{States: map[attest.State]int{}, Groups: map[string]int{}, Rules: map[string]api.RuleTotals{}}
	if v.Latest != nil {
		status.Release = v.Latest.Version
	}
	status.Clients, status.Agents = attest.FleetClients{}, attest.Versions{}
	panel := v.panel()
	shared := newTraitCounts(v.Rules)
	var directives directiveCounts
	var claims []int64 // of releases above the server's
	for _, m := range v.Members {
		if standing := v.Standing(m); standing != api.Active {
			status.Replaced += count(standing == api.Replaced)
			continue
		}
		verdict := panel.judge(m)
		status.Total++
		directives.add(&v, m, &status)
		status.States[verdict.State]++
		shared.add(m)
		status.Overdue += count(verdict.Overdue)
		status.OnlyLogging += count(verdict.OnlyLogs())
		reached := m.Summary != nil && v.reached(&m.Summary.Seen)
		status.Reached += count(reached)
		status.Failed += count(reached && verdict.State == attest.Failed)
		status.Unapplied += count(reached && v.unapplied(m, verdict.State))
		status.Awaited += count(!reached && v.Now.Sub(m.Heard) < attest.MaxGap)
		if s := m.Summary; s != nil {
			status.Stale += count(s.Stale != nil)
			status.Cloned += count(s.Cloned)
			if s.Seen.Release > status.Release {
				claims = append(claims, s.Seen.Release)
			} else {
				status.Highest = max(status.Highest, s.Seen.Release)
			}
		}
	}
	if status.Machines = status.Total + len(v.Unenrolled); len(v.Unenrolled) > 0 {
		status.States[attest.Unenrolled] = len(v.Unenrolled)
	}
	shared.addTo(&status)
	status.Clients.Trim()
	status.Agents.Trim()
	status.Restore, status.LostBlocks = v.Restore, directives.believed(status.Total)
	weighClaims(&status, claims)
	return status
}

// weighClaims decides whether devices have a newer release than the server. A device's owner can make it lie,
// so that takes two devices, up to four in a large fleet, unless the server is known to have been restored.
func weighClaims(status *api.Status, claims []int64) {
	slices.Sort(claims)
	for _, claim := range claims {
		if claim-status.Release <= api.MaxClaimedLead {
			status.Claimed = claim
		}
	}
	if needed := witnessesNeeded(status.Total); len(claims) >= needed {
		status.Highest = claims[len(claims)-needed]
	}
	if status.Restore.AwaitsRelease() {
		status.Highest = max(status.Highest, status.Claimed)
	}
	if status.Highest > status.Release {
		status.Ahead = len(claims)
	}
}

func witnessesNeeded(fleetSize int) int { return 1 + min(max(fleetSize/10, 1), 3) }

// reached reports whether a device has the newest release, is too old for it, or has failed to store it.
func (v View) reached(seen *attest.Observation) bool {
	failure := seen.Failure
	return v.Latest != nil && (seen.Release == v.Latest.Version || seen.TooOld() ||
		failure != nil && failure.Policy == v.Latest.Newest().Version && failure.Policy != seen.Policy)
}

// unapplied reports whether a device that has installed the newest release does not enforce what that brings.
func (v View) unapplied(m *Member, state attest.State) bool {
	switch {
	case m.Summary.ReportOnly:
		return false
	case state != attest.Conflict:
		return state == attest.Drifted
	case len(v.Earlier) == 0:
		return true
	}
	return slices.ContainsFunc(v.Earlier[len(v.Earlier)-1].Policies(), func(before *bundle.Policy) bool {
		timeline := before.TimelineOf(m.Device).From(v.Now)
		return len(timeline) == 0 || !v.SameSettings(timeline[0].Bundle, m.Summary.Seen.Bundle, m.Summary.Facts.OS)
	})
}

// Groups lists the groups that the release defines, or that a device is in.
func (v View) Groups() []string {
	groups := map[string]bool{}
	for _, m := range v.Members {
		if group := v.Group(m); !groups[group] {
			groups[group] = true
		}
	}
	if v.Latest != nil {
		for _, policy := range v.Latest.Policies() {
			for name := range policy.Groups {
				groups[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(groups))
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
