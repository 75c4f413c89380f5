// Package rollout decides how far a staged release has come.
//
// [Count] sums up what devices have attested, and [State.Step] turns that into
// the next state. Neither does I/O or reads a clock.
//
// A state only holds devices back. What a device may run, and from when, is
// signed: see [bundle.Select].
package rollout

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// Format is the version of a stored [State].
const Format = 1

// Phase says whether a rollout is moving.
type Phase string

// The phases of a rollout.
const (
	Running  Phase = "running"
	Paused   Phase = "paused" // no further stage opens by itself
	Halted   Phase = "halted" // every device is sent back to the current policy
	Complete Phase = "complete"
	// Restored follows a restore, which may have lost a halt or a step. Each device keeps the policy that it has.
	Restored Phase = "restored"
)

// State is the server's part of one rollout.
type State struct {
	Format int `json:"format"`
	// Policy is the version being rolled out. A release that carries the same one continues the rollout.
	Policy int64 `json:"policy"`
	// Revision rises with every change.
	Revision int64  `json:"revision"`
	Phase    Phase  `json:"phase"`
	Actor    string `json:"actor,omitempty"` // who paused or halted it; empty if it halted itself

	Stage   int       `json:"stage"` // the index of the last that is open
	Opened  time.Time `json:"opened"`
	Soaking time.Time `json:"soaking,omitzero"` // since when enough of the stage has run it
	Resumed time.Time `json:"resumed,omitzero"` // after a halt; earlier failures no longer count

	// Halt outlasts the failures behind it, which devices stop reporting once they are sent back.
	Halt    *Halt          `json:"halt,omitempty"`
	Excused map[string]int `json:"excused,omitempty"` // failures that an admin has accepted, by kind of device
	// ExcusedRise is the rise in denials that an admin has accepted, in percentage points.
	ExcusedRise float64 `json:"excusedRise,omitempty"`
	// HeldBack has the rare kinds that failed, and stay on the current policy while the others go on.
	HeldBack []Failure `json:"heldBack,omitempty"`
	// Restore is the time of the last restore that the state allows for.
	Restore time.Time `json:"restore,omitzero"`
}

// Halt says why a rollout stopped.
type Halt struct {
	Time     time.Time `json:"time"`
	Reason   string    `json:"reason"`
	Failures []Failure `json:"failures,omitempty"`
	// Rise is by how many percentage points the share of denied calls rose, if that is the reason.
	Rise float64 `json:"rise,omitempty"`
}

// Start returns the first state of a rollout. Its first stage opens when it is published, which may be days after it was drafted.
func Start(plan *bundle.Rollout, published time.Time) State {
	opened := slices.MaxFunc([]time.Time{plan.Stages[0].NotBefore, published}, time.Time.Compare)
	return State{Format: Format, Policy: plan.Next.Version, Phase: Running, Opened: opened}
}

// AfterRestore returns the state to use once a restore has been noticed at a time.
func (s State) AfterRestore(noticed time.Time) State {
	if !s.Restore.Equal(noticed) {
		s.Phase, s.Actor, s.Halt, s.Restore = Restored, "", nil, noticed
	}
	return s
}

// Reaches reports whether a device should run the next policy. In the phase [Restored] only the device knows.
func (s State) Reaches(plan *bundle.Rollout, d Device) bool {
	return s.Phase != Halted && s.Phase != Restored && plan.StageOf(d.Device) <= s.Stage && !s.holdsBack(d.kind(plan))
}

func (s State) holdsBack(kind Kind) bool { return hasKind(s.HeldBack, kind) }

// Moving reports whether a step could change the state.
func (s State) Moving() bool { return s.Phase == Running || s.Phase == Paused }

