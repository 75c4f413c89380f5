package rollout

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
)

const (
	// Patience is how long a stage waits for stragglers, once it has the evidence that it cannot do without.
	Patience = 24 * time.Hour
	// witnesses is how many installs a stage wants, however few of its devices are awake.
	witnesses = 3
	// quorum is the percentage of each kind's awake devices that a stage wants to hear from.
	quorum = 90
	// kindBudget is the percentage of one kind that may fail, so that a kind is not lost in the total.
	kindBudget = 50
	// rareShare is the percentage of the devices that may be held back, by kind, instead of halting the rollout.
	rareShare = 5
)

// Wait names what keeps the open stage from passing.
type Wait string

// What a stage can wait for.
const (
	Nothing      Wait = ""
	ForDevices   Wait = "devices"
	ForSoak      Wait = "soak"
	ForSchedule  Wait = "schedule" // the next stage's signed time
	ForPromotion Wait = "promotion"
)

// Gate says what the open stage waits for.
type Gate struct {
	Wait    Wait      `json:"waitingFor,omitempty"`
	Devices int       `json:"waitingForDevices,omitempty"`
	Until   time.Time `json:"waitingUntil,omitzero"`
}

// Gate returns what the open stage waits for, failures aside.
func (s State) Gate(plan *bundle.Rollout, counts Counts, now time.Time) Gate {
	last, patient := s.Stage == len(plan.Stages)-1, now.Sub(s.Opened) < Patience
	own := counts.Stages[s.Stage]
	if last { // nobody is left to protect, so what earlier stages showed will do
		own = counts.open()
	} else if counts.anyHeard() { // a stage of long-lost laptops is as good as empty
		own.Silent = 0
	}
	if n := missingEvidence(own, patient && !last); n > 0 {
		return Gate{Wait: ForDevices, Devices: n}
	}
	if soak := time.Duration(plan.Stages[s.Stage].SoakSeconds) * time.Second; soak > 0 && own.Installed > 0 {
		if s.Soaking.IsZero() {
			return Gate{Wait: ForSoak, Until: now.Add(soak)}
		}
		if end := s.Soaking.Add(soak); now.Before(end) {
			return Gate{Wait: ForSoak, Until: end}
		}
	}
	switch n := counts.stragglers(); {
	case n > 0 && patient:
		return Gate{Wait: ForDevices, Devices: n}
	case last || plan.Allows(s.Stage+1, now) && !plan.SettlesSoon(now):
		return Gate{}
	case plan.Manual || plan.SettlesSoon(now):
		return Gate{Wait: ForPromotion}
	}
	return Gate{Wait: ForSchedule, Until: plan.Stages[s.Stage+1].NotBefore}
}

// missingEvidence returns how many more devices must report. Those that fell quiet are
// not excused: the release may be the reason.
func missingEvidence(t Tally, patient bool) int {
	installs := 1
	if patient {
		installs = witnesses
	}
	half := (t.Reported() + t.Awaited + t.Dropped + 1) / 2
	installs = min(installs, max(t.Total()-t.Failed-t.Conflict, min(t.Conflict, 1))) // conflicts alone never pass a stage
	return max(installs-t.Installed, half-t.Reported())
}

// anyHeard reports whether a device of any stage is not silent.
func (c Counts) anyHeard() bool {
	return slices.ContainsFunc(c.Stages, func(t Tally) bool { return t.Total() > t.Silent })
}

// stragglers returns how many more devices must report for every kind to have its quorum.
func (c Counts) stragglers() (n int) {
	for _, t := range c.Kinds {
		wanted := ((t.Reported()+t.Awaited)*quorum + 99) / 100
		n += max(wanted-t.Reported(), 0)
	}
	return n
}

// exceeds reports whether more than a percentage of some devices failed. Unless final, those that have yet to report count as sound.
func (t Tally) exceeds(budget float64, excused int, final bool) bool {
	among := t.Reported()
	if !final {
		among += t.Awaited
	}
	return float64(t.Failed-excused)*100 > budget*float64(among)
}

// rareFailures returns the commonest failure of each rare kind that is over the stage's budget.
// It returns none if no other device would be left in the open stages.
func (s State) rareFailures(plan *bundle.Rollout, counts Counts, final bool) (rare []Failure) {
	total, held, left := 0, 0, counts.open().Total()
	for kind, size := range counts.Sizes {
		if total += size; s.holdsBack(kind) {
			held += size
		}
	}
	for _, failure := range counts.Failures {
		kind, tally := failure.Kind, counts.Kinds[failure.Kind]
		if hasKind(rare, kind) || !tally.exceeds(plan.Stages[s.Stage].FailureBudget, s.Excused[kind.String()], final) ||
			100*(held+counts.representedBy(plan, kind)) > rareShare*total {
			continue
		}
		rare, held, left = append(rare, failure), held+counts.Sizes[kind], left-tally.Total()
	}
	if left == 0 {
		return nil
	}
	return rare
}

// representedBy returns how many devices a kind stands for. In a group that a stage names, that is all of its system and architecture.
func (c Counts) representedBy(plan *bundle.Rollout, kind Kind) (n int) {
	pilot := slices.ContainsFunc(plan.Stages, func(stage bundle.Stage) bool { return slices.Contains(stage.Groups, kind.Group) })
	for other, size := range c.Sizes {
		if other == kind || pilot && other.OS == kind.OS && other.Arch == kind.Arch {
			n += size
		}
	}
	return n
}

func hasKind(failures []Failure, kind Kind) bool {
	return slices.ContainsFunc(failures, func(f Failure) bool { return f.Kind == kind })
}

// overBudget says why the rollout must halt, or returns "". If final, no more reports are waited for.
func (s State) overBudget(plan *bundle.Rollout, counts Counts, final bool) string {
	stage := plan.Stages[s.Stage]
	var reasons []string
	allExcused := 0
	for kind, t := range counts.Kinds {
		excused := min(s.Excused[kind.String()], t.Failed)
		if allExcused += excused; t.exceeds(max(stage.FailureBudget, kindBudget), excused, final) {
			reasons = append(reasons, fmt.Sprintf("%d of %d installs failed on %s", t.Failed, t.Reported(), kind))
		}
	}
	if len(reasons) > 0 {
		return slices.Min(reasons)
	}
	if all := counts.open(); all.exceeds(stage.FailureBudget, allExcused, final) {
		return fmt.Sprintf("%d of %d installs failed, and the budget is %g%%", all.Failed, all.Reported(), stage.FailureBudget)
	}
	return ""
}
