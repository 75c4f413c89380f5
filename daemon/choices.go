package daemon

import (
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// withFallbacks lists what the device may run, best first: its choice; during a rollout, the current policy; and
// the bundle that the installed policy gives it now. So a release that fails leaves no device without policy,
// and keeps alive no exception that has ended, or that it withdraws.
func (s *state) withFallbacks(choice *bundle.Choice) (choices []*bundle.Choice) {
	installed, now := &s.install, s.offer.latestTime()
	if choice != nil {
		now, choices = s.now(), append(choices, choice)
		if current := s.manifest.Current.Choose(s.enrolment.device(), now); current != nil && choice.Policy != installed.Applied.Policy {
			choices = append(choices, current)
		}
	}
	if own := installed.Timeline.From(now); len(own) > 0 && installed.Applied.Bundle != "" {
		if choice != nil && choice.Until.IsZero() { // the release grants the device no exception
			own = own[len(own)-1:]
		}
		choices = append(choices, &bundle.Choice{Span: own[0], Policy: installed.Applied.Policy, Later: own[1:]})
	}
	if len(choices) > 1 && choices[0].Bundle == choices[1].Bundle {
		return slices.Delete(choices, 1, 2)
	}
	return choices
}

// nextChange returns when an exception ends or the device's stage may open, whichever is first; zero for never.
func (s *state) nextChange(choices []*bundle.Choice) (first time.Time) {
	for _, choice := range choices {
		first = times.Earlier(first, choice.Until)
	}
	if s.manifest != nil && s.manifest.Rollout != nil && s.offer.Advance {
		plan := s.manifest.Rollout
		if opens := plan.Stages[plan.StageOf(s.enrolment.device())].NotBefore; opens.After(s.now()) { // the server's clock is ahead
			first = times.Earlier(first, opens)
		}
	}
	return first
}
