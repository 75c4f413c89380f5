package daemon

import (
	"errors"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// heldDirectives are the device's blocks and grants. They are stored apart from the release,
// so that they outlast its loss, and can come from one that the device cannot take.
type heldDirectives struct {
	Release int64             `json:"release"`
	List    bundle.Directives `json:"list"`
}

// takeDirectives keeps those of a genuine release that was not stored.
func (s *state) takeDirectives(version int64, all bundle.Directives) {
	device := s.enrolment.device()
	if s.manifest != nil {
		device.Group = s.manifest.Newest().GroupOf(device)
	}
	if version >= s.offer.Floor && version > s.offer.Directives.Release {
		s.offer.Directives = heldDirectives{version, all.For(device)}
	}
}

func (s *state) takeDirectivesOfRefused(err error) {
	if refused, ok := errors.AsType[*bundle.Unusable](err); ok {
		s.takeDirectives(refused.Version, refused.Directives)
	}
}

// directives returns those that the device holds, and what it attests of them.
func (s *state) directives() (bundle.Directives, attest.LiveRules) {
	held, now := &s.offer.Directives, s.offer.latestTime()
	if m := s.manifest; m != nil && s.enrolment.joined() {
		if now = s.now(); m.Version >= held.Release {
			*held = heldDirectives{m.Version, m.DirectivesFor(s.enrolment.device())}
		}
	}
	return held.List, attest.LiveRules{Release: held.Release, Ended: held.List.LastEnded(now).UTC(), Blocks: held.List.Blocks()}
}

// applyDirectives hands the directives to the installer, and plans a pass for the end of the next grant.
// A grant that has ended is left out, so that setting the clock back does not revive it.
func (a *Agent) applyDirectives(s *state, found *outcome) {
	found.directives, found.status.Live = s.directives()
	remaining := found.directives.After(found.status.Live.Ended)
	a.installer.SetDirectives(remaining)
	for _, d := range remaining {
		if d.Grant != nil {
			a.followUp.at = times.Earlier(a.followUp.at, d.Until)
		}
	}
}
