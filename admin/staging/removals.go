package staging

import (
	"maps"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/policy/diff"
)

// removals tells which rules, hooks and settings a rollout removes.
//
// A policy cannot keep an exception for what it no longer has. Ending that exception at once would bring back
// what it lifted until the device's stage opens, so it stays for as long as the current policy does.
// The nil value knows of no removal.
type removals struct {
	current, next *bundle.Policy
	bundles       map[bundle.Digest]*bundle.Bundle
	liftable      map[bundle.Digest]map[string]bool
}

func removalsOf(current, next *bundle.Policy, bundles map[bundle.Digest]*bundle.Bundle) *removals {
	return &removals{current, next, bundles, map[bundle.Digest]map[string]bool{}}
}

func (r *removals) has(p *bundle.Policy, device bundle.Device, lift string) bool {
	digest := p.Plain(p.GroupOf(device))
	if r.liftable[digest] == nil {
		r.liftable[digest] = diff.Liftable(r.bundles[digest])
	}
	return r.liftable[digest][lift]
}

// removes reports whether what a lift names is gone from all of some devices, and was on one.
func (r *removals) removes(lift string, devices ...bundle.Device) bool {
	return r != nil && !slices.ContainsFunc(devices, func(d bundle.Device) bool { return r.has(r.next, d, lift) }) &&
		slices.ContainsFunc(devices, func(d bundle.Device) bool { return r.has(r.current, d, lift) })
}

// keepGrants adds to the next policy's exceptions those parts of the earlier ones that lift removed rules.
func (r *removals) keepGrants(earlier, next bundle.Directives) bundle.Directives {
	next = slices.Clone(next)
	for _, old := range earlier.Where(bundle.Directive.IsException) {
		groups := old.Grant.Groups
		if len(groups) == 0 {
			groups = slices.Sorted(maps.Keys(r.next.Groups)) // in one order, so that one bundle usually answers for all exceptions
		}
		var members []bundle.Device
		for _, group := range groups {
			members = append(members, bundle.Device{Group: group})
		}
		removed := slices.DeleteFunc(slices.Clone(old.Grant.Rules), func(rule string) bool { return !r.removes("rule:"+rule, members...) })
		if len(removed) == 0 {
			continue
		}
		grant := *old.Grant
		if at := slices.IndexFunc(next, func(d bundle.Directive) bool { return d.Name == old.Name }); at >= 0 {
			grant = *next[at].Grant
			grant.Rules, next[at].Grant = slices.Concat(grant.Rules, removed), &grant
		} else {
			grant.Rules, old.Grant = removed, &grant
			next = append(next, old)
		}
	}
	return next
}
