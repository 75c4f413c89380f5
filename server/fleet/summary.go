package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/problem"
	"example.com/policyd/server/store"
)

// A summary stays in memory, so it bounds what a device says. The evidence keeps all of it.
const (
	maxName  = 255
	maxText  = 1024
	maxRules = 200

	maxEarlierNames = 8
)

// Summarize returns a device's summary after an attestation, or nil if there is no report to sum up.
func Summarize(examiner *attest.Examiner, device bundle.Device, old *store.Summary, a store.Attested) *store.Summary {
	var summary store.Summary
	if old != nil {
		summary = *old
	}
	if beat := a.Heartbeat; beat != nil {
		switch {
		case old == nil:
			return nil
		case beat.Head == old.Head:
			summary.Activity = briefActivity(beat.Activity)
		default:
			summary.Irregular = a.Received
		}
		return &summary
	}

	report, digest, status := a.Report, a.Envelope.Digest(), briefStatus(a.Report.Status)
	if old != nil {
		summary.First = firstPlatform(old)
		otherMachine := old.Facts.Machine != status.Facts.Machine && old.Facts.Machine != "" && status.Facts.Machine != ""
		summary.Cloned = old.Cloned || otherMachine
		if report.Prev != old.Head && digest != old.Head || len(report.Drift) > 0 || old.Seen.Drift != "" {
			summary.Irregular = a.Received
		}
		// An earlier link was sent again, unless it is dated later: then the machine was restored.
		if report.Epoch == old.Epoch && report.Seq < old.Seq && !report.Time.After(old.Time) {
			return &summary
		}
		if was := old.Facts.Name; was != status.Facts.Name && !slices.Contains(old.EarlierNames, was) {
			summary.EarlierNames = append([]string{was}, old.EarlierNames[:min(len(old.EarlierNames), maxEarlierNames-1)]...)
		}
	}
	summary.Position, summary.Head, summary.Facts = report.Position, digest, status.Facts
	summary.ReportOnly, summary.Stale, summary.Activity = status.ReportOnly, status.Stale, briefActivity(report.Activity)
	summary.Foreign = briefForeign(status.Findings.Foreign)
	summary.Seen = examiner.Examine(device, &status)
	summary.LiveRelease, summary.LostBlocks = status.Live.Release, lostBlocks(examiner.Releases, status.Live)
	clip(maxText, &summary.Seen.Drift, &summary.Seen.Conflict)
	return &summary
}

func firstPlatform(s *store.Summary) store.Platform {
	return cmp.Or(s.First, store.Platform{OS: s.Facts.OS, Arch: s.Facts.Arch})
}

func briefStatus(s attest.Status) attest.Status {
	facts, paths := &s.Facts, &s.Findings.Paths
	clip(maxName, &facts.Name, &facts.Serial, &facts.Machine, (*string)(&facts.OS), &facts.OSVersion, &facts.Arch, &facts.Agent, (*string)(&s.Bundle))
	clip(maxText, &paths.PolicyDir, &paths.Guard, &paths.Socket)
	if s.Failure != nil {
		s.Failure = new(*s.Failure)
		s.Failure.Summary = briefProblem(s.Failure.Summary)
		clip(maxName, (*string)(&s.Failure.Bundle))
	}
	if s.Stale != nil {
		s.Stale = new(briefProblem(*s.Stale))
	}
	return s
}

func briefProblem(p problem.Summary) problem.Summary {
	clip(maxText, (*string)(&p.Code), &p.Cause, &p.Remedy)
	return p
}

func briefActivity(a attest.Activity) attest.Activity {
	a.Periods = slices.Clone(a.Periods[:min(len(a.Periods), attest.MaxPeriods)])
	for i := range a.Periods {
		clip(maxName, (*string)(&a.Periods[i].Bundle), &a.Periods[i].Rule)
	}
	if a.Seen != nil {
		a.Seen = new(*a.Seen)
		clip(maxName, (*string)(&a.Seen.Bundle), &a.Seen.Copilot)
	}
	if all := a.Clients; len(all) > 0 {
		a.Clients = map[string]attest.Session{}
		for _, c := range client.Table {
			if session, ran := all[c.Name]; ran {
				clip(maxName, (*string)(&session.Bundle), &session.Version)
				a.Clients[c.Name] = session
			}
		}
	}
	if all := a.Rules; len(all) > 0 {
		a.Rules = map[string]attest.RuleCount{}
		for _, rule := range slices.Sorted(maps.Keys(all)) {
			if len(rule) <= maxName && len(a.Rules) < maxRules {
				a.Rules[rule] = all[rule]
			}
		}
	}
	return a
}

// clip shortens texts to copies of about most bytes.
func clip(most int, texts ...*string) {
	for _, text := range texts {
		if len(*text) > most {
			*text = strings.ToValidUTF8((*text)[:most], "") + "…"
		}
	}
}
