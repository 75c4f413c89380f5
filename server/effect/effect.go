// Package effect says in words what a release does, for the audit trail and the dashboard.
package effect

import (
	"fmt"
	"reflect"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/display"
)

// History returns a release's manifest, or nil.
type History func(version int64) *bundle.Manifest

// Of says what a release does to the one before it. It says nothing if either is missing.
func Of(after *bundle.Manifest, history History) (effects []string) {
	if after == nil {
		return nil
	}
	before := history(after.Version - 1)
	if before == nil {
		return nil
	}
	say := func(format string, args ...any) { effects = append(effects, fmt.Sprintf(format, args...)) }
	old, plan, policy := before.Rollout, after.Rollout, after.Newest()
	earlier := earlierAlike(policy, history)
	switch {
	case policy.Version == before.Newest().Version:
		if old != nil && plan == nil {
			say("promotes release %d to every device", policy.Version)
		} else if old != nil && plan.Promoted > old.Promoted {
			say("promotes release %d to stage %d", policy.Version, plan.Promoted+1)
		}
	case after.Aborts(before):
		say("aborts the rollout of release %d, with a rollback to the policy of release %d", old.Next.Version, before.Current.Version)
	case earlier != 0 && plan == nil:
		say("is a rollback to the policy of release %d", earlier)
	case plan != nil:
		say("rolls out a policy by stages, in place of that of release %d", after.Current.Version)
	default:
		say("changes the policy at once, with no stages")
	}
	if n := len(NewlyRevoked(before, after)); n > 0 {
		say("revokes %s", display.Count(n, "device"))
	}
	for _, directive := range missingFrom(before.Directives, after.Directives) {
		say("%s", directive.Effect())
	}
	for _, directive := range missingFrom(after.Directives, before.Directives) {
		say("ends %s", directive.Name)
	}
	if len(effects) == 0 {
		say("keeps the policy of release %d", policy.Version)
	}
	return effects
}

// NewlyRevoked returns the devices that a release is the first to revoke.
func NewlyRevoked(before, after *bundle.Manifest) []bundle.DeviceID {
	return slices.DeleteFunc(slices.Clone(after.Revoked), before.Revokes)
}

// earlierAlike returns a recent release whose policy a later one replaced, and this one brings back; or 0.
func earlierAlike(policy *bundle.Policy, history History) int64 {
	const recent = 20
	replaced := false
	for version := policy.Version - 1; version > max(0, policy.Version-recent); version-- {
		m := history(version)
		if m == nil {
			break
		}
		alike := reflect.DeepEqual(m.Newest().Groups, policy.Groups)
		if alike && replaced {
			return m.Newest().Version
		} else if alike {
			break
		}
		replaced = true
	}
	return 0
}

// missingFrom returns those of some directives that a list lacks.
func missingFrom(list, some bundle.Directives) bundle.Directives {
	return some.Where(func(d bundle.Directive) bool {
		return !slices.ContainsFunc(list, func(other bundle.Directive) bool { return other.Name == d.Name })
	})
}
