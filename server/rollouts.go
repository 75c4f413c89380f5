package server

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"math"
	"net/http"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/rollout"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// rolloutService takes a rollout's steps, and lets admins steer it. Package rollout makes the decisions.
type rolloutService struct {
	store     *store.Store
	replica   *replica
	webhooks  *webhookService
	witnesses *witnesses
	log       *slog.Logger
}

const (
	// rolloutInterval is the least time between steps.
	rolloutInterval = 250 * time.Millisecond
	// countingPause, a multiple of the time that a step took, keeps the counting of a large fleet to about 3% of one core.
	countingPause = 30
)

// run steps the rollout until ctx ends.
func (s *rolloutService) run(ctx context.Context) {
	inherited := s.replica.repository.Load().head.Release
	for pause := rolloutInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		err := s.stepRollout(ctx, inherited)
		pause = min(max(rolloutInterval, countingPause*time.Since(began)), 5*time.Second)
		if err != nil && !errors.Is(err, store.ErrConflict) && ctx.Err() == nil {
			s.log.Error("stepping the rollout failed", "error", err)
			pause = 5 * time.Second
		}
	}
}

// stepRollout takes one step, if there is one to take. inherited is the newest release from before this server started.
func (s *rolloutService) stepRollout(ctx context.Context, inherited int64) error {
	if s.movingRollout() == nil {
		return nil
	}
	// The counts must include the devices of every replica.
	if err := s.replica.catchUp(ctx); err != nil {
		return err
	}
	repo := s.movingRollout()
	if repo == nil || repo.manifest().Rollout.Next.Version <= inherited && !s.witnesses.enough(len(s.replica.fleet.Members())) {
		return nil
	}
	m, state, now := repo.manifest(), s.replica.stateOf(repo), time.Now().UTC()
	counts := s.count(m, state, now)
	if next := state.Step(m.Rollout, counts, now); next.Revision != state.Revision {
		return s.saveRollout(ctx, store.Operator, next, rollout.Describe(m, next, counts, now))
	}
	return nil
}

// movingRollout returns the repository, if its rollout can take a step.
func (s *rolloutService) movingRollout() *repository {
	if repo := s.replica.repository.Load(); repo.hasRollout() && s.replica.stateOf(repo).Moving() {
		return repo
	}
	return nil
}

// saveRollout returns store.ErrConflict if another replica, or an admin, changed the state first.
func (s *rolloutService) saveRollout(ctx context.Context, actor string, state rollout.State, status *rollout.Status) error {
	if err := s.store.StepRollout(ctx, actor, state, s.webhooks.rolloutNotices(state, status)...); err != nil {
		return err
	}
	s.log.Info("rollout", "state", state.String(), "by", actor)
	return s.replica.catchUp(ctx)
}

func (s *rolloutService) count(m *bundle.Manifest, state rollout.State, now time.Time) rollout.Counts {
	devices := func(yield func(rollout.Device) bool) {
		s.enforcing(m, now)(func(d rollout.Device, _ *fleet.Member) bool { return yield(d) })
	}
	return rollout.Count(m, state, devices, s.replica.archive.sameSettings, now)
}

// enforcing lists the devices that install what they are given.
func (s *rolloutService) enforcing(latest *bundle.Manifest, now time.Time) iter.Seq2[rollout.Device, *fleet.Member] {
	return func(yield func(rollout.Device, *fleet.Member) bool) {
		replaced := s.replica.fleet.Replaced(latest, now)
		for _, m := range s.replica.fleet.Members() {
			if fleet.Standing(m, latest) != api.Active || replaced.Has(m) || m.Summary != nil && m.Summary.ReportOnly {
				continue
			}
			d := rolloutDevice(m)
			if d.Silent = now.Sub(m.Heard) > s.replica.thresholds.SilentAfter; !yield(d, m) {
				return
			}
		}
	}
}

// Rollout returns the status of the newest release's rollout, or nil if it has none.
func (s *rolloutService) Rollout() *rollout.Status {
	repo := s.replica.repository.Load()
	if !repo.hasRollout() {
		return nil
	}
	m, state, now := repo.manifest(), s.replica.stateOf(repo), time.Now().UTC()
	return rollout.Describe(m, state, s.count(m, state, now), now)
}

// RolloutDevices returns the devices whose placement in the newest release's rollout meets a condition.
func (s *rolloutService) RolloutDevices(where func(rollout.Device, rollout.Placement) bool) fleet.Set {
	found, repo := fleet.Set{}, s.replica.repository.Load()
	if !repo.hasRollout() {
		return found
	}
	m, state, now := repo.manifest(), s.replica.stateOf(repo), time.Now().UTC()
	for d, member := range s.enforcing(m, now) {
		if at, concerned := state.Place(m, d, s.replica.archive.sameSettings, now); concerned && where(d, at) {
			found.Add(member)
		}
	}
	return found
}

// SteerRollout pauses, resumes or halts a rollout.
func (s *rolloutService) SteerRollout(ctx context.Context, actor string, request rollout.Request) error {
	policy, action := request.Policy, request.Action
	for {
		if err := s.replica.catchUp(ctx); err != nil {
			return err
		}
		repo := s.replica.repository.Load()
		if !repo.hasRollout() || policy != 0 && policy != repo.manifest().Rollout.Next.Version {
			return problem.New(wire.CodeConflict, "see policyctl rollout status", "that rollout is not under way")
		}
		m, state, now := repo.manifest(), s.replica.stateOf(repo), time.Now().UTC()
		counts := s.count(m, state, now)
		status := rollout.Describe(m, state, counts, now)
		if request.Outdated(status) {
			return problem.New(wire.CodeConflict, "look at it again", "nothing was done, because the rollout has changed since you saw it: it is now %s", status.Phase)
		}
		if state.NeedsSignature(action) {
			if repo.head.Restore.AwaitsRelease() {
				return problem.New(rollout.CodeRefused, "run policyctl recover first", "the server was restored, and may lack a release that ended this rollout")
			}
			if err := repo.roots.Latest().VerifyOrder(status.Order(action), request.Signature); err != nil {
				return err
			}
		}
		next, err := state.Apply(action, actor, counts, now)
		if err != nil || next.Revision == state.Revision {
			return err
		}
		if err := s.saveRollout(ctx, actor, next, rollout.Describe(m, next, counts, now)); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (s *rolloutService) getRollout(*http.Request) (*rollout.Status, error) { return s.Rollout(), nil }

func (s *rolloutService) postRollout(r *http.Request) (*rollout.Status, error) {
	policy, err := number(r, "policy", 0, math.MaxInt64)
	if err == nil {
		err = s.SteerRollout(r.Context(), caller(r).Name, rollout.Request{
			Action: rollout.Action(r.PathValue("action")), Policy: policy, Signature: r.URL.Query().Get("signature"),
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Rollout(), nil
}
