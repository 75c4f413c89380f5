package daemon

import (
	"cmp"
	"context"

	"example.com/policyd/installer"
	"example.com/policyd/problem"
)

// Plan returns what [Agent.Sync] would change, and an error if a missing program would stop it.
// It asks the server if fetch is set. It is for an agent whose layout is read-only.
func (a *Agent) Plan(ctx context.Context, fetch bool) (result installer.Result, err error) {
	pulled := &pullResult{}
	if fetch {
		if pulled = a.pull(ctx, pullOptions{}); pulled.err != nil {
			return result, pulled.err
		}
	}
	a.disk.awaitRetest()
	err = a.locked(ctx, func(s *state) error {
		digest := s.install.Applied.Bundle
		if update := pulled.update; update != nil {
			s.manifest, s.offer.Advance = update.Release.Manifest, update.Advance
			for _, b := range update.Bundles {
				s.opened[b.Digest] = b
			}
		}
		choice, _, err := s.choose()
		if err != nil {
			return err
		}
		if choice != nil && (fetch || digest == "") {
			digest = choice.Bundle
		}
		if digest == "" {
			return errNoPolicy(s)
		}
		b, err := a.open(s, digest)
		if err != nil {
			return err
		}
		a.applyDirectives(s, &outcome{})
		result, err = a.installer.Inspect(b)
		run := a.disk.recordedRun(digest)
		if result.Unusable = cmp.Or(result.Unusable, run.failure, untried(a.disk.Layout, run.calls)); err != nil || !fetch || digest == s.install.Applied.Bundle {
			return err
		}
		return a.installer.CheckRequirements(b)
	})
	return result, err
}

func errNoPolicy(s *state) error {
	if !s.enrolment.joined() {
		return errNotJoined
	}
	return problem.New("no-policy", "run policyd sync", "this machine has no policy yet")
}
