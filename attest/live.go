package attest

import (
	"slices"

	"example.com/policyd/bundle"
)

// heldDirectives looks up those that a device says it holds. If a restore has lost their release, which may have
// changed none, it returns those of the release that published the device's policy.
func (e *Examiner) heldDirectives(device bundle.Device, status *Status) (held bundle.Directives, onRecord bool) {
	if status.Live.Release == 0 {
		return nil, true
	}
	if m := e.Releases.Manifest(status.Live.Release); m != nil {
		return m.DirectivesFor(device), true
	}
	if m := e.Releases.Manifest(status.Policy); m != nil {
		held = m.DirectivesFor(device)
	}
	return held, false
}

// fixedPartsMatch reports whether the parts that no directive changes are as they should be.
func (want expectation) fixedPartsMatch(found *Findings) bool {
	return !slices.ContainsFunc(want.parts, func(part expectedPart) bool { return !part.followsGrants && part.difference(found) != "" })
}

// liveDifference recomputes the live rules. A policy without guard rules has no hook that would read them.
func liveDifference(index *bundle.Index, directives bundle.Directives, status *Status, seen *Observation) string {
	if seen.Directives = directives.Digest(); index.GuardMode == "" {
		return ""
	}
	content := index.Live(status.Findings.Paths, directives.After(status.Live.Ended))
	return expectedPart{kind: Live, needed: true, file: bundle.Sum(content)}.difference(&status.Findings)
}

// DirectivesDiffer is the cause of a device that has its policy, but not the newest blocks and grants.
const DirectivesDiffer = "lacks the newest blocks and grants"

// compareDirectives corrects the verdict on a device whose bundle is right. A grant for a user on every device
// leaves it compliant; one that names the device or its group is an exception.
func compareDirectives(c Case, verdict Verdict) Verdict {
	if c.Seen.Guard == "" {
		return verdict
	}
	directives := c.Latest.DirectivesFor(*c.Device)
	if directives.Digest() != c.Seen.Directives {
		return Verdict{State: Pending, Cause: DirectivesDiffer}
	}
	for _, d := range directives.InForce(c.Now) {
		if g := d.Grant; g != nil && len(g.Devices)+len(g.Groups) > 0 && !slices.Contains(verdict.Exceptions, d.Name) {
			verdict.State, verdict.Exceptions = Excepted, append(slices.Clip(verdict.Exceptions), d.Name)
		}
	}
	return verdict
}
