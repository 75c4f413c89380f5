package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/display"
)

// RolloutEnd is how a later release ended a rollout.
type RolloutEnd string

// The ends of a rollout.
const (
	RolledOut  RolloutEnd = "rolled out"
	Aborted    RolloutEnd = "aborted"
	Superseded RolloutEnd = "superseded"
)

// EndOfRollout says how the rollout that a release began ended, and by which release. It is empty if none ended it.
func EndOfRollout(m *bundle.Manifest, manifest func(version int64) *bundle.Manifest) (end RolloutEnd, by int64) {
	for later := manifest(m.Version + 1); later != nil; later = manifest(later.Version + 1) {
		switch {
		case later.Current.Version == m.Version || later.Newest().Version != m.Version && later.Newest().Replaces == m.Version:
			return RolledOut, later.Version
		case later.Newest().Version == m.Version:
		case later.Aborts(m):
			return Aborted, later.Version
		default:
			return Superseded, later.Version
		}
	}
	return "", 0
}

// Rollout is what signed releases and attestations show of a staged policy, by the end of a report's period.
type Rollout struct {
	Previous int64      `json:"previous"` // the release whose policy the other devices kept
	End      RolloutEnd `json:"end,omitempty"`
	EndedBy  int64      `json:"endedBy,omitempty"`
	Running  int        `json:"running"` // devices that run the staged policy
	// Returned counts the devices that went back to the previous policy without a new release, as a halt makes them.
	Returned    int       `json:"returned,omitempty"`
	FirstReturn time.Time `json:"firstReturn,omitzero"`
}

func (r *Rollout) String() string {
	parts := []string{"staged"}
	if r.Returned > 0 {
		parts = append(parts, fmt.Sprintf("halted: %s went back to release %d, the first at %s", display.Count(r.Returned, "device"), r.Previous, stamp(r.FirstReturn)))
	}
	switch r.End {
	case "":
		parts = append(parts, "runs on "+display.Count(r.Running, "device"))
	case RolledOut:
		parts = append(parts, string(r.End))
	default:
		parts = append(parts, fmt.Sprintf("%s by release %d", r.End, r.EndedBy))
	}
	return strings.Join(parts, "; ")
}

// rolloutOf returns nil unless the release began a rollout. Releases published after t do not count.
func (c *Catalog) rolloutOf(m *bundle.Manifest, t time.Time) *Rollout {
	if m.Rollout == nil || m.Rollout.Next.Version != m.Version {
		return nil
	}
	r := &Rollout{Previous: m.Current.Version}
	r.End, r.EndedBy = EndOfRollout(m, func(version int64) *bundle.Manifest {
		if later := c.Manifest(version); later != nil && !c.published.Of(later).After(t) {
			return later
		}
		return nil
	})
	return r
}

// findReturns notes when the device first left each staged policy for the previous one, other than by a failure.
func (s *assessment) findReturns() {
	for i := 1; i < len(s.links) && !s.links[i].at.After(s.enrolled.To); i++ {
		left, l := s.links[i-1].Policy, s.links[i]
		if l.Policy >= left || l.Failure != nil || !s.row.returns[left].IsZero() {
			continue
		}
		if m := s.catalog.Manifest(l.Release); m != nil && m.Rollout != nil && m.Rollout.Next.Version == left && m.Current.Version == l.Policy {
			if s.row.returns == nil {
				s.row.returns = map[int64]time.Time{}
			}
			s.row.returns[left] = l.at
		}
	}
}

// addToRollouts counts a device in the rollouts that it took part in.
func (s *Summary) addToRollouts(d *Device) {
	if r := s.rollouts[d.Release]; r != nil && d.runsRelease() {
		r.Running++
	}
	for release, at := range d.returns {
		if r := s.rollouts[release]; r != nil {
			if r.Returned++; r.Returned == 1 || at.Before(r.FirstReturn) {
				r.FirstReturn = at
			}
		}
	}
}

// runsRelease reports whether the device is known to have its release's policy intact at the period's end.
func (d *Device) runsRelease() bool {
	return d.Installed && d.Retired.IsZero() && d.State != attest.Silent
}

// Running counts devices by the release whose policy they have intact. It leaves out silent ones.
type Running map[int64]int

// Add counts a device.
func (r Running) Add(d *Device) {
	if d.runsRelease() {
		r[d.Release]++
	}
}

func (r Running) String() string {
	var parts []string
	for _, release := range slices.Backward(slices.Sorted(maps.Keys(r))) {
		parts = append(parts, fmt.Sprintf("release %d on %d", release, r[release]))
	}
	if len(parts) == 0 {
		return "no release"
	}
	return strings.Join(parts, ", ")
}
