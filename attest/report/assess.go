package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// Assessor judges devices over one period. It is safe for concurrent use.
type Assessor struct {
	options  Options
	catalog  *Catalog
	examiner *attest.Examiner
	turns    []time.Time
}

// NewAssessor prepares to judge devices against the signed releases.
func NewAssessor(catalog *Catalog, options Options) *Assessor {
	return &Assessor{options, catalog, &attest.Examiner{Releases: catalog}, catalog.turningPoints(options.Thresholds.Grace)}
}

// assessment is the work on one device.
type assessment struct {
	*Assessor
	*chain
	row      *Device
	receipt  *attest.Receipt
	head     *link // the last of the period; nil if there is none
	device   bundle.Device
	enrolled Period    // the part of the period in which it belonged to the fleet
	first    int       // the links before this one cannot bear on the period
	drifted  []Stretch // the times of row.Drifts, in order and without overlap
}

// Assess judges one device. It returns nil for one that was not enrolled in the period.
func (a *Assessor) Assess(h *History) (*Device, error) {
	s, err := a.assess(h)
	if err != nil || !a.enrolledInPeriod(s.row) {
		return nil, err
	}
	return s.row, nil
}

func (a *Assessor) enrolledInPeriod(d *Device) bool {
	return !d.Joined.After(a.options.To) && (d.Retired.IsZero() || d.Retired.After(a.options.From))
}

// assess gives a device that was not enrolled in the period a row without a verdict.
func (a *Assessor) assess(h *History) (*assessment, error) {
	receipt, err := h.Receipt.Receipt()
	if err != nil {
		return nil, fmt.Errorf("the receipt of device %s: %w", h.ID, err)
	}
	device, period := receipt.Device(), a.options.Period
	if device.ID != h.ID {
		return nil, fmt.Errorf("device %s has the receipt of device %s", h.ID, device.ID)
	}
	row := &Device{Name: receipt.Name, Serial: receipt.Serial, ID: device.ID, Group: receipt.Group, Joined: receipt.Joined}
	s := &assessment{Assessor: a, row: row, receipt: receipt, device: device, enrolled: Period{times.Later(period.From, receipt.Joined), period.To}}
	left, revoked := h.Retired, a.catalog.revokedAt(h.ID)
	if !revoked.IsZero() && (left.IsZero() || revoked.Before(left)) {
		left = revoked
	}
	if !left.IsZero() && !left.After(period.To) {
		row.Retired, row.Revoked, s.enrolled.To = left, !revoked.IsZero() && !revoked.After(period.To), left
	}
	if !a.enrolledInPeriod(row) {
		return s, nil
	}
	if s.chain, err = newChain(receipt, device.ID, h.Attestations, period.From); err != nil {
		return nil, fmt.Errorf("device %s (%s): %w", device.ID, receipt.Name, err)
	}
	s.examine()
	s.describe()
	s.findDrifts()
	s.findReturns()
	s.keepFaults()
	if row.incomplete = h.Omitted.After(period.From); row.incomplete {
		row.Faults = append(row.Faults, Fault{Missing, h.Omitted, "the device sent too much evidence for one report, and the part until then is left out"})
	}
	if !period.Instant() {
		s.drawTimeline()
		s.conclude()
	}
	return s, nil
}

// examine compares each link that bears on the period with the releases.
func (s *assessment) examine() {
	from := s.options.recalls()
	for i, l := range s.links {
		if !l.received.After(from) && !l.at.After(from) {
			s.first = i
		}
	}
	for _, l := range s.links[s.first:] {
		l.seen = s.examiner.Examine(s.device, &l.Status)
	}
}

// judge gives the verdict at t on what the device last reported, which is nil if nothing.
func (s *assessment) judge(seen *attest.Observation, heard, t time.Time) (attest.Verdict, *bundle.Manifest) {
	latest := s.catalog.inForce(t)
	if seen != nil && (latest == nil || seen.Release > latest.Version) { // it came by file, or a clock is wrong
		latest = cmp.Or(s.catalog.Manifest(seen.Release), latest)
	}
	c := attest.Case{Device: &s.device, Heard: heard, Seen: seen, Latest: latest, Earlier: s.catalog.before(latest), Published: s.catalog.published, Now: t}
	return attest.Judge(c, s.options.Thresholds), latest
}

