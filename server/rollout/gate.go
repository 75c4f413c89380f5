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
	// kindBudget is the percentage of one kind that may fail, so that a rare kind is not lost in the total.
	kindBudget = 50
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
func (s State) Gate(plan *bundle.Rollout, census Census, now time.Time) Gate {
	last, patient := s.Stage == len(plan.Stages)-1, now.Sub(s.Opened) < Patience
	own := census.Stages[s.Stage]
	if last { // nobody is left to protect, so what earlier stages showed will do
		own = census.open()
	} else if census.anyHeard() { // a stage of long-lost laptops is as good as empty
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
	switch n := census.stragglers(); {
	case n > 0 && patient:
		return Gate{Wait: ForDevices, Devices: n}
	case last || plan.Allows(s.Stage+1, now):
		return Gate{}
	case plan.Manual:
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
	return max(min(installs, t.Total()-t.Failed)-t.Installed, half-t.Reported())
}

// anyHeard reports whether a device of any stage is not silent.
func (c Census) anyHeard() bool {
	return slices.ContainsFunc(c.Stages, func(t Tally) bool { return t.Total() > t.Silent })
}

// stragglers returns how many more devices must report for every kind to have its quorum.
func (c Census) stragglers() (n int) {
	for _, t := range c.Kinds {
		wanted := ((t.Reported()+t.Awaited)*quorum + 99) / 100
		n += max(wanted-t.Reported(), 0)
	}
	return n
}

// overBudget says why the rollout must halt, or returns "". If final, no more reports are waited for.
func (s State) overBudget(plan *bundle.Rollout, census Census, final bool) string {
	stage := plan.Stages[s.Stage]
	exceeds := func(t Tally, excused int, budget float64) bool {
		among := t.Reported()
		if !final {
			among += t.Awaited
		}
		return float64(t.Failed-excused)*100 > budget*float64(among)
	}
	var reasons []string
	allExcused := 0
	for kind, t := range census.Kinds {
		excused := min(s.Excused[kind.String()], t.Failed)
		if allExcused += excused; exceeds(*t, excused, max(stage.FailureBudget, kindBudget)) {
			reasons = append(reasons, fmt.Sprintf("%d of %d installs failed on %s", t.Failed, t.Reported(), kind))
		}
	}
	if len(reasons) > 0 {
		return slices.Min(reasons)
	}
	if all := census.open(); exceeds(all, allExcused, stage.FailureBudget) {
		return fmt.Sprintf("%d of %d installs failed, and the budget is %g%%", all.Failed, all.Reported(), stage.FailureBudget)
	}
	return ""
}
