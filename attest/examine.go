package attest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/problem"
)

// Releases looks up what admins have signed. Both methods return nil for what is unknown.
type Releases interface {
	Manifest(version int64) *bundle.Manifest
	Index(digest bundle.Digest) *bundle.Index
}

// Observation is what a report shows whatever the time, and all that [Judge] needs of it.
type Observation struct {
	Release  int64         `json:"release"`
	Policy   int64         `json:"policy,omitempty"`
	Bundle   bundle.Digest `json:"bundle,omitempty"`
	Failure  *Failure      `json:"failure,omitempty"`
	Drift    string        `json:"drift,omitempty"`    // how what was read back differs from what was signed
	Conflict string        `json:"conflict,omitempty"` // what holds or outranks our settings

	Guard bundle.GuardMode `json:"guard,omitempty"` // of Bundle; empty unless the guard is installed
	// Unguarded means that a hook of Bundle checks no calls on this system. Failure says so, unless there is another.
	Unguarded bool `json:"unguarded,omitempty"`

	// Present and Governed name clients; see [ClientStatus].
	Present  []string `json:"present,omitempty"`
	Governed []string `json:"governed"`

	// Unexamined means that Drift only says that the report names a release which is not on record, as after a restore.
	Unexamined bool `json:"unexamined,omitempty"`
	// Directives is the digest of the blocks and grants that the device holds.
	Directives bundle.Digest `json:"directives,omitempty"`
}

// Drifted reports whether the device is known to differ from what was signed.
func (o *Observation) Drifted() bool { return o.Drift != "" && !o.Unexamined }

// Examiner compares reports with signed releases. It is safe for concurrent use.
type Examiner struct {
	Releases Releases

	mu       sync.Mutex
	expected map[installation]expectation
}

// installation is all that decides a device's digests. A fleet has few distinct ones.
type installation struct {
	bundle bundle.Digest
	system bundle.OS
	paths  bundle.Paths
	lifted string // the rules that its grants lift, each on a line
}

func installationOf(status *Status, directives bundle.Directives) installation {
	return installation{status.Bundle, status.Facts.OS, status.Findings.Paths, strings.Join(directives.After(status.Live.Ended).Lifted(), "\n")}
}

// expectation holds what an installation must have, for each kind of part that there is.
type expectation struct {
	parts     []expectedPart
	index     bundle.Index // only what the live rules need
	unguarded []string
}

// expectedPart has no digests if the installation lacks the part.
type expectedPart struct {
	kind           Kind
	client         string // empty if all clients share it
	needed         bool
	file, registry bundle.Digest
	followsGrants  bool
	shared         bool     // someone else may hold its place
	fileOnly       []string // settings that the registry form cannot hold, so that the file must be there too
}

const maxExpectations = 4096

// Examine recomputes from the signed release what the enrolled device should hold, and compares.
func (e *Examiner) Examine(device bundle.Device, status *Status) Observation {
	return observe(status, func(seen *Observation) string {
		if status.Group != device.Group {
			return fmt.Sprintf("says that it joined group %q, but was enrolled in %q", status.Group, device.Group)
		}
		if !e.signedFor(device, status) {
			seen.Unexamined = e.Releases.Manifest(status.Policy) == nil && e.Releases.Manifest(status.Release) == nil
			return fmt.Sprintf("runs bundle %s, which no known release gives it", status.Bundle.Short())
		}
		directives, onRecord := e.heldDirectives(device, status)
		want, known := e.expect(installationOf(status, directives))
		if !known {
			return fmt.Sprintf("bundle %s has no known policy for %s", status.Bundle.Short(), status.Facts.OS)
		}
		difference := want.compare(&status.Findings, seen)
		if difference == "" && status.Live.Release != 0 { // an agent from before live rules has none
			difference = liveDifference(&want.index, directives, status, seen)
		}
		if difference != "" && !onRecord && want.fixedPartsMatch(&status.Findings) {
			seen.Unexamined = true
			return "holds the blocks and grants of a release that is not on record"
		}
		return difference
	})
}

// ExamineOwn is [Examiner.Examine] for the device itself, which has verified its bundle and directives already.
func ExamineOwn(index *bundle.Index, directives bundle.Directives, status *Status) Observation {
	return observe(status, func(seen *Observation) string {
		want := expectationOf(index, installationOf(status, directives))
		return cmp.Or(want.compare(&status.Findings, seen), liveDifference(index, directives, status, seen))
	})
}

func observe(status *Status, drift func(*Observation) string) Observation {
	seen := Observation{Release: status.Release, Policy: status.Policy, Bundle: status.Bundle, Failure: status.Failure}
	seen.Present, seen.Governed = knownClients(status.Present), []string{}
	if refusal := status.Stale; refusal != nil && refusal.Code == bundle.CodeAgentTooOld { // a genuine release that it cannot read
		seen.Failure = &Failure{Summary: *refusal}
	}
	if status.Bundle == "" {
		return seen
	}
	if conflicts := status.Findings.Conflicts; len(conflicts) > 0 {
		seen.Conflict = conflicts[0].Path + ": " + conflicts[0].Note
	}
	seen.Drift = drift(&seen)
	return seen
}

