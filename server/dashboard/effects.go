package dashboard

import (
	"fmt"
	"reflect"
	"slices"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/server/rollout"
)

// effects says in words what a release does to the one before it.
func (d *Dashboard) effects(version int64) (effects []string) {
	before, after := d.Manifest(version-1), d.Manifest(version)
	if before == nil || after == nil {
		return nil
	}
	say := func(format string, args ...any) { effects = append(effects, fmt.Sprintf(format, args...)) }
	old, plan, policy := before.Rollout, after.Rollout, after.Newest()
	earlier := d.earlierAlike(policy)
	switch {
	case policy.Version == before.Newest().Version:
		if old != nil && plan == nil {
			say("gives the policy of release %d to every device", policy.Version)
		} else if old != nil && plan.Promoted > old.Promoted {
			say("promotes release %d to stage %d", policy.Version, plan.Promoted+1)
		}
	case old != nil && plan == nil && reflect.DeepEqual(policy.Groups, before.Current.Groups):
		say("takes back release %d, for the policy of release %d", old.Next.Version, before.Current.Version)
	case earlier != 0 && plan == nil:
		say("rolls back to the policy of release %d", earlier)
	case plan != nil:
		say("rolls out a policy by stages, in place of that of release %d", after.Current.Version)
	default:
		say("changes the policy at once, with no stages")
	}
	if n := len(newlyRevoked(before, after)); n > 0 {
		say("revokes %s", counted(n, "device"))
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

func newlyRevoked(before, after *bundle.Manifest) []bundle.DeviceID {
	return slices.DeleteFunc(slices.Clone(after.Revoked), before.Revokes)
}

// keyChanges says in words how one trust root differs from another.
func (d *Dashboard) keyChanges(from, to int64) []string {
	old, next := d.Roots().At(from), d.Roots().At(to)
	if from == to || old == nil || next == nil {
		return nil
	}
	return next.ChangesSince(old)
}

// earlierAlike returns a recent release whose policy a later one replaced, and this one brings back; or 0.
func (d *Dashboard) earlierAlike(policy *bundle.Policy) int64 {
	const recent = 20
	replaced := false
	for version := policy.Version - 1; version > max(0, policy.Version-recent); version-- {
		m := d.Manifest(version)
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

// fate says what became of the policy that a release published, if there is something to say.
func (d *Dashboard) fate(m, latest *bundle.Manifest, underWay *rollout.Status) string {
	switch {
	case underWay != nil && underWay.Phase == rollout.Complete && underWay.Policy == m.Version:
		return "in force"
	case underWay != nil && underWay.Policy == m.Version:
		return "rollout " + string(underWay.Phase)
	case latest != nil && latest.Current.Version == m.Version && (underWay == nil || underWay.Phase != rollout.Complete):
		return "in force"
	case m.Rollout == nil || m.Rollout.Next.Version != m.Version:
		return ""
	}
	end, _ := report.EndOfRollout(m, d.Manifest)
	if end == report.Aborted || end == report.Superseded {
		return "rollout " + string(end)
	}
	return string(end)
}
