package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Status answers "is this machine protected, and if not, why?". Every user can read it.
type Status struct {
	Format int `json:"format"`
	// Protected means that a signed policy is installed whole, even if a newer one is pending or has failed,
	// and that none of its exceptions has ended. The verdict's Guard says whether the guard blocks anything.
	Protected bool `json:"protected"`
	attest.Verdict
	Remedy string `json:"remedy,omitempty"`

	Release       int64                `json:"release"` // that published the installed policy
	Newest        int64                `json:"newest"`  // that the device has verified
	Bundle        bundle.Digest        `json:"bundle,omitempty"`
	ExceptionEnds time.Time            `json:"exceptionEnds,omitzero"` // when Bundle must give way to a stricter one
	GrantEnds     map[string]time.Time `json:"grantEnds,omitempty"`    // of the grants among the exceptions
	ReportOnly    bool                 `json:"reportOnly,omitempty"`
	Findings      attest.Findings      `json:"findings"`
	// Unusable says why the installed policy does not work here, and Programs where those that it needs were found.
	Unusable *problem.Summary `json:"unusable,omitempty"`
	Programs []string         `json:"programs,omitempty"`
	// Tried is what the programs that the hooks may call were when the smoke tests last ran.
	Tried platform.ProgramStamps `json:"tried,omitzero"`

	Device bundle.DeviceID `json:"device,omitempty"`
	Group  string          `json:"group,omitempty"`
	Server string          `json:"server,omitempty"`
	Upload event.Upload    `json:"upload,omitempty"` // which events go to it

	Seen     *attest.Sighting  `json:"seenRunning,omitempty"`
	Clients  attest.Clients    `json:"clients,omitempty"`
	Problems []problem.Summary `json:"problems,omitempty"` // with the server or the configuration
	// Stopped is set by [ReadStatus] if the service is known not to run.
	Stopped bool `json:"serviceStopped,omitempty"`
	// Checked is renewed with every change, and every heartbeat.
	Checked time.Time `json:"checked,omitzero"`
}

// describe returns the status after a pass.
func (a *Agent) describe(s *state, found outcome) *Status {
	e, now := &s.enrolment, time.Now().UTC().Truncate(time.Second)
	status := &Status{
		Format: stateFormat, Release: found.status.Policy, Newest: found.status.Release, Bundle: found.status.Bundle,
		ReportOnly: a.config.ReportOnly, Findings: found.status.Findings, Seen: s.evidence.Activity.Seen, Checked: now,
	}
	seen := attest.ExamineOwn(found.index, found.directives, &found.status)
	status.Unusable, status.Programs, status.Tried = found.unusable, found.programs, found.tried
	status.Upload = a.uploadOf(s, found.index)
	status.Protected = found.unusable == nil && !seen.Unguarded && seen.Bundle != "" && seen.Drift == "" && seen.Conflict == ""
	if e.joined() {
		status.judge(s, &seen)
	} else {
		status.unenrolled()
	}
	status.Guard, status.Clients = seen.Guard, seen.AppendClients(nil, s.evidence.Activity)
	if seen.Failure != nil && (e.joined() || s.blocked != nil) {
		status.fail(seen.Failure, s.install.Applied.Policy)
	}
	status.noteGrantEnds(found.directives)
	if timeline := s.install.Timeline; len(timeline) > 0 && timeline[0].Bundle == status.Bundle {
		status.ExceptionEnds = timeline[0].Until
		status.checkException(s.offer.latestTime())
	}
	for _, trouble := range []*problem.Summary{cmp.Or(a.followUp.pullProblem, found.status.Stale), a.followUp.sendProblem, problem.Summarize(a.configErr)} {
		if trouble != nil && trouble.Code != CodeNotJoined && trouble.Code != status.Code {
			status.Problems = append(status.Problems, *trouble)
		}
	}
	return status
}