func (e *Examiner) signedFor(device bundle.Device, status *Status) bool {
	for _, version := range []int64{status.Policy, status.Release} {
		m := e.Releases.Manifest(version)
		if m == nil {
			continue
		}
		for _, policy := range m.Policies() {
			if slices.ContainsFunc(policy.TimelineOf(device), func(s bundle.Span) bool { return s.Bundle == status.Bundle }) {
				return true
			}
		}
	}
	return false
}

// CodeUnguarded is the failure of a device on a system that one of its policy's guards leaves out.
const CodeUnguarded problem.Code = "unguarded"

// compare notes in seen what follows from the bundle itself, and returns the first difference from it.
func (want expectation) compare(found *Findings, seen *Observation) string {
	if want.guardInstalled(found) {
		seen.Guard = want.index.GuardMode
	}
	if seen.Unguarded = len(want.unguarded) > 0; seen.Unguarded && seen.Failure == nil {
		seen.Failure = &Failure{Summary: problem.Summary{
			Code: CodeUnguarded, Cause: "the hook " + strings.Join(want.unguarded, ", ") + " checks no calls on this system",
			Remedy: "ask an admin to make it work here, or to list it under unguarded in policy.yaml",
		}}
	}
	if seen.Failure == nil || seen.Failure.Bundle != seen.Bundle { // otherwise its hooks do not work here
		seen.Governed = want.governed(found)
	}
	for _, part := range want.parts {
		if difference := part.difference(found); difference != "" {
			return difference
		}
	}
	return ""
}

// guardInstalled reports whether the device has the guard that its bundle needs, and a client's file to call it.
func (want expectation) guardInstalled(found *Findings) bool {
	has := func(kind Kind) bool {
		return slices.ContainsFunc(found.Items, func(item Item) bool { return item.Kind == kind })
	}
	return (want.index.GuardLevel == 0 || has(Guard)) &&
		slices.ContainsFunc(want.parts, func(part expectedPart) bool { return part.client != "" && has(part.kind) })
}

func (want expectedPart) difference(found *Findings) string {
	present := map[bool]bool{} // by whether it is in the registry
	for _, item := range found.Items {
		if item.Kind != want.kind {
			continue
		}
		digest := want.file
		if item.Registry {
			digest = want.registry
		}
		inConflict := slices.ContainsFunc(found.Conflicts, func(other Source) bool { return other.Path == item.Path })
		switch {
		case present[item.Registry] || len(present) > 0 && len(want.fileOnly) == 0:
			return fmt.Sprintf("%s: a second copy of the %s", item.Path, want.kind)
		case len(item.Faults) > 0:
			return item.Path + ": " + item.Faults[0]
		case want.kind != Guard && item.SHA256 != digest && !inConflict: // the guard ships with the agent, not the release
			return item.Path + ": differs from the release"
		}
		present[item.Registry] = true
	}
	switch {
	case !want.needed || present[false] || want.shared && len(found.Conflicts) > 0:
	case len(present) == 0:
		return fmt.Sprintf("%s: not installed", want.kind)
	case len(want.fileOnly) > 0:
		return fmt.Sprintf("%s: the registry cannot hold %s, and the file is not installed", want.kind, strings.Join(want.fileOnly, ", "))
	}
	return ""
}

func (e *Examiner) expect(at installation) (expectation, bool) {
	e.mu.Lock()
	want, ok := e.expected[at]
	e.mu.Unlock()
	if ok {
		return want, true
	}
	index := e.Releases.Index(at.bundle)
	if index == nil || !slices.Contains(bundle.Systems(), at.system) {
		return want, false
	}
	want = expectationOf(index, at)

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.expected == nil || len(e.expected) >= maxExpectations {
		e.expected = map[installation]expectation{}
	}
	e.expected[at] = want
	return want, true
}

func expectationOf(index *bundle.Index, at installation) (want expectation) {
	rendered := index.Render(at.system, at.paths).Lift(strings.Split(at.lifted, "\n"))
	for _, slot := range client.Slots() {
		part := expectedPart{kind: Kind(slot.Kind), client: slot.Slot.Client(), shared: !slot.DropIn, followsGrants: slot.CopiesRules}
		if document := rendered.Documents[slot.Slot]; len(document) > 0 {
			part.needed, part.file, part.registry = true, bundle.Sum(document), bundle.Sum(document)
			if slot.Registry.Value == "" {
				part.registry, part.fileOnly = bundle.ValuesDigest(rendered.Values[slot.Slot]), slot.FileOnly(rendered.Values[slot.Slot])
			}
		}
		want.parts = append(want.parts, part)
	}
	files := expectedPart{kind: Files, needed: len(index.Files) > 0}
	if files.needed {
		files.file = bundle.TreeDigest(index.Files)
	}
	live := bundle.Index{GuardLevel: index.GuardLevel, GuardMode: index.GuardMode, Contact: index.Contact}
	return expectation{append(want.parts, files, expectedPart{kind: Guard, needed: index.GuardLevel > 0}), live, index.Targets[at.system].Unguarded}
}
