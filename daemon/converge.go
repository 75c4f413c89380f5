package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/installer"
	"example.com/policyd/internal/times"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// maxProven bounds the bundles that a device remembers having run.
const maxProven = 64

// installState is the policy that the device runs.
type installState struct {
	Applied applied         `json:"applied"`
	Failure *attest.Failure `json:"failure"` // of the bundle that should replace it, now or when an exception ends
	Proven  []bundle.Digest `json:"proven"`  // bundles that have passed their smoke tests here, newest last
	// Timeline is what the installed policy gives the device, so that its exceptions end even if no later release installs.
	Timeline bundle.Timeline `json:"timeline"`
}

// applied is the bundle in force.
type applied struct {
	Bundle bundle.Digest `json:"bundle"`
	Policy int64         `json:"policy"`
}

// outcome is what a pass found.
type outcome struct {
	status     attest.Status
	index      *bundle.Index     // of status.Bundle; nil if there is none, or it was lost
	directives bundle.Directives // that the device holds, ended or not
	undirected error             // why the guard would ignore them

	unusable *problem.Summary       // why that bundle does not work here
	programs []string               // that it needs
	tried    platform.ProgramStamps // by its last smoke tests
}

// converge installs the bundle that the release gives this device or, failing that, repairs the one in force.
func (a *Agent) converge(ctx context.Context, s *state) outcome {
	found := outcome{status: attest.Status{
		Facts: attest.Facts(platform.Facts(ctx)), Group: s.enrolment.Group, Release: s.offer.Floor, ReportOnly: a.config.ReportOnly, Stale: s.offer.stale(),
	}}
	found.status.Present = a.presence.Present(a.config.RescanInterval / 2)
	choice, _, chooseErr := s.choose()
	choices := s.withFallbacks(choice)
	a.followUp.pull, a.followUp.at = false, s.nextChange(choices)
	a.applyDirectives(s, &found)

	var err error
	switch {
	case problem.Is(s.blocked, bundle.CodeAgentTooOld): // what this program knows of the policy may be out of date
	case a.config.ReportOnly:
		err = a.watchOnly(s, choice, &found)
	case s.blocked != nil || !a.update(ctx, s, choices, &found):
		err = a.repair(s, &found)
	}
	a.retest(ctx, s, &found)
	found.status.Failure = cmp.Or(failureOf(s.blocked, applied{}), s.offer.Unstored, s.install.Failure, failureOf(chooseErr, applied{}),
		failureOf(err, s.install.Applied), found.unusableFailure(), failureOf(found.undirected, applied{}))
	return found
}

// update moves to the first choice that works, and reports whether that put a new bundle in force.
func (a *Agent) update(ctx context.Context, s *state, choices []*bundle.Choice, found *outcome) bool {
	if s.install.Failure != nil && len(choices) > 0 && s.install.Failure.Bundle == choices[0].Bundle && !a.retryIsDue() {
		return false
	}
	previous := s.install.Failure
	s.install.Failure = nil
	for _, choice := range choices {
		inForce := choice.Bundle == s.install.Applied.Bundle
		if inForce || a.install(ctx, s, choice, found) {
			s.install.Applied, s.install.Timeline = applied{Bundle: choice.Bundle, Policy: choice.Policy}, append(bundle.Timeline{choice.Span}, choice.Later...)
			a.tryLater(ctx, s, choice, previous)
			return !inForce
		}
	}
	return false
}

// tryLater tests the bundles that follow the exceptions in force, so that a failure shows while there is time to mend it.
func (a *Agent) tryLater(ctx context.Context, s *state, choice *bundle.Choice, previous *attest.Failure) {
	for _, span := range choice.Later {
		if slices.Contains(s.install.Proven, span.Bundle) {
			continue
		}
		if previous != nil && previous.Bundle == span.Bundle && !a.retryIsDue() {
			s.install.Failure = cmp.Or(s.install.Failure, previous)
			continue
		}
		b, err := a.open(s, span.Bundle)
		if err == nil {
			err = a.prove(ctx, s, b)
		}
		if err != nil && !errors.Is(err, errBundleLost) && ctx.Err() == nil {
			a.fail(s, applied{span.Bundle, choice.Policy}, fmt.Errorf("the policy that follows this machine's exception cannot be installed: %w", err))
		}
	}
}

// fail keeps the first failure of a pass, and sets the time of the next try.
func (a *Agent) fail(s *state, wanted applied, err error) {
	a.log.Error("cannot install the release; the policy before it stays", "release", wanted.Policy, "error", err)
	s.install.Failure = cmp.Or(s.install.Failure, failureOf(err, wanted))
	a.retryAt = times.Earlier(wallClock().Add(a.config.RescanInterval/2), a.followUp.at)
}

