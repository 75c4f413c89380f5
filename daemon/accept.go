package daemon

import (
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/problem"
	"example.com/policyd/sync/transport"
)

// accept stores what a pull verified.
func (a *Agent) accept(s *state, pulled *news) {
	a.upcoming.pullProblem = problem.Summarize(pulled.err)
	update, p := pulled.update, &s.progress
	if update == nil || pulled.device != s.enrolment.Device {
		return
	}
	a.keepEnrolment(s, pulled)
	if pulled.err != nil {
		if !problem.Is(pulled.err, transport.CodeUnreachable) { // a download that broke off is no refusal
			p.Refusal, p.Tag = a.upcoming.pullProblem, ""
		}
		return
	}
	manifest := update.Release.Manifest
	if manifest.Version < p.Floor || update.Release.Signed.Root < s.enrolment.RootVersion { // another process was quicker
		return
	}
	if err := a.store(s, pulled); err != nil {
		a.log.Error("cannot store the release; the policy before it stays", "release", manifest.Version, "error", err)
		p.Unstored = &attest.Failure{Summary: *problem.Summarize(err), Policy: manifest.Newest().Version}
		pulled.err = err
		return
	}
	p.Floor, p.Tag, p.Advance, p.FreshUntil, p.Refusal, p.Unstored = manifest.Version, update.Tag, update.Advance, update.FreshUntil, nil, nil
	// A clock that once ran ahead must not rule for ever. It comes back only if the server's agrees.
	if now := slices.MaxFunc([]time.Time{time.Now().Round(0), pulled.serverTime.Round(0)}, time.Time.Compare); !pulled.serverTime.IsZero() && p.Clock.After(now) {
		p.Clock = now
	}
}

// keepEnrolment stores a newer root, even from an offer that is refused, and a new receipt or address.
func (a *Agent) keepEnrolment(s *state, pulled *news) {
	e, update, changed := &s.enrolment, pulled.update, false
	if update.Root != nil && update.Root.Version() > e.RootVersion {
		e.Root, e.RootVersion, changed = update.Root.Raw, update.Root.Version(), true
	}
	if update.Receipt != nil {
		e.Receipt, changed = *update.Receipt, true
	}
	if pulled.movedTo != "" {
		a.log.Info("moved", "server", pulled.movedTo)
		e.Server, changed = pulled.movedTo, true
	}
	if !changed {
		return
	}
	if err := a.disk.saveEnrolment(*e); err != nil {
		a.log.Error("cannot store the enrolment", "error", err)
	}
}

// store writes bundles before the release that names them.
func (a *Agent) store(s *state, pulled *news) error {
	update := pulled.update
	for _, b := range update.Bundles {
		if err := a.disk.saveBundle(b, pulled.downloads); err != nil {
			return err
		}
		s.opened[b.Digest] = b
	}
	if s.manifest != nil && slices.Equal(s.release.Manifest, update.Release.Signed.Manifest) {
		return nil
	}
	release := storedRelease{Fleet: s.enrolment.Fleet, Manifest: update.Release.Signed.Manifest}
	if err := a.disk.saveRelease(release); err != nil {
		return err
	}
	s.release, s.manifest, a.retryAt = release, update.Release.Manifest, time.Time{}
	return nil
}
