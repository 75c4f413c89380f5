package server

import (
	"context"
	"net/http"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// maxCommit bounds the deliveries that share one transaction.
const maxCommit = 1000

func init() {
	addRoutes(func(s *Server) []route { return []route{{"POST " + wire.AttestPath, "", s.fromDevice(s.receive)}} })
}

// receive answers only once a device's attestations are on disk.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, device *fleet.Member, body []byte) error {
	request, err := decode[wire.Attestations](body)
	if err != nil {
		return err
	}
	if n := len(request.Envelopes); n == 0 || n > wire.MaxBatch {
		return badRequest("a request must carry from 1 to %d attestations", wire.MaxBatch)
	}
	d := delivery{done: make(chan error, 1)}
	d.Device, d.Received = device.ID, time.Now().UTC().Truncate(time.Millisecond)
	d.Summary = device.Summary
	for _, envelope := range request.Envelopes {
		attested, err := open(envelope, device)
		if err != nil {
			return badRequest("cannot accept an attestation: %w", err)
		}
		if attested.Report != nil {
			if err := s.archive.prefetch(r.Context(), &attested.Report.Status); err != nil {
				return err
			}
		}
		d.Attestations = append(d.Attestations, attested)
		d.Summary = s.summarize(device, d.Summary, attested, d.Received)
	}

	select {
	case s.inbox <- d:
	case <-s.stopping:
		return errBusy("the server is stopping")
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if err := <-d.done; err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func open(envelope attest.Envelope, device *fleet.Member) (store.Attested, error) {
	if err := envelope.Verify(device.Key); err != nil {
		return store.Attested{}, err
	}
	attestation, err := envelope.Attestation()
	if err == nil && attestation.Device != device.ID {
		err = badRequest("it speaks for another device")
	}
	return store.Attested{Attestation: attestation, Envelope: envelope}, err
}

// summarize returns a device's summary after an attestation, or nil if there is no report to sum up.
func (s *Server) summarize(device *fleet.Member, old *store.Summary, a store.Attested, now time.Time) *store.Summary {
	var summary store.Summary
	if old != nil {
		summary = *old
	}
	if beat := a.Heartbeat; beat != nil {
		switch {
		case old == nil:
			return nil
		case beat.Head == old.Head:
			summary.Activity = beat.Activity
		default:
			summary.Irregular = now
		}
		return &summary
	}

	report, digest := a.Report, a.Envelope.Digest()
	if old != nil {
		otherMachine := old.Facts.Machine != report.Facts.Machine && old.Facts.Machine != "" && report.Facts.Machine != ""
		summary.Cloned = old.Cloned || otherMachine
		if report.Prev != old.Head && digest != old.Head || len(report.Drift) > 0 || old.Seen.Drift != "" {
			summary.Irregular = now
		}
		// An earlier link was sent again, unless it is dated later: then the machine was restored.
		if report.Epoch == old.Epoch && report.Seq < old.Seq && !report.Time.After(old.Time) {
			return &summary
		}
	}
	summary.Position, summary.Head, summary.Facts = report.Position, digest, report.Facts
	summary.ReportOnly, summary.Stale, summary.Activity = report.ReportOnly, report.Stale, report.Activity
	summary.Seen = s.examiner.Examine(device.Device, &report.Status)
	return &summary
}

// delivery waits for a commit.
type delivery struct {
	store.Delivery
	done chan error
}

// commitDeliveries stores together whatever arrived during the last commit, so that many share one sync.
func (s *Server) commitDeliveries(ctx context.Context) error {
	for {
		var waiting []delivery
		select {
		case first := <-s.inbox:
			waiting = append(waiting, first)
		case <-ctx.Done():
			return nil
		}
		for more := true; more && len(waiting) < maxCommit; {
			select {
			case next := <-s.inbox:
				waiting = append(waiting, next)
			default:
				more = false
			}
		}
		s.commit(context.WithoutCancel(ctx), waiting)
	}
}

func (s *Server) commit(ctx context.Context, waiting []delivery) {
	deliveries := make([]store.Delivery, len(waiting))
	for i, d := range waiting {
		deliveries[i] = d.Delivery
	}
	err := s.store.Deliver(ctx, deliveries)
	for _, d := range waiting {
		if err == nil {
			s.fleet.Delivered(d.Delivery)
		}
		d.done <- err
	}
}

// prune deletes evidence that is past retention, a device at a time so that deliveries get their turn.
func (s *Server) prune(ctx context.Context) error {
	before := time.Now().Add(-s.options.Retention)
	for _, device := range s.fleet.Members() {
		if device.Joined.Before(before) {
			if err := s.store.Prune(ctx, device.ID, before); err != nil {
				return err
			}
		}
	}
	return nil
}
