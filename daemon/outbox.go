package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

const (
	// maxOutbox bounds the attestations that wait for the server. Past it the oldest go, and reports show the gap.
	maxOutbox = 1000
	// maxRefusals is how many attestations one delivery lets the server refuse, before it skips to the newest report.
	maxRefusals = 3
)

// outbox holds the attestations that the server has not acknowledged, oldest first.
type outbox []queued

type queued struct {
	Envelope attest.Envelope `json:"envelope"`
	Run      time.Time       `json:"run,omitzero"` // a heartbeat's Since
}

func (q queued) isReport() bool { return q.Run.IsZero() }

func (o *outbox) add(next queued) {
	if last := len(*o) - 1; last >= 0 && !next.isReport() && (*o)[last].Run.Equal(next.Run) {
		*o = (*o)[:last] // a heartbeat replaces the one before it in its run
	}
	*o = append(*o, next)
	*o = (*o)[max(0, len(*o)-maxOutbox):]
}

// newestReport returns an index, or -1 if no report waits.
func (o *outbox) newestReport() int {
	for i, waiting := range slices.Backward(*o) {
		if waiting.isReport() {
			return i
		}
	}
	return -1
}

// holdsReport reports whether the newest report that waits is the given one.
func (o *outbox) holdsReport(digest bundle.Digest) bool {
	i := o.newestReport()
	return i >= 0 && (*o)[i].Envelope.Digest() == digest
}

// onlyReport returns nil unless one report waits, and nothing else.
func (o *outbox) onlyReport() *attest.Envelope {
	if len(*o) != 1 || !(*o)[0].isReport() {
		return nil
	}
	return new((*o)[0].Envelope)
}

// nextBatch returns the oldest attestations that were not refused, as many as limit and one request allow.
// It leaves out the heartbeats of a refused report, which would keep the state before it looking fresh.
func (o *outbox) nextBatch(limit int, refused []bundle.Digest) (batch []attest.Envelope) {
	from, reportRefused := 0, false
	if len(refused) >= maxRefusals {
		from = max(o.newestReport(), 0)
	}
	for _, waiting := range (*o)[from:] {
		skip := len(refused) > 0 && slices.Contains(refused, waiting.Envelope.Digest())
		if waiting.isReport() {
			reportRefused = skip
		}
		if !skip && !reportRefused && len(batch) < limit {
			batch = append(batch, waiting.Envelope)
		}
	}
	return wire.Batch(batch)
}

func (o *outbox) remove(done []attest.Envelope) {
	*o = slices.DeleteFunc(*o, func(waiting queued) bool {
		return slices.ContainsFunc(done, func(e attest.Envelope) bool { return slices.Equal(e.Payload, waiting.Envelope.Payload) })
	})
}

// acknowledge takes from the outbox what the server has stored.
func (a *Agent) acknowledge(s *state, done ...attest.Envelope) {
	s.evidence.Outbox.remove(done)
	_ = a.disk.saveProgress(s) // at worst they are sent again
}

// send delivers the outbox. An attestation that the server refuses stays for a newer server, and holds up none after it.
func (a *Agent) send(ctx context.Context) error {
	a.sending.Lock()
	defer a.sending.Unlock()
	var done []attest.Envelope
	var refused []bundle.Digest
	var refusal error
	for limit := wire.MaxBatch; ; {
		var e enrolment
		var batch []attest.Envelope
		err := a.lockedEvenIfBlocked(ctx, func(s *state) error {
			if len(done) > 0 {
				a.acknowledge(s, done...)
			}
			if e, batch = s.enrolment, s.evidence.Outbox.nextBatch(limit, refused); len(batch) == 0 {
				a.followUp.sendProblem = problem.Summarize(refusal)
			}
			return nil
		})
		if err != nil || len(batch) == 0 || !e.joined() || e.Static {
			return cmp.Or(err, refusal)
		}
		client, err := a.clients.get(e, a.config)
		if err != nil {
			return err
		}
		switch done, err = nil, client.Attest(ctx, batch); {
		case err == nil:
			done = batch
		case !problem.Is(err, wire.CodeBadRequest):
			return err
		case len(batch) > 1:
			limit = 1
		case !e.signed(batch[0]):
			a.log.Error("dropping an attestation that no server could accept", "error", err)
			done = batch
		default:
			refused = append(refused, batch[0].Digest())
			refusal = problem.New(wire.CodeBadRequest, "upgrade the server, and check any proxy before it; policyd keeps what was refused, and sends it again",
				"the server refuses an attestation: %w", err)
		}
	}
}
