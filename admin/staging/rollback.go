package staging

import (
	"maps"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/rollout"
)

// Rollback is what a rollback will do.
type Rollback struct {
	NoChange bool
	Draft    bundle.Manifest // the release to sign
	// KeepsWithdrawals and KeepsAssignments say what stays as it is now, though the earlier policy differs.
	KeepsWithdrawals, KeepsAssignments bool
	// Rebased lists the groups that the earlier policy lacks, which get its base policy.
	Rebased []string
}

// PreviousPolicy returns the version of the policy that a rollback leads to by default.
func PreviousPolicy(latest *bundle.Manifest) (int64, error) {
	switch {
	case latest.Rollout != nil:
		return latest.Current.Version, nil
	case latest.Current.Replaces == 0:
		return 0, problem.New("no-earlier-policy", "name a release; policyctl log lists the releases", "no policy came before that of release %d", latest.Current.Version)
	}
	return latest.Current.Replaces, nil
}

// PlanRollback gives everyone an earlier policy at once. Unless exact, assignments stay, and so does the withdrawal of an exception.
func PlanRollback(draft bundle.Manifest, earlier bundle.Policy, exact bool, fleet Fleet) (Rollback, error) {
	plan, unfinished := Rollback{Draft: draft}, fleet.Unfinished(&draft)
	changesNothing := func() bool {
		return draft.Rollout == nil && !fleet.Behind && Same(&draft.Current, &earlier, draft.Created)
	}
	if plan.NoChange = changesNothing(); plan.NoChange {
		return plan, nil
	}
	if !exact {
		today := draft.Newest()
		if unfinished {
			today = &draft.Current
		}
		plan.KeepsAssignments = !maps.Equal(today.Assignments, earlier.Assignments)
		earlier, plan.KeepsWithdrawals = limitTo(&earlier, today, nil, draft.Created)
		earlier.Assignments = today.Assignments
		if changesNothing() {
			return plan, problem.New(CodeOnlyGrants, "pass --exact, or name an earlier release", "nothing else differs in release %d; nothing was published", earlier.Version)
		}
	}
	if unfinished && earlier.Version == fleet.Rollout.Policy {
		return plan, problem.New(rollout.CodeRefused, "name an earlier release, or none; policyctl rollout promote --all gives that policy to everyone",
			"release %d has the policy that is still being rolled out", earlier.Version)
	}
	plan.Rebased = Restore(&plan.Draft, &earlier, slices.AppendSeq(slices.Clone(fleet.Groups), maps.Keys(draft.Newest().Groups)))
	return plan, nil
}
