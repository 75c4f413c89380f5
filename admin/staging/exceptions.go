package staging

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
)

// within returns a copy of p whose exceptions lift nothing that limit neither lifts for the same device at the same time, nor removes.
// It can only choose among p's bundles, so an exception may go with another that overlaps it.
func within(p, limit *bundle.Policy, removed *removals, now time.Time) bundle.Policy {
	cut := *p
	cut.Groups = map[string]bundle.Group{}
	t := trimmer{lifts: liftsOf(p), allowed: liftsOf(limit), removed: removed, ends: map[string]time.Time{}, now: now}
	for name, group := range p.Groups {
		kept := bundle.Group{Timeline: t.trim(bundle.Device{Group: name}, group.Timeline, limit.Groups[name].Timeline)}
		place := map[string]int{} // devices with the same timeline share an override
		for _, id := range excepted(group, limit.Groups[name]) {
			device := bundle.Device{ID: id, Group: name}
			timeline := t.trim(device, group.TimelineOf(id), limit.TimelineOf(device))
			if slices.EqualFunc(timeline, kept.Timeline, sameSpan) {
				continue
			}
			key := fmt.Sprint(timeline)
			if _, has := place[key]; !has {
				place[key] = len(kept.Special)
				kept.Special = append(kept.Special, bundle.Override{Timeline: timeline})
			}
			override := &kept.Special[place[key]]
			override.Devices = append(override.Devices, id)
		}
		cut.Groups[name] = kept
	}
	cut.Exceptions = nil
	for _, e := range p.Exceptions {
		if e.Until = t.ends[e.Name]; !e.Until.IsZero() {
			cut.Exceptions = append(cut.Exceptions, e)
		}
	}
	return cut
}

// limitTo is [within], and also reports whether that ends anything that would still hold.
func limitTo(p, limit *bundle.Policy, removed *removals, now time.Time) (cut bundle.Policy, ended bool) {
	cut, whole := within(p, limit, removed, now), within(p, p, nil, now)
	return cut, !Same(&cut, &whole, now)
}

// trimmer shortens the timelines of one policy to what another allows.
type trimmer struct {
	lifts, allowed map[string][]string  // of each policy, by exception
	ends           map[string]time.Time // when each exception that is left ends, on its last device
	removed        *removals
	now            time.Time
}

func (t trimmer) trim(device bundle.Device, timeline, limit bundle.Timeline) (kept bundle.Timeline) {
	allowedUntil := map[string]time.Time{}
	for _, span := range limit {
		for _, name := range span.Exceptions {
			for _, lift := range t.allowed[name] {
				allowedUntil[lift] = span.Until
			}
		}
	}
	last, from := len(timeline)-1, t.now
	for _, span := range timeline[:last] {
		for _, name := range span.Exceptions {
			for _, lift := range t.lifts[name] {
				if until := allowedUntil[lift]; until.Before(span.Until) && !t.removed.removes(lift, device) {
					span.Until = until
				}
			}
		}
		if !span.Until.After(from) {
			continue
		}
		kept, from = append(kept, span), span.Until
		for _, name := range span.Exceptions {
			if span.Until.After(t.ends[name]) {
				t.ends[name] = span.Until
			}
		}
	}
	return append(kept, timeline[last])
}

func liftsOf(p *bundle.Policy) map[string][]string {
	lifts := map[string][]string{}
	for _, e := range p.Exceptions {
		lifts[e.Name] = e.Lifts
	}
	return lifts
}

// excepted lists the devices that the exceptions of some groups name, sorted.
func excepted(groups ...bundle.Group) (ids []bundle.DeviceID) {
	for _, group := range groups {
		for _, override := range group.Special {
			ids = append(ids, override.Devices...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Amend gives the policy being rolled out other exceptions. The rollout goes on where it is.
func Amend(draft *bundle.Manifest, next bundle.Policy) {
	plan := *draft.Rollout
	next.Version, next.Replaces = plan.Next.Version, plan.Next.Replaces
	plan.Next, draft.Rollout = next, &plan
}

// Withdraw ends, for every device, what the policy being rolled out still has and no longer excepts. It reports whether there was any.
func Withdraw(draft *bundle.Manifest, bundles map[bundle.Digest]*bundle.Bundle) bool {
	current, next := &draft.Current, &draft.Rollout.Next
	cut, ended := limitTo(current, next, removalsOf(current, next, bundles), draft.Created)
	if ended {
		draft.Current = cut
	}
	return ended
}