// retryIsDue is also true once the clock has been set back.
func (a *Agent) retryIsDue() bool {
	wait := time.Until(a.retryAt)
	return wait <= 0 || wait > a.config.RescanInterval/2
}

// install reports whether it put a bundle in force.
func (a *Agent) install(ctx context.Context, s *state, choice *bundle.Choice, found *outcome) bool {
	wanted := applied{Bundle: choice.Bundle, Policy: choice.Policy}
	b, err := a.open(s, wanted.Bundle)
	if errors.Is(err, errBundleLost) || ctx.Err() != nil {
		return false
	}
	var result installer.Result
	if err == nil {
		result, err = a.activate(ctx, s, b)
	}
	if err != nil && ctx.Err() != nil {
		return false
	}
	if err != nil {
		a.fail(s, wanted, err)
		found.status.Findings = result.Findings
		return false
	}
	a.log.Info("installed", "release", wanted.Policy, "bundle", b.Digest.Short())
	a.noteDrift(&s.evidence, result.Drift)
	found.set(wanted, b, result)
	return true
}

func (a *Agent) activate(ctx context.Context, s *state, b *bundle.Bundle) (installer.Result, error) {
	if err := a.prove(ctx, s, b); err != nil {
		return installer.Result{}, err
	}
	if err := requestFolders(ctx, a.disk.Layout, b); err != nil {
		return installer.Result{}, err
	}
	return a.installer.Reconcile(b)
}

// prove places a bundle's files, and runs its smoke tests unless it has passed them here before.
func (a *Agent) prove(ctx context.Context, s *state, b *bundle.Bundle) error {
	paths, err := a.installer.Stage(b)
	if err == nil && !slices.Contains(s.install.Proven, b.Digest) {
		var run smokeRun
		if run, err = a.smokeTest(ctx, s, b, paths); err == nil {
			a.retests.last = run
		}
	}
	if err == nil {
		proven := append(slices.DeleteFunc(s.install.Proven, func(d bundle.Digest) bool { return d == b.Digest }), b.Digest)
		s.install.Proven = proven[max(0, len(proven)-maxProven):]
	}
	return err
}

// whileRepairing keeps the bundle in force whole during slow work, such as a smoke test that hangs for minutes.
func (a *Agent) whileRepairing(s *state, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(2 * repairInterval):
			_ = a.repair(s, &outcome{}) // the rest of the pass reports how things stand
		}
	}
}

// repair reconciles the bundle in force.
func (a *Agent) repair(s *state, found *outcome) error {
	if s.install.Applied.Bundle == "" {
		return nil
	}
	b, err := a.open(s, s.install.Applied.Bundle)
	if err != nil {
		return err
	}
	result, err := a.installer.Reconcile(b)
	a.noteDrift(&s.evidence, result.Drift)
	found.set(s.install.Applied, b, result)
	return err
}

var errBundleLost = problem.New("bundle-lost", "policyd fetches it again when it next reaches the server",
	"the stored copy of the policy is damaged, so what is installed cannot be checked or repaired")

// watchOnly compares the machine with its release, and changes nothing.
func (a *Agent) watchOnly(s *state, choice *bundle.Choice, found *outcome) error {
	if s.install.Failure = nil; choice == nil {
		return nil
	}
	b, err := a.open(s, choice.Bundle)
	if err != nil {
		return err
	}
	result, err := a.installer.Inspect(b)
	found.set(applied{choice.Bundle, choice.Policy}, b, result)
	return err
}

// open returns a stored bundle. If that must be fetched again, it notes so and returns errBundleLost.
func (a *Agent) open(s *state, digest bundle.Digest) (*bundle.Bundle, error) {
	b, err := a.disk.openBundle(s, digest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		a.log.Warn("cannot read a stored bundle", "error", err)
		a.followUp.pull = true
		return nil, errBundleLost
	case problem.Is(err, bundle.CodeAgentTooOld):
		return nil, errNewerState(err)
	case err != nil:
		return nil, errUnreadable(err)
	}
	if a.collector != nil {
		a.collector.Expect(b)
	}
	return b, nil
}

func (o *outcome) set(running applied, b *bundle.Bundle, result installer.Result) {
	o.status.Bundle, o.status.Policy, o.status.Findings, o.index = running.Bundle, running.Policy, result.Findings, &b.Index
	o.unusable, o.programs, o.undirected = result.Unusable, result.Programs, result.Undirected
}

// maxCauseLength keeps a hook's output from swelling a report.
const maxCauseLength = 1000

func failureOf(err error, of applied) *attest.Failure {
	if err == nil {
		return nil
	}
	summary := *problem.Summarize(err)
	summary.Cause = strings.ToValidUTF8(summary.Cause[:min(len(summary.Cause), maxCauseLength)], "")
	return &attest.Failure{Summary: summary, Policy: of.Policy, Bundle: of.Bundle}
}
