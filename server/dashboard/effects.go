package dashboard

import (
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/server/effect"
	"example.com/policyd/server/rollout"
)

func (d *Dashboard) effects(version int64) []string {
	return effect.Of(d.Manifest(version), d.Manifest)
}

// keyChanges says in words how one trust root differs from another.
func (d *Dashboard) keyChanges(from, to int64) []string {
	old, next := d.Roots().At(from), d.Roots().At(to)
	if from == to || old == nil || next == nil {
		return nil
	}
	return next.ChangesSince(old)
}

// policyInForce returns the release that published the policy that is not, or no longer, on trial.
func policyInForce(latest *bundle.Manifest, underWay *rollout.Status) int64 {
	if underWay != nil && underWay.Phase == rollout.Complete {
		return underWay.Policy
	}
	return latest.Current.Version
}

// fate says what became of the policy that a release published, if there is something to say.
func (d *Dashboard) fate(m, latest *bundle.Manifest, underWay *rollout.Status) string {
	switch {
	case latest != nil && policyInForce(latest, underWay) == m.Version:
		return "in force"
	case underWay != nil && underWay.Policy == m.Version:
		return "rollout " + string(underWay.Phase)
	case m.Rollout == nil || m.Rollout.Next.Version != m.Version:
		return ""
	}
	end, _ := report.EndOfRollout(m, d.Manifest)
	if end == report.Aborted || end == report.Superseded {
		return "rollout " + string(end)
	}
	return string(end)
}
