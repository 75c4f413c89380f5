package staging

import (
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/rollout"
)

// The problems of a release that a check refuses, until a flag accepts it.
const (
	CodeEmptyPolicy problem.Code = "empty-policy"
	CodeLockout     problem.Code = "lockout"
	CodeOnlyGrants  problem.Code = "only-grants"
)

const codeServerBehind problem.Code = "server-behind"

// Fleet is what is known of the devices that a release is for.
type Fleet struct {
	Static  bool     // a static host, which knows none of its devices
	Devices int      // that are active
	Groups  []string // that they joined
	Rollout *rollout.Status
	// Behind says that the server lacks a release, as after a restore.
	Behind bool
}

// Unfinished reports whether a release has a rollout that has yet to reach everyone.
func (f Fleet) Unfinished(m *bundle.Manifest) bool {
	return m.Rollout != nil && f.Rollout != nil && !ReachedEveryone(m, f.Rollout)
}

// Push is a policy to publish, and the admin's choices for it.
type Push struct {
	Policy     bundle.Policy
	Exceptions bundle.Directives                // that lift rules
	Stages     []bundle.Stage                   // from policy.yaml; nil for the default
	Bundles    map[bundle.Digest]*bundle.Bundle // of Policy, and of the newest release
	Now        bool                             // skip the stages
	Unreviewed bool                             // nobody will read the warning about lock-outs, or has acknowledged it
}

// Action says how a push brings its policy in.
type Action string

// The actions.
const (
	NoChange        Action = "no change"        // it is published already
	SkipStages      Action = "skip stages"      // it is being rolled out, and now goes to everyone
	AmendExceptions Action = "amend exceptions" // the rollout goes on, with other exceptions
	OnlyGrants      Action = "only grants"      // the policy is published already, but for exceptions that lift rules
	AtOnce          Action = "at once"
	ByStages        Action = "by stages"
)

// Plan is what a push will do.
type Plan struct {
	Action      Action
	Draft       bundle.Manifest // the release to sign
	Before      *bundle.Policy  // what the policy replaces; nil for the first
	EndsRollout bool            // devices on an unfinished rollout go back
	Lockouts    []string        // changed settings that can lock users out
	// Uncut is the current policy before exceptions were withdrawn from it, or nil if none were.
	Uncut *bundle.Policy
}

// CheckEmpty refuses a folder with no policy in it, unless that is allowed.
func CheckEmpty(dir string, empty, allowed bool) error {
	if !empty || allowed {
		return nil
	}
	return problem.New(CodeEmptyPolicy, "check the folder's name; pass --allow-empty if you mean it",
		"%s has no policy in it, so publishing it would lift all policy from every device", dir)
}

// PlanPush puts a policy in a draft. With an error, the plan still says what would have changed.
func PlanPush(draft bundle.Manifest, push Push, fleet Fleet) (Plan, error) {
	plan, err := planPush(draft, push, fleet)
	if err != nil || plan.Action != ByStages && !fleet.Unfinished(&plan.Draft) {
		return plan, err
	}
	push.Exceptions = removalsOf(&plan.Draft.Current, &push.Policy, push.Bundles).keepGrants(draft.Directives, push.Exceptions)
	return planPush(draft, push, fleet)
}

func planPush(draft bundle.Manifest, push Push, fleet Fleet) (Plan, error) {
	regranted := SetExceptions(&draft, push.Exceptions)
	plan, next := Plan{Action: AtOnce, Draft: draft}, &push.Policy
	if draft.Current.Groups == nil { // the first release
		Replace(&plan.Draft, *next)
		return plan, nil
	}
	unfinished := fleet.Unfinished(&draft)
	if !fleet.Behind {
		same := Same(draft.Newest(), next, draft.Created)
		switch {
		case same && unfinished && push.Now:
			plan.Action = SkipStages
			Finish(&plan.Draft)
			return plan, nil
		case same && regranted:
			plan.Action, plan.Before = OnlyGrants, draft.Newest()
			return plan, nil
		case same:
			plan.Action = NoChange
			return plan, nil
		case unfinished && !push.Now && OnlyExceptions(draft.Newest(), next):
			plan.Action, plan.Before = AmendExceptions, draft.Newest()
			Amend(&plan.Draft, *next)
			plan.withdrawExceptions(push.Bundles)
			return plan, nil
		}
	}
	if plan.EndsRollout = unfinished; draft.Rollout != nil && !unfinished {
		Finish(&plan.Draft)
	}
	plan.Before = new(plan.Draft.Current)
	err := plan.replace(push, fleet)
	return plan, err
}

// replace brings in a policy in place of plan.Before, at once or by stages.
func (plan *Plan) replace(push Push, fleet Fleet) error {
	if fleet.Devices > 0 || fleet.Static {
		plan.Lockouts = Lockouts(plan.Before, &push.Policy, push.Bundles)
	}
	if len(plan.Lockouts) > 0 && push.Unreviewed {
		return problem.New(CodeLockout, "check the values, then push with --acknowledge-lockout",
			"a wrong %s can lock users out, and no smoke test would notice; nothing was published", strings.Join(plan.Lockouts, ", "))
	}
	stages := push.Stages
	if stages == nil {
		stages = DefaultStages(fleet.Devices)
	}
	switch {
	case push.Now || stages == nil || fleet.Devices == 0 || OnlyExceptions(plan.Before, &push.Policy):
		Replace(&plan.Draft, push.Policy)
	case fleet.Behind:
		return problem.New(codeServerBehind, "pass --now",
			"devices hold a newer release than the server, so stages would take most of them back to release %d first", plan.Before.Version)
	default:
		plan.Action = ByStages
		Begin(&plan.Draft, push.Policy, stages, len(plan.Lockouts) > 0)
		plan.withdrawExceptions(push.Bundles)
	}
	return nil
}

// withdrawExceptions ends at once each exception that the staged policy drops, so that no halt brings it back.
func (plan *Plan) withdrawExceptions(bundles map[bundle.Digest]*bundle.Bundle) {
	if uncut := plan.Draft.Current; Withdraw(&plan.Draft, bundles) {
		plan.Uncut = &uncut
	}
}
