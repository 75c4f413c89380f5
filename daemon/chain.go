package daemon

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

// maxOutbox bounds the attestations that wait for the server. Past it the oldest go, and reports show the gap.
const maxOutbox = 1000

// chain is where the device's evidence stands.
type chain struct {
	Epoch  string        `json:"epoch"`
	Seq    int64         `json:"seq"`
	Head   bundle.Digest `json:"head"`
	Gist   bundle.Digest `json:"gist"`   // of what the head says
	Fought time.Time     `json:"fought"` // the latest report of a fight
	Since  time.Time     `json:"since"`  // the start of the unbroken run under this head
	Last   time.Time     `json:"last"`   // the latest attestation

	unstored bool // Epoch is a branch that the disk does not know
}

// queued is an attestation that the server has not acknowledged.
type queued struct {
	Envelope attest.Envelope `json:"envelope"`
	Run      time.Time       `json:"run,omitzero"` // a heartbeat's Since
}

// gist identifies what a report says, without the wording of problems, which may differ on every try.
func gist(status attest.Status, activity attest.Activity) bundle.Digest {
	if failure := status.Failure; failure != nil {
		status.Failure = &attest.Failure{Summary: problem.Summary{Code: failure.Code}, Policy: failure.Policy, Bundle: failure.Bundle}
	}
	if stale := status.Stale; stale != nil {
		status.Stale = &problem.Summary{Code: stale.Code}
	}
	var seen attest.Sighting
	if activity.Seen != nil {
		seen = attest.Sighting{Bundle: activity.Seen.Bundle, Copilot: activity.Seen.Copilot}
	}
	data, _ := json.Marshal([]any{status, seen, slices.Sorted(maps.Keys(activity.Rules))})
	return bundle.Sum(data)
}

// record queues what is due. A link that the disk will not take is signed again, on a branch.
func (a *Agent) record(s *state, found outcome, wantReport bool) error {
	before := s.progress
	err := a.queueDue(s, found, wantReport)
	if err != nil || s.progress.Chain.Seq == before.Chain.Seq || before.Chain.unstored || a.saveProgress(s) == nil {
		return err
	}
	before.Chain.Epoch, before.Chain.unstored = attest.Branch(s.progress.Chain.Epoch), true
	s.progress = before
	return a.queueDue(s, found, true)
}

// queueDue queues a report if something has changed, or else a heartbeat if one is due.
func (a *Agent) queueDue(s *state, found outcome, wantReport bool) error {
	if !s.enrolment.joined() {
		return nil
	}
	p, now, activity := &s.progress, time.Now().UTC().Truncate(time.Millisecond), a.activity(s)
	said := gist(found.status, activity)
	quiet := now.Sub(p.Chain.Last)
	report := said != p.Chain.Gist || wantReport || p.driftIsDue(now)
	if !report && quiet >= 0 && quiet < attest.HeartbeatInterval {
		return nil
	}
	key, err := s.enrolment.privateKey()
	if err != nil {
		return err
	}
	p.Activity, p.Clock = activity, slices.MaxFunc([]time.Time{p.Clock, now}, time.Time.Compare)

	c := p.Chain
	if c.Epoch == "" {
		c.Epoch = rand.Text()
	}
	next := queued{}
	position := attest.Position{Device: s.enrolment.Device, Epoch: c.Epoch, Seq: c.Seq, Time: now}
	if report {
		position.Seq++
		link := attest.Report{Position: position, Prev: c.Head, Status: found.status, Drift: p.Unsent, Activity: activity}
		next.Envelope, err = link.Sign(key)
		c.Seq, c.Head, c.Gist, c.Since = position.Seq, next.Envelope.Digest(), said, now
		if slices.ContainsFunc(p.Unsent, func(d attest.Drift) bool { return d.Fight }) {
			c.Fought = now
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
		p.Unsent = nil
	}
	p.Chain = c
	p.enqueue(next)
	return nil
}

func (p *progress) enqueue(next queued) {
	if last := len(p.Outbox) - 1; last >= 0 && !next.Run.IsZero() && p.Outbox[last].Run.Equal(next.Run) {
		p.Outbox = p.Outbox[:last] // a heartbeat replaces the one before it in its run
	}
	p.Outbox = append(p.Outbox, next)
	p.Outbox = p.Outbox[max(0, len(p.Outbox)-maxOutbox):]
}

// nextBatch returns the oldest attestations, as many as one request takes.
func (p *progress) nextBatch() (batch []attest.Envelope) {
	for _, waiting := range p.Outbox {
		batch = append(batch, waiting.Envelope)
	}
	return wire.Batch(batch)
}

func (p *progress) acknowledge(sent []attest.Envelope) {
	p.Outbox = slices.DeleteFunc(p.Outbox, func(waiting queued) bool {
		return slices.ContainsFunc(sent, func(e attest.Envelope) bool { return slices.Equal(e.Payload, waiting.Envelope.Payload) })
	})
}