// describe fills in the device's standing at the end of the period.
func (s *assessment) describe() {
	row, end := s.row, s.enrolled.To
	var head *link
	var session attest.Sighting
	var sessions attest.Activity // that has session
	installed, ranInPeriod := map[bundle.Digest]bool{}, false
	row.Heard = row.Joined
	note := func(covered, received time.Time, activity attest.Activity) {
		if row.Heard = times.Later(row.Heard, times.Earlier(covered, end)); !received.After(end) {
			row.Heard = times.Later(row.Heard, received)
		}
		if seen := activity.Seen; seen != nil && (!seen.Time.After(end) || !covered.After(end)) {
			session, sessions = *seen, activity
			ranInPeriod = ranInPeriod || !s.options.Instant() && !seen.Time.Before(s.options.From) && installed[seen.Bundle]
		}
	}
	for i, l := range s.links[s.first:] {
		if l.at.After(end) {
			break
		}
		if head = l; s.heldInPeriod(s.first + i) {
			s.noteSources(l.Findings.Conflicts)
		}
		if l.seen.Drift == "" {
			installed[l.Bundle] = true
		}
		note(l.at, l.received, l.Activity)
		for _, b := range l.beats {
			if !b.from.After(end) {
				note(b.to, b.received, b.Activity)
			}
		}
	}
	var seen *attest.Observation
	if head != nil {
		seen = &head.seen
	}
	var latest *bundle.Manifest
	if row.Verdict, latest = s.judge(seen, row.Heard, end); latest != nil {
		row.Group = latest.Newest().GroupOf(s.device)
	}
	if head == nil {
		return
	}
	s.noteExceptions(row.Exceptions, latest)
	s.head = head
	row.Name, row.OS, row.Agent = cmp.Or(head.Facts.Name, row.Name), head.Facts.OS, head.Facts.Agent
	row.Release, row.Bundle, row.Clients = head.Policy, head.Bundle, head.seen.AppendClients(nil, sessions)
	row.Installed = head.Bundle != "" && head.seen.Drift == ""
	row.SeenRunning = row.Installed && (session.Bundle == head.Bundle || ranInPeriod)
	if row.Copilot = session.Copilot; !session.Time.IsZero() {
		row.LastSession = times.Earlier(times.Later(session.Time, row.Joined), end).UTC()
	}
	if version := copilotVersion(row.Copilot); version != "" && s.options.MinCopilot != "" {
		row.OldCopilot = semver.Compare(version, copilotVersion(s.options.MinCopilot)) < 0
	}
}

// heldInPeriod reports whether link i was not yet replaced when the period began.
func (s *assessment) heldInPeriod(i int) bool {
	return i == len(s.links)-1 || s.links[i+1].at.After(s.options.From)
}

func (s *assessment) noteSources(sources []attest.Source) {
	for _, source := range sources {
		if !slices.ContainsFunc(s.row.Outranking, func(known attest.Source) bool { return known.Path == source.Path }) {
			s.row.Outranking = append(s.row.Outranking, source)
		}
	}
}

func (s *assessment) noteExceptions(names []string, m *bundle.Manifest) {
	if len(names) == 0 {
		return
	}
	var signed []bundle.Exception
	for _, policy := range m.Policies() {
		signed = append(signed, policy.Exceptions...)
	}
	for _, d := range m.Directives {
		if d.Grant != nil && slices.Contains(names, d.Name) {
			signed = append(signed, d.AsException())
		}
	}
	for _, e := range signed {
		same := func(known bundle.Exception) bool {
			return known.Name == e.Name && known.Until.Equal(e.Until) && slices.Equal(known.Lifts, e.Lifts)
		}
		if slices.Contains(names, e.Name) && !slices.ContainsFunc(s.row.Excepted, same) {
			s.row.Excepted = append(s.row.Excepted, e)
		}
	}
}

// Lookback is how far back a report on an instant shows drifts, and faults in a chain.
const Lookback = 7 * 24 * time.Hour

// recalls returns the time from which drifts and faults are shown.
func (p Period) recalls() time.Time {
	if p.Instant() {
		return p.From.Add(-Lookback)
	}
	return p.From
}

// keepFaults lists the faults that showed in the period, or in the attestations that close it.
// A wrong clock shows in every attestation, so only its latest remark is kept.
func (s *assessment) keepFaults() {
	from, until := s.options.recalls(), s.options.To.Add(attest.MaxGap)
	clockFrom := from
	if s.options.Instant() {
		clockFrom = s.row.Heard.Add(-time.Millisecond)
	}
	for _, l := range s.links {
		if !l.at.After(s.options.To) {
			until = times.Later(until, l.received) // sent from the device's queue
		}
	}
	var clock []Fault
	for _, f := range s.faults {
		switch {
		case f.Received.After(until):
		case f.Kind == Clock && f.Received.After(clockFrom):
			clock = append(clock[:0], f)
		case f.Kind != Clock && f.Received.After(from):
			s.row.Faults = append(s.row.Faults, f)
		}
	}
	s.row.Faults = append(s.row.Faults, clock...)
}