// judge gives a device that has joined its state, by the same table as the server.
func (s *Status) judge(stored *state, seen *attest.Observation) {
	e, device := &stored.enrolment, stored.enrolment.device()
	s.Device, s.Group, s.Server = e.Device, e.Group, e.Server
	if stored.manifest == nil {
		s.awaitRelease()
		return
	}
	now := stored.now()
	s.Group = stored.manifest.Newest().GroupOf(device)
	s.Verdict = attest.Judge(attest.Case{Device: &device, Heard: now, Seen: seen, Latest: stored.manifest, Now: now}, attest.DefaultThresholds())
	s.Overdue = false // only the server knows when it published the release, and the company's grace period
	switch {
	case s.State == attest.Drifted && s.ReportOnly:
		s.Remedy = remedyForReportOnly
	case s.State == attest.Drifted:
		s.Remedy = "run policyd check as root; policyd repairs only its own files and folders"
	case s.State == attest.Conflict:
		s.Remedy = remedyForConflict
	}
}

func (s *Status) fail(failure *attest.Failure, installed int64) {
	s.State, s.Code, s.Cause, s.Remedy = attest.Failed, failure.Code, failure.Cause, failure.Remedy
	if failure.Policy != 0 && failure.Policy != installed {
		s.Cause = fmt.Sprintf("cannot install release %d: %s", failure.Policy, s.Cause)
	}
}

// checkException withdraws protection from a machine that still runs an exception after its end.
func (s *Status) checkException(now time.Time) {
	if !s.Protected || s.ExceptionEnds.IsZero() || now.Before(s.ExceptionEnds) {
		return
	}
	if s.State == attest.Failed {
		s.Protected, s.Cause = false, attest.ExceptionEnded+": "+s.Cause
	} else {
		s.unprotect(attest.Pending, attest.ExceptionEnded)
	}
}

func (s *Status) noteGrantEnds(directives bundle.Directives) {
	s.GrantEnds = map[string]time.Time{}
	for _, d := range directives {
		if d.Grant != nil && slices.Contains(s.Exceptions, d.Name) {
			s.GrantEnds[d.Name] = d.Until
		}
	}
}

// dropEndedGrants needs no pass, since the guard ends a grant by itself.
func (s *Status) dropEndedGrants(now time.Time) {
	s.Exceptions = slices.DeleteFunc(s.Exceptions, func(name string) bool {
		end, isGrant := s.GrantEnds[name]
		return isGrant && !now.Before(end)
	})
	if s.State == attest.Excepted && len(s.Exceptions) == 0 {
		s.State = attest.Compliant
	}
}

// unprotect notes what the next pass should put right.
func (s *Status) unprotect(state attest.State, cause string) {
	s.Protected, s.Remedy = false, "start the policyd service, or run policyd sync"
	for i := range s.Clients {
		s.Clients[i].Governed = s.Clients[i].Governed && state != attest.Drifted
	}
	s.Clients = slices.DeleteFunc(s.Clients, func(c attest.ClientStatus) bool { return !c.Present && !c.Governed })
	s.Verdict = attest.Verdict{State: state, Cause: cause, Guard: s.Guard}
}

const (
	remedyForReportOnly = "turn report_only off to enforce the policy"
	remedyForConflict   = "remove the other source, or ask an admin to set takeover: true in policy.yaml if it is a file"
)

func (s *Status) unenrolled() {
	summary := problem.Summarize(errNotJoined)
	s.Verdict, s.Remedy = attest.Verdict{State: attest.Unenrolled, Cause: summary.Cause}, summary.Remedy
}

// DriftRemedy says how to make the machine match its release.
func (a *Agent) DriftRemedy() string {
	if a.config.ReportOnly {
		return remedyForReportOnly
	}
	return "run policyd sync, or start the service"
}

func (s *Status) awaitRelease() {
	s.Verdict, s.Remedy = attest.Verdict{State: attest.Pending, Cause: "has not received a release yet"}, "run policyd sync, or policyd doctor"
}

// Announce puts an enrolment in the status file, for the time until the next pass.
func (a *Agent) Announce(ctx context.Context) error {
	return a.locked(ctx, func(s *state) error {
		status, _, _ := a.disk.readStatus()
		e := &s.enrolment
		if status.Device == e.Device {
			return nil
		}
		status.Format, status.Device, status.Group, status.Server, status.Checked = stateFormat, e.Device, e.Group, e.Server, time.Now().UTC().Truncate(time.Second)
		status.awaitRelease()
		return a.disk.publish(status)
	})
}
