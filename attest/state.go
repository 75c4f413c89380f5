package attest

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// State is a device's standing. The first that fits, in the order of [States], wins.
type State string

// The table of states.
const (
	Unenrolled State = "unenrolled" // in the company's device list, never joined
	Silent     State = "silent"     // not heard from for too long
	Failed     State = "failed"     // could not install what it should run
	Drifted    State = "drifted"    // what was read back differs from the release
	Conflict   State = "conflict"   // another source holds or outranks our settings
	Pending    State = "pending"    // runs an older release, none yet, or one that is not on record
	Excepted   State = "excepted"   // matches its release, under a signed exception
	Compliant  State = "compliant"  // matches a bundle that the release allows it
)

// States lists every state in order of precedence.
func States() []State {
	return []State{Unenrolled, Silent, Failed, Drifted, Conflict, Pending, Excepted, Compliant}
}

// Good reports whether a device in this state runs what was signed for it.
func (s State) Good() bool { return s == Compliant || s == Excepted }

// Thresholds are the company's choices in judging.
type Thresholds struct {
	SilentAfter time.Duration `json:"silentAfter"`
	Grace       time.Duration `json:"grace"` // how long a device may be pending before it is overdue
}

// DefaultThresholds allow for a week's holiday, and a day to pick up a release.
func DefaultThresholds() Thresholds {
	return Thresholds{SilentAfter: 7 * 24 * time.Hour, Grace: 24 * time.Hour}
}

// Case is what is known of one device at one time.
type Case struct {
	Device *bundle.Device   // from its receipt; nil if it never joined
	Heard  time.Time        // when it joined or last attested
	Seen   *Observation     // of its latest report; nil if it has sent none
	Latest *bundle.Manifest // the release in force; nil before the first
	Now    time.Time
	// Earlier holds releases before Latest, oldest first. Only those in force within the grace period matter.
	Earlier   []*bundle.Manifest
	Published Publications
}

// Verdict is a state and its reason.
type Verdict struct {
	State      State        `json:"state"`
	Code       problem.Code `json:"code,omitempty"` // of a failure
	Cause      string       `json:"cause,omitempty"`
	Overdue    bool         `json:"overdue,omitempty"`
	Exceptions []string     `json:"exceptions,omitempty"`
	// Guard tells enforcing from only logging, in any state, by the bundle that the device last reported.
	// It is empty if no guard is installed.
	Guard bundle.GuardMode `json:"guard,omitempty"`
}

// OnlyLogs reports whether the device's guard blocks nothing.
func (v Verdict) OnlyLogs() bool { return v.Guard == bundle.GuardLogging }

// NeedsAttention reports whether an admin has something to put right on a machine, given whether it has an ungoverned client.
// The dashboard, policyctl status and reports all go by it.
func (v Verdict) NeedsAttention(ungoverned bool) bool { return !v.State.Good() || ungoverned }

// TooOld reports whether the device lacks the release on offer because its programs must be upgraded first.
func (o *Observation) TooOld() bool {
	return o.Failure != nil && o.Failure.Code == bundle.CodeAgentTooOld
}

// Judge applies the table of states.
func Judge(c Case, limits Thresholds) Verdict {
	verdict := judgeState(c, limits)
	if c.Seen != nil {
		verdict.Guard = c.Seen.Guard
	}
	return verdict
}

func judgeState(c Case, limits Thresholds) Verdict {
	switch {
	case c.Device == nil:
		return Verdict{State: Unenrolled, Cause: "in the device list, but never joined"}
	case c.Now.Sub(c.Heard) > limits.SilentAfter:
		return Verdict{State: Silent, Cause: "last heard " + c.Heard.UTC().Format(time.DateOnly)}
	case c.Seen == nil || c.Latest == nil:
		return Verdict{State: Pending, Cause: "has not reported yet", Overdue: c.Now.Sub(c.Heard) > limits.Grace}
	case c.Seen.Failure != nil:
		return Verdict{State: Failed, Code: c.Seen.Failure.Code, Cause: c.Seen.Failure.Cause}
	case c.Seen.Drifted():
		return Verdict{State: Drifted, Cause: c.Seen.Drift}
	case c.Seen.Conflict != "":
		return Verdict{State: Conflict, Cause: c.Seen.Conflict}
	case c.Seen.Unexamined || c.Seen.Release > c.Latest.Version: // what that release asks of it is unknown
		overdue := c.Seen.Release < c.Latest.Version && c.Now.Sub(c.Published.Of(c.Latest)) > limits.Grace
		return Verdict{State: Pending, Cause: fmt.Sprintf("has release %d, which the server lacked when it reported", c.Seen.Release), Overdue: overdue}
	}
	verdict, due := compareBundle(c)
	if verdict.State == Pending {
		verdict.Overdue = behindSince(c, due, c.Now.Add(-limits.Grace))
	}
	return verdict
}

// behindSince reports whether a pending device has been so since before a time. A new release does not restart that wait.
func behindSince(c Case, due, deadline time.Time) bool {
	for _, release := range slices.Backward(c.Earlier) {
		if due.Before(deadline) || c.Seen.Bundle == "" || release.Version < c.Seen.Policy {
			break
		}
		c.Latest, c.Now = release, c.Published.Of(c.Latest)
		verdict, since := compareBundle(c)
		if verdict.State != Pending {
			break
		}
		due = since
	}
	return due.Before(deadline)
}

// ExceptionEnded is the cause of a device whose bundle should have given way to a stricter one.
const ExceptionEnded = "still runs an exception that has ended"

// compareBundle judges the device's bundle by one release and, if it is pending, says when another was due.
func compareBundle(c Case) (verdict Verdict, due time.Time) {
	selection, err := bundle.Select(c.Latest, *c.Device, c.Now)
	if err != nil {
		return Verdict{State: Failed, Code: problem.Summarize(err).Code, Cause: err.Error()}, due
	}

	allowed, due := []*bundle.Choice{selection.Next, selection.Current}, c.Published.Of(c.Latest)
	if selection.Settled && selection.Next != nil {
		allowed, due = allowed[:1], slices.MaxFunc([]time.Time{due, c.Latest.Rollout.Settles}, time.Time.Compare)
	}
	for _, choice := range allowed {
		switch {
		case choice == nil || choice.Bundle != c.Seen.Bundle:
		case len(choice.Exceptions) > 0:
			return compareDirectives(c, Verdict{State: Excepted, Exceptions: choice.Exceptions}), c.Published.Of(c.Latest)
		default:
			return compareDirectives(c, Verdict{State: Compliant}), c.Published.Of(c.Latest)
		}
	}

	cause := fmt.Sprintf("runs release %d", c.Seen.Policy)
	if c.Seen.Bundle == "" {
		cause = "has no policy yet"
	}
	if ended := exceptionEnd(c); !ended.IsZero() {
		cause, due = ExceptionEnded, ended
	}
	return Verdict{State: Pending, Cause: cause}, due
}

// exceptionEnd returns when the device's bundle stopped applying, if it is one of the release's past spans.
func exceptionEnd(c Case) (ended time.Time) {
	for _, policy := range c.Latest.Policies() {
		for _, span := range policy.TimelineOf(*c.Device) {
			if span.Bundle == c.Seen.Bundle && !span.Until.IsZero() && !c.Now.Before(span.Until) {
				ended = span.Until
			}
		}
	}
	return ended
}
