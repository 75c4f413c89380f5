// Package report says which devices had the policy, and when.
//
// An [Assessor] turns one device's [History] into a [Device], with its timeline. [Build] does
// that for a fleet, in memory that grows only with the device list and shared serial numbers,
// and [Report.Write] prints the result.
// States come from [attest.Examiner] and [attest.Judge] alone.
//
// This package checks links and times. Signatures are the business of whoever supplies the
// histories: the server when it stores them, and package evidence offline.
package report

import (
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/internal/times"
	"example.com/policyd/problem"
)

// Version is the format version of a report.
const Version = 1

// CodeOptions marks a question that a report cannot answer as asked.
const CodeOptions problem.Code = "report-options"

// History is what is on record of one device.
type History = attest.History

// Period is the time that a report covers. With From equal to To it is an instant.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

const maxPeriod = 100 * 365 * 24 * time.Hour

// Instant reports whether the period has no length.
func (p Period) Instant() bool { return !p.From.Before(p.To) }

func (p Period) String() string {
	from, to := p.ends()
	if p.Instant() {
		return "at " + to + " UTC"
	}
	return "from " + from + " to " + to + " UTC"
}

// ends names a midnight by the day that it starts or ends, as the user did.
func (p Period) ends() (from, to string) {
	const day = 24 * time.Hour
	from, to = stamp(p.From), stamp(p.To)
	if p.From.Truncate(day).Equal(p.From) {
		from = p.From.UTC().Format(time.DateOnly)
	}
	if p.To.Truncate(day).Equal(p.To) {
		to = "the end of " + p.To.Add(-day).UTC().Format(time.DateOnly)
	}
	return from, to
}

// ParsePeriod reads the times that a user gave, any of which may be empty. A date is a day in UTC:
// from its start, to or at its end. Nothing reaches past now.
func ParsePeriod(at, from, to string, now time.Time) (Period, error) {
	const usage = "give --at for one moment, or --from and --to for a period"
	switch {
	case at != "" && from+to != "":
		return Period{}, problem.New(CodeOptions, usage, "both a moment and a period were given")
	case from == "" && to != "":
		return Period{}, problem.New(CodeOptions, usage, "the period has no start")
	}
	p := Period{now, now}
	if end := at + to; end != "" {
		start, length, err := ParseTime(end)
		if err != nil {
			return p, err
		}
		if at != "" && start.After(now) {
			return p, problem.New(CodeOptions, "choose an earlier time", "%s is after %s UTC, where the evidence ends", at, stamp(now))
		}
		p.To = times.Earlier(start.Add(length), now)
	}
	if p.From = p.To; from == "" {
		return p, nil
	}
	endText := to
	if p.To.Equal(now) {
		endText = stamp(now) + " UTC, where the evidence ends"
	}
	var err error
	if p.From, _, err = ParseTime(from); err == nil && p.Instant() {
		err = problem.New(CodeOptions, "choose an earlier start", "the period starts at %s, which is not before its end at %s", from, endText)
	}
	if err == nil {
		err = Options{Period: p}.Check()
	}
	return p, err
}

// ParseTime reads a date, which lasts a day, or a time, which has no length. Without a zone it is UTC.
func ParseTime(typed string) (start time.Time, length time.Duration, err error) {
	text := strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(typed)), " UTC")
	if start, err = time.Parse("2006-1-2", text); err == nil {
		return start, 24 * time.Hour, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if start, err = time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return start.UTC(), 0, nil
		}
	}
	return start, 0, problem.New(CodeOptions, "write a date as 2026-10-31, or a time as 2026-10-31T17:00:00+01:00", "cannot read %q as a date or time", typed)
}

// Options say what to report on.
type Options struct {
	Period
	Thresholds attest.Thresholds
	MinCopilot string          // flags devices last seen with an older Copilot
	Inventory  *inventory.List // adds the machines that have no device
	// SharedSerials are the serial numbers that several devices joined with, by [inventory.SerialKey]. No other device counts as replaced.
	SharedSerials map[string]bool
	// Visit, if set, is called for each device of the period, one at a time.
	Visit func(*Device)
}

// Check refuses options that would give a misleading report.
func (o Options) Check() error {
	if o.MinCopilot != "" && copilotVersion(o.MinCopilot) == "" {
		return problem.New(CodeOptions, "write it as 1.0.83", "%q is not a Copilot version", o.MinCopilot)
	}
	if o.From.After(o.To) || o.To.Sub(o.From) > maxPeriod {
		return problem.New(CodeOptions, "check the dates", "the period ends before it starts, or is over 100 years long")
	}
	return nil
}

// copilotVersion spells a version for semver.Compare, and returns "" for what is none.
func copilotVersion(text string) string { return semver.Canonical("v" + strings.TrimPrefix(text, "v")) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }
