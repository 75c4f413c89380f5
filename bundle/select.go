package bundle

import (
	"slices"
	"strconv"
	"time"

	"example.com/policyd/problem"
)

// Device is all that a release may know about a device.
type Device struct {
	ID    DeviceID
	Group string // the one it joined
}

// Choice is one bundle that a device may run.
type Choice struct {
	Span
	Policy int64    // the policy's version
	Group  string   // after assignments
	Later  Timeline // what follows Until; a device fetches it ahead
}

// Selection is what a release allows one device at one time.
type Selection struct {
	Current *Choice // nil if only the next policy has the device's group
	Next    *Choice // nil unless a rollout's signed time for this device has come
	Settled bool    // the rollout is past its Settles date
}

// Select says which bundles a device may run.
func Select(m *Manifest, device Device, now time.Time) (Selection, error) {
	selection := Selection{Current: m.Current.Choose(device, now)}
	if r := m.Rollout; r != nil {
		selection.Settled = !now.Before(r.Settles)
		// A group that the rollout creates has nothing to wait on.
		if selection.Current == nil || r.Allows(r.StageOf(device), now) {
			selection.Next = r.Next.Choose(device, now)
		}
	}
	if selection.Current == nil && selection.Next == nil {
		return Selection{}, problem.New(CodeUnknownGroup, "add the group to the policy folder, or assign the device to another in policy.yaml",
			"release %d has no group %q", m.Version, m.Current.GroupOf(device))
	}
	return selection, nil
}

// Pick returns the bundle to run, given the server's word on the rollout and the policy version now installed.
func (s Selection) Pick(advance bool, installedPolicy int64) *Choice {
	if s.Next != nil && (advance || s.Current == nil || s.Settled && installedPolicy == s.Next.Policy) {
		return s.Next
	}
	return s.Current
}

// Needed lists the bundles to hold for running pick now, and for what may follow it with no network.
func (s Selection) Needed(pick *Choice) []Digest {
	var needed []Digest
	for _, choice := range []*Choice{pick, s.Current} {
		if choice == nil {
			continue
		}
		for _, span := range append(Timeline{choice.Span}, choice.Later...) {
			if !slices.Contains(needed, span.Bundle) {
				needed = append(needed, span.Bundle)
			}
		}
	}
	return needed
}

// GroupOf returns the group that the policy puts a device in.
func (p *Policy) GroupOf(device Device) string {
	if assigned, ok := p.Assignments[device.ID]; ok {
		return assigned
	}
	return device.Group
}

// TimelineOf returns every bundle that the policy ever gives a device, or nil if it lacks the device's group.
func (p *Policy) TimelineOf(device Device) Timeline {
	return p.Groups[p.GroupOf(device)].TimelineOf(device.ID)
}

// TimelineOf returns the timeline of one of the group's devices.
func (g Group) TimelineOf(id DeviceID) Timeline {
	for _, override := range g.Special {
		if _, named := slices.BinarySearch(override.Devices, id); named {
			return override.Timeline
		}
	}
	return g.Timeline
}

// Named returns the devices that the policy's assignments and exceptions name.
func (p *Policy) Named() map[DeviceID]bool {
	named := map[DeviceID]bool{}
	for id := range p.Assignments {
		named[id] = true
	}
	for _, group := range p.Groups {
		for _, override := range group.Special {
			for _, id := range override.Devices {
				named[id] = true
			}
		}
	}
	return named
}

// Covered says, by name, whom each of the policy's exceptions is for, as in "group: lab".
func (p *Policy) Covered() map[string][]string {
	covered := map[string][]string{}
	for name, group := range p.Groups {
		shared := group.Timeline[0].Exceptions // the first span has all that are in force
		for _, exception := range shared {
			covered[exception] = append(covered[exception], "group: "+name)
		}
		for _, special := range group.Special {
			for _, exception := range special.Timeline[0].Exceptions {
				for _, device := range special.Devices {
					if !slices.Contains(shared, exception) {
						covered[exception] = append(covered[exception], "device: "+string(device))
					}
				}
			}
		}
	}
	for exception, who := range covered {
		covered[exception] = slices.Compact(slices.Sorted(slices.Values(who)))
	}
	return covered
}

// Choose returns the policy's bundle for a device at a time, or nil if it lacks the device's group.
func (p *Policy) Choose(device Device, now time.Time) *Choice {
	timeline := p.TimelineOf(device).From(now)
	if len(timeline) == 0 {
		return nil
	}
	return &Choice{Span: timeline[0], Policy: p.Version, Group: p.GroupOf(device), Later: timeline[1:]}
}

// From returns the spans that have not ended.
func (t Timeline) From(now time.Time) Timeline {
	for len(t) > 0 && !t[0].Until.IsZero() && !now.Before(t[0].Until) {
		t = t[1:]
	}
	return t
}

// Allows reports whether what was signed lets a stage be open.
func (r *Rollout) Allows(stage int, now time.Time) bool {
	return !now.Before(r.Stages[stage].NotBefore) && (!r.Manual || stage <= r.Promoted)
}

// SettlesSoon reports whether a stage that opens now would leave too little time for a halt to take its devices back.
// The rollout then needs a new schedule, which an admin signs.
func (r *Rollout) SettlesSoon(now time.Time) bool {
	const margin = 4 * 24 * time.Hour // a long weekend, in which few devices would show a fault
	return r.Settles.Sub(now) < margin
}

// StageOf returns the index of the first stage that includes a device.
func (r *Rollout) StageOf(device Device) int {
	group, percentile := r.Next.GroupOf(device), device.ID.Percentile()
	for i, stage := range r.Stages {
		if percentile < stage.Percent || slices.Contains(stage.Groups, group) {
			return i
		}
	}
	return len(r.Stages) - 1
}

// Percentile places a device in [0, 100), evenly and for good.
func (id DeviceID) Percentile() float64 {
	n, _ := strconv.ParseUint(string(id[:min(len(id), 8)]), 16, 32)
	return float64(n) * 100 / (1 << 32)
}
