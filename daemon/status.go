package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Status answers "is this machine protected, and if not, why?". Every user can read it.
type Status struct {
	Format int `json:"format"`
	// Protected means that a signed policy is installed whole, even if a newer one is pending or has failed.
	Protected bool `json:"protected"`
	attest.Verdict
	Remedy string `json:"remedy,omitempty"`

	Release    int64           `json:"release"` // that published the installed policy
	Newest     int64           `json:"newest"`  // that the device has verified
	Bundle     bundle.Digest   `json:"bundle,omitempty"`
	ReportOnly bool            `json:"reportOnly,omitempty"`
	Findings   attest.Findings `json:"findings"`

	Device bundle.DeviceID `json:"device,omitempty"`
	Group  string          `json:"group,omitempty"`
	Server string          `json:"server,omitempty"`

	Seen     *attest.Sighting  `json:"seenRunning,omitempty"`
	Problems []problem.Summary `json:"problems,omitempty"` // with the server or the configuration
	// Stopped is set by [ReadStatus] if the service is known not to run.
	Stopped bool `json:"serviceStopped,omitempty"`
	// Checked is renewed with every change, and every heartbeat.
	Checked time.Time `json:"checked,omitzero"`
}

// describe judges the machine by the same table as the server.
func (a *Agent) describe(s *state, found outcome) *Status {
	e, now := &s.enrolment, time.Now().UTC().Truncate(time.Second)
	status := &Status{
		Format: stateFormat, Release: found.status.Policy, Newest: found.status.Release, Bundle: found.status.Bundle,
		ReportOnly: a.config.ReportOnly, Findings: found.status.Findings, Seen: s.progress.Activity.Seen, Checked: now,
	}
	for _, trouble := range []*problem.Summary{cmp.Or(a.upcoming.pullProblem, found.status.Stale), problem.Summarize(a.configErr)} {
		if trouble != nil && trouble.Code != CodeNotJoined {
			status.Problems = append(status.Problems, *trouble)
		}
	}
	seen := attest.ExamineOwn(found.index, &found.status)
	status.Protected = seen.Bundle != "" && seen.Drift == "" && seen.Conflict == ""
	if !e.joined() {
		status.unenrolled()
		return status
	}

	device, c := e.device(), attest.Case{Heard: now, Seen: &seen, Latest: s.manifest, Now: now}
	status.Device, status.Group, status.Server, c.Device = e.Device, e.Group, e.Server, &device
	if s.manifest != nil {
		status.Group, c.Now = s.manifest.Newest().GroupOf(device), s.now()
		c.Heard = c.Now
	}
	switch status.Verdict = attest.Judge(c, attest.DefaultThresholds()); {
	case s.manifest == nil && seen.Failure == nil:
		status.awaitRelease()
	case seen.Failure != nil:
		status.State, status.Cause, status.Remedy = attest.Failed, seen.Failure.Cause, seen.Failure.Remedy
		if wanted := seen.Failure.Policy; wanted != 0 && wanted != s.progress.Applied.Policy {
			status.Cause = fmt.Sprintf("cannot install release %d: %s", wanted, status.Cause)
		}
	case status.State == attest.Drifted && a.config.ReportOnly:
		status.Remedy = a.DriftRemedy()
	case status.State == attest.Drifted:
		status.Remedy = "run policyd check as root; policyd repairs only its own files and folders"
	case status.State == attest.Conflict:
		status.Remedy = "remove the other source, or ask an admin to set takeover: true in policy.yaml if it is a file"
	}
	return status
}

func (s *Status) unenrolled() {
	summary := problem.Summarize(errNotJoined)
	s.Verdict, s.Remedy = attest.Verdict{State: attest.Unenrolled, Cause: summary.Cause}, summary.Remedy
}

// DriftRemedy says how to make the machine match its release.
func (a *Agent) DriftRemedy() string {
	if a.config.ReportOnly {
		return "turn report_only off to enforce the policy"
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

// publish writes the status file, unless it says the same and is recent.
func (d disk) publish(status *Status) error {
	if old, raw, err := d.readStatus(); err == nil && status.Checked.Sub(old.Checked).Abs() < attest.HeartbeatInterval {
		same := *status
		same.Checked = old.Checked
		if slices.Equal(raw, same.encode()) {
			return nil
		}
	}
	return d.WriteFile(d.StatusFile, status.encode(), platform.Public)
}

func (s *Status) encode() []byte {
	data, _ := json.MarshalIndent(s, "", "  ")
	return append(data, '\n')
}

func (d disk) readStatus() (status *Status, raw []byte, err error) {
	status = new(Status)
	if raw, err = d.ReadTrusted(d.StatusFile); err == nil {
		err = json.Unmarshal(raw, status)
	}
	return status, raw, err
}

// ReadStatus returns what policyd last found, corrected by a fresh look at the files that Copilot reads. It needs no privileges.
func ReadStatus(layout platform.Layout) (*Status, error) {
	status, _, err := disk{layout}.readStatus()
	if errors.Is(err, fs.ErrNotExist) {
		status.Format = stateFormat
		status.unenrolled()
		return status, nil
	} else if err != nil {
		return nil, problem.New("no-status", "run policyd sync as root, which writes it anew", "cannot read the status: %w", err)
	}
	for _, item := range status.Findings.Items {
		if status.Protected && !item.Registry && changed(layout, item) {
			status.Protected, status.Remedy = false, "start the policyd service, or run policyd sync"
			status.Verdict = attest.Verdict{State: attest.Drifted, Cause: item.Path + ": changed since policyd last looked"}
		}
	}
	status.Stopped = platform.OS != bundle.Windows && nothingListens(layout.Socket)
	if time.Since(status.Checked) > attest.MaxGap {
		status.Problems = append(status.Problems, problem.Summary{
			Code: "not-running", Cause: "policyd has not checked this machine lately", Remedy: "start the policyd service; if it runs, see its log, since its disk may be full",
		})
	}
	return status, nil
}

func nothingListens(socket string) bool {
	conn, err := net.DialTimeout("unix", socket, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// changed reads the hooks or the settings again. Of the scripts and the guard, which may be large, it sees only that they are there.
func changed(layout platform.Layout, item attest.Item) bool {
	if item.Kind == attest.Files || item.Kind == attest.Guard {
		_, err := os.Stat(item.Path)
		return err != nil
	}
	content, err := layout.ReadTrusted(item.Path)
	return err != nil || bundle.Sum(content) != item.SHA256
}
