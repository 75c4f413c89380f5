package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/daemon/smoke"
	"example.com/policyd/installer"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
	"example.com/policyd/sync/trust"
)

// maxProven bounds the bundles that a device remembers having run.
const maxProven = 64

// outcome is what a pass found.
type outcome struct {
	status attest.Status
	index  *bundle.Index // of status.Bundle; nil if there is none, or it was lost
}

// converge installs the bundle that the release gives this device or, failing that, repairs the one in force.
func (a *Agent) converge(ctx context.Context, s *state) outcome {
	p := &s.progress
	found := outcome{status: attest.Status{
		Facts: platform.Facts(ctx), Group: s.enrolment.Group, Release: p.Floor, ReportOnly: a.config.ReportOnly, Stale: p.stale(),
	}}
	choice, _, chooseErr := s.choose()
	a.upcoming.pull, a.upcoming.at = false, time.Time{}
	if choice != nil {
		a.upcoming.at = choice.Until
	}

	var err error
	if a.config.ReportOnly {
		err = a.watchOnly(s, choice, &found)
	} else if !a.update(ctx, s, choice, &found) {
		err = a.repair(s, &found)
	}
	found.status.Failure = cmp.Or(p.Unstored, p.Failure, failureOf(chooseErr, applied{}), failureOf(err, p.Applied))
	return found
}

// update reports whether it put a new bundle in force.
func (a *Agent) update(ctx context.Context, s *state, choice *bundle.Choice, found *outcome) bool {
	p := &s.progress
	if choice == nil || choice.Bundle == p.Applied.Bundle {
		if p.Failure = nil; choice != nil {
			p.Applied.Policy = choice.Policy
		}
		return false
	}
	wanted := applied{choice.Bundle, choice.Policy}
	if p.Failure != nil && p.Failure.Bundle == wanted.Bundle && time.Now().Before(a.retryAt) {
		return false
	}
	p.Failure = nil
	b := a.open(s, wanted.Bundle)
	if b == nil {
		return false
	}
	result, err := a.activate(ctx, b, slices.Contains(p.Proven, b.Digest))
	if err != nil {
		a.log.Error("cannot install the release; the policy before it stays", "release", wanted.Policy, "error", err)
		p.Failure, a.retryAt = failureOf(err, wanted), time.Now().Add(a.config.RescanInterval/2)
		found.status.Findings = result.Findings
		return false
	}
	a.log.Info("installed", "release", wanted.Policy, "bundle", b.Digest.Short())
	p.Applied = wanted
	p.Proven = append(slices.DeleteFunc(p.Proven, func(d bundle.Digest) bool { return d == b.Digest }), b.Digest)
	p.Proven = p.Proven[max(0, len(p.Proven)-maxProven):]
	a.noteDrift(p, result.Drift)
	found.set(wanted, b, result)
	return true
}

func (a *Agent) activate(ctx context.Context, b *bundle.Bundle, proven bool) (installer.Result, error) {
	paths, err := a.installer.Stage(b)
	if err == nil && !proven {
		err = smoke.Run(ctx, &b.Index, paths)
	}
	if err != nil {
		return installer.Result{}, err
	}
	return a.installer.Reconcile(b)
}

// repair reconciles the bundle in force.
func (a *Agent) repair(s *state, found *outcome) error {
	p := &s.progress
	if p.Applied.Bundle == "" {
		return nil
	}
	b := a.open(s, p.Applied.Bundle)
	if b == nil {
		return errBundleLost
	}
	result, err := a.installer.Reconcile(b)
	a.noteDrift(p, result.Drift)
	found.set(p.Applied, b, result)
	return err
}

var errBundleLost = problem.New("bundle-lost", "policyd fetches it again when it next reaches the server",
	"the stored copy of the policy is damaged, so what is installed cannot be checked or repaired")

// watchOnly compares the machine with its release, and changes nothing.
func (a *Agent) watchOnly(s *state, choice *bundle.Choice, found *outcome) error {
	if s.progress.Failure = nil; choice == nil {
		return nil
	}
	b := a.open(s, choice.Bundle)
	if b == nil {
		return errBundleLost
	}
	result, err := a.installer.Inspect(b)
	found.set(applied{choice.Bundle, choice.Policy}, b, result)
	return err
}

// open returns a stored bundle, or nil after noting that it must be fetched.
func (a *Agent) open(s *state, digest bundle.Digest) *bundle.Bundle {
	b, err := a.disk.openBundle(s, digest)
	if err != nil {
		a.log.Warn("cannot read a stored bundle", "error", err)
		a.upcoming.pull = true
		return nil
	}
	if a.collector != nil {
		a.collector.Expect(b)
	}
	return b
}

func (o *outcome) set(running applied, b *bundle.Bundle, result installer.Result) {
	o.status.Bundle, o.status.Policy, o.status.Findings, o.index = running.Bundle, running.Policy, result.Findings, &b.Index
}

// maxCauseLength keeps a hook's output from swelling a report.
const maxCauseLength = 1000

func failureOf(err error, of applied) *attest.Failure {
	if err == nil {
		return nil
	}
	summary := *problem.Summarize(err)
	summary.Cause = summary.Cause[:min(len(summary.Cause), maxCauseLength)]
	return &attest.Failure{Summary: summary, Policy: of.Policy, Bundle: of.Bundle}
}

// stale says why the device may not have the newest release.
func (p *progress) stale() *problem.Summary {
	if p.Refusal != nil || p.FreshUntil.IsZero() || time.Now().Before(p.FreshUntil) {
		return p.Refusal
	}
	return &problem.Summary{
		Code: trust.CodeExpired, Cause: "nothing has vouched for this release since " + p.FreshUntil.Format(time.DateOnly),
		Remedy: "run policyd doctor; the installed policy stays in force",
	}
}