// Step returns the state that follows from counts taken under s. Its revision is the same if nothing changed.
func (s State) Step(plan *bundle.Rollout, counts Counts, now time.Time) State {
	if !s.Moving() {
		return s
	}
	gate := s.Gate(plan, counts, now)
	// Until a stage is about to pass, devices that have yet to report get the benefit of the doubt.
	final := gate.Wait == Nothing || gate.Wait == ForPromotion
	if rare := s.rareFailures(plan, counts, final); len(rare) > 0 {
		s.HeldBack = slices.Concat(s.HeldBack, rare)
		s.Revision++
		return s
	}
	if reason := s.overBudget(plan, counts, final); reason != "" {
		return s.halted("", reason, counts, now)
	}
	if reason, rise := s.deniesTooMuch(plan, counts); reason != "" {
		s = s.halted("", reason, counts, now)
		s.Halt.Rise = rise
		return s
	}
	switch {
	case plan.Promoted > s.Stage:
		s.Stage, s.Opened, s.Soaking = plan.Promoted, now, time.Time{}
	case gate.Wait == ForSoak && s.Soaking.IsZero():
		s.Soaking = now
	case gate.Wait != Nothing || s.Phase == Paused:
		return s
	case s.Stage == len(plan.Stages)-1:
		s.Phase = Complete
	default:
		s.Stage, s.Opened, s.Soaking = s.Stage+1, now, time.Time{}
	}
	s.Revision++
	return s
}

func (s State) halted(actor, reason string, counts Counts, now time.Time) State {
	s.Phase, s.Actor, s.Halt = Halted, actor, &Halt{Time: now, Reason: reason, Failures: counts.commonestFailures()}
	s.Revision++
	return s
}

// Action is something that an admin can do to a rollout without publishing a release.
type Action string

// The actions.
const (
	Pause  Action = "pause"
	Resume Action = "resume"
	Stop   Action = "halt"
	Excuse Action = "excuse" // resume, and accept the failures that halted it
)

// CodeRefused is the problem of an action that does not fit the rollout's phase.
const CodeRefused problem.Code = "rollout-state"

// NeedsSignature reports whether an action would give devices a policy that was, or may have been, taken from them.
func (s State) NeedsSignature(action Action) bool {
	return (action == Resume || action == Excuse) && (s.Phase == Halted || s.Phase == Restored)
}

// Apply returns the state after an action. Repeating one changes nothing.
func (s State) Apply(action Action, actor string, counts Counts, now time.Time) (State, error) {
	switch {
	case action == Stop && s.Phase == Halted, action == Pause && s.Phase == Paused, action == Resume && s.Phase == Running:
		return s, nil
	case action == Stop:
		return s.halted(actor, fmt.Sprintf("%s halted it", actor), counts, now), nil
	case action == Pause && s.Phase == Running:
		s.Phase, s.Actor = Paused, actor
	case action == Resume && s.Phase == Paused:
		s.Phase, s.Actor = Running, ""
	case s.NeedsSignature(action):
		if s.Phase == Restored {
			s.Stage = counts.stageReached()
		} else if action == Excuse {
			s.Excused, s.ExcusedRise = excuse(s.Excused, s.Halt.Failures), max(s.ExcusedRise, s.Halt.Rise)
		}
		if action == Resume {
			s.HeldBack = nil
		}
		s.Phase, s.Actor, s.Halt, s.Opened, s.Soaking, s.Resumed = Running, "", nil, now, time.Time{}, now
	default:
		return s, problem.New(CodeRefused, "see policyctl rollout status", "cannot %s a rollout that is %s", action, s.Phase)
	}
	s.Revision++
	return s, nil
}

func excuse(earlier map[string]int, failures []Failure) map[string]int {
	excused := map[string]int{}
	for _, failure := range failures {
		excused[failure.Kind.String()] += failure.Devices
	}
	for kind, n := range earlier {
		excused[kind] = max(excused[kind], n)
	}
	return excused
}

// String describes the state for the audit trail.
func (s State) String() string {
	text := fmt.Sprintf("release %d, stage %d: %s", s.Policy, s.Stage+1, s.Phase)
	for _, failure := range s.HeldBack {
		text += fmt.Sprintf(", without %s", failure.Kind)
	}
	switch {
	case s.Halt != nil:
		return text + ", as " + s.Halt.Reason
	case s.Phase == Running && !s.Soaking.IsZero():
		return text + ", soaking"
	case s.Phase == Running && (len(s.Excused) > 0 || s.ExcusedRise > 0):
		return text + ", with failures excused"
	}
	return text
}
