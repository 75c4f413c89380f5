package server

import (
	"context"
	"slices"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/rollout"
	"example.com/policyd/sync/wire"
)

// View returns the fleet as it is judged now.
func (s *replica) View() fleet.View {
	repo := s.repository.Load()
	v := fleet.View{Members: s.fleet.Members(), Latest: repo.manifest(), Published: repo.published, Now: time.Now(), Limits: s.thresholds}
	v.Replaced, v.Rules, v.Restore = s.fleet.Replaced(v.Latest, v.Now), repo.rules, repo.head.Restore
	v.SameSettings = s.archive.sameSettings
	for m := v.Latest; m != nil && m.Version > 1 && v.Now.Sub(v.Published.Of(m)) <= v.Limits.Grace && len(v.Earlier) < maxCached/2; {
		if m = s.archive.Manifest(m.Version - 1); m != nil {
			v.Earlier = slices.Insert(v.Earlier, 0, m)
		}
	}
	return v
}

// statusOf sums up the fleet, and says when signed metadata expires.
func (s *replica) statusOf(view fleet.View) api.Status {
	status := view.Status()
	if view.Latest != nil {
		status.Policy = view.Latest.Newest().Version
	}
	if repo := s.repository.Load(); repo.release != nil {
		status.Expires = map[string]time.Time{
			"root": repo.roots.Latest().Expires(), "release": repo.release.Expires, "timestamp": repo.head.Online.Expires,
		}
	}
	return status
}

// checkStanding refuses a device that has left the fleet, even while its request was held.
func (s *replica) checkStanding(device *fleet.Member) error {
	if current, err := s.fleet.Get(context.Background(), device.ID); err == nil {
		device = current
	}
	if standing := fleet.Standing(device, s.repository.Load().manifest()); standing != api.Active {
		return errNotActive(standing)
	}
	return nil
}

func errNotActive(standing api.Standing) error {
	return problem.New(wire.CodeRevoked, "it keeps its policy; to bring it back, run policyd prepare-image and join with a new token", "this device was %s", standing)
}

// stateOf returns the state of a release's rollout.
func (s *replica) stateOf(repo *repository) rollout.State {
	plan := repo.manifest().Rollout
	state := rollout.Start(plan, repo.published[plan.Next.Version])
	if stored := s.rolloutState.Load(); stored != nil && stored.Policy == plan.Next.Version {
		state = *stored
	}
	if restore := repo.head.Restore; restore.Covers(state.Policy) {
		return state.AfterRestore(restore.Noticed)
	}
	return state
}

// advance says whether a rollout has reached a device. The device still waits for its stage's signed time.
// After a restore that may be unknown.
func (s *replica) advance(repo *repository, device *fleet.Member, poll *wire.Poll) (advance, known bool) {
	plan := repo.manifest().Rollout
	if plan == nil {
		return false, true
	}
	state := s.stateOf(repo)
	if state.Phase == rollout.Restored {
		return keptAdvance(plan, device, poll)
	}
	return state.Reaches(plan, rolloutDevice(device)), true
}

func rolloutDevice(m *fleet.Member) rollout.Device {
	platform := m.EnrolledAs()
	d := rollout.Device{Device: m.Device, OS: platform.OS, Arch: platform.Arch, Heard: m.Heard}
	if m.Summary != nil {
		d.Name, d.Seen, d.Periods = m.Summary.Facts.Name, &m.Summary.Seen, m.Summary.Activity.Periods
	}
	return d
}
