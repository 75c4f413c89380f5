package daemon

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
	"example.com/policyd/problem"
)

// evidenceState is what the device has attested, and has yet to.
type evidenceState struct {
	Chain     chain           `json:"chain"`
	Outbox    outbox          `json:"outbox"`
	Unsent    []attest.Drift  `json:"unsent"`    // drift that no report has yet
	OpenDrift []attest.Drift  `json:"openDrift"` // drift that is not repaired yet
	Activity  attest.Activity `json:"activity"`
}

// chain is the head of the device's hash chain of reports.
type chain struct {
	Epoch     string        `json:"epoch"`
	Seq       int64         `json:"seq"`
	Head      bundle.Digest `json:"head"`
	Content   bundle.Digest `json:"gist"`   // of what the head says
	LastFight time.Time     `json:"fought"` // the latest report of a fight
	Since     time.Time     `json:"since"`  // the start of the unbroken run under this head
	Last      time.Time     `json:"last"`   // the latest attestation

	unstored bool // Epoch is a branch that the disk does not know
}

// continues reports whether c is on the same chain as stored, and has gone as far or has branched off.
func (c chain) continues(stored chain) bool {
	if c.Epoch == stored.Epoch {
		return c.Seq >= stored.Seq
	}
	return stored.Epoch == "" || attest.Position{Epoch: c.Epoch}.Trunk() == attest.Position{Epoch: stored.Epoch}.Trunk()
}

// contentDigest identifies what a report says, without the wording of problems, which may differ on every try.
func contentDigest(status attest.Status, activity attest.Activity) bundle.Digest {
	if failure := status.Failure; failure != nil {
		status.Failure = &attest.Failure{Summary: problem.Summary{Code: failure.Code}, Policy: failure.Policy, Bundle: failure.Bundle}
	}
	if stale := status.Stale; stale != nil {
		status.Stale = &problem.Summary{Code: stale.Code}
	}
	seen := map[string]attest.Session{}
	for name, session := range activity.Sessions() {
		seen[name] = attest.Session{Bundle: session.Bundle, Version: session.Version}
	}
	data, _ := json.Marshal([]any{status, seen, slices.Sorted(maps.Keys(activity.Rules))})
	return bundle.Sum(data)
}

// record queues what is due. If a report cannot be saved, it starts a new branch of the chain, so that a restart does not reuse its number.
func (a *Agent) record(s *state, found outcome, wantReport bool) error {
	before := s.evidence
	err := a.queueDue(s, found, wantReport)
	if err != nil || s.evidence.Chain.Seq == before.Chain.Seq || before.Chain.unstored || a.disk.saveProgress(s) == nil {
		return err
	}
	before.Chain.Epoch, before.Chain.unstored = attest.Branch(s.evidence.Chain.Epoch), true
	s.evidence = before
	return a.queueDue(s, found, true)
}

// queueDue queues a report if something has changed, or else a heartbeat if one is due.
func (a *Agent) queueDue(s *state, found outcome, wantReport bool) error {
	if !s.enrolment.joined() {
		return nil
	}
	evidence, now, activity := &s.evidence, time.Now().UTC().Truncate(time.Millisecond), a.activity(s)
	if a.collector != nil {
		activity.OlderSessions = a.collector.OlderSessions(found.status.Bundle)
	}
	content := contentDigest(found.status, activity)
	quiet := now.Sub(evidence.Chain.Last)
	report := content != evidence.Chain.Content || wantReport || evidence.driftIsDue(now)
	if !report && quiet >= 0 && quiet < attest.HeartbeatInterval && !activity.Periods.Newest().Outdates(evidence.Activity.Periods.Newest()) {
		return nil
	}
	key, err := s.enrolment.privateKey()
	if err != nil {
		return err
	}
	evidence.Activity, s.offer.Clock = activity, times.Later(s.offer.Clock, now)

	c := evidence.Chain
	if c.Epoch == "" {
		c.Epoch = rand.Text()
	}
	next := queued{}
	position := attest.Position{Device: s.enrolment.Device, Epoch: c.Epoch, Seq: c.Seq, Time: now}
	if report {
		position.Seq++
		link := attest.Report{Position: position, Prev: c.Head, Status: found.status, Drift: evidence.Unsent, Activity: activity}
		next.Envelope, err = link.Sign(key)
		c.Seq, c.Head, c.Content, c.Since = position.Seq, next.Envelope.Digest(), content, now
		if slices.ContainsFunc(evidence.Unsent, func(d attest.Drift) bool { return d.Fight }) {
			c.LastFight = now
		}
	} else {
		if quiet < 0 || quiet > attest.MaxGap {
			c.Since = now
		}
		beat := attest.Heartbeat{Position: position, Head: c.Head, Since: c.Since, Activity: activity}
		next.Envelope, err = beat.Sign(key)
		next.Run = c.Since
	}
	if err != nil {
		return err
	}
	if c.Last = now; report {
		evidence.Unsent = nil
	}
	evidence.Chain = c
	evidence.Outbox.add(next)
	return nil
}
