package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/load"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// attestationService verifies and stores what devices attest.
type attestationService struct {
	store    *store.Store
	replica  *replica
	examiner *attest.Examiner
	queue    *load.Queue
	limits   *load.Devices
	workers  *load.Workers
}

// receive answers only once a device's attestations are on disk.
func (s *attestationService) receive(w http.ResponseWriter, r *http.Request, device *fleet.Member, body []byte) error {
	err := s.limits.Deliver(device.ID, len(body), func() error {
		return s.queue.Continue(len(body), func() error {
			return s.workers.Run(func() error {
				attestations, err := openAll(device, body)
				if err == nil {
					_, err = s.deliver(r.Context(), device, attestations...)
				}
				return err
			})
		})
	})
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func openAll(device *fleet.Member, body []byte) ([]store.Attested, error) {
	request, err := decode[wire.Attestations](body)
	if err != nil {
		return nil, err
	}
	if n := len(request.Envelopes); n == 0 || n > wire.MaxBatch {
		return nil, badRequest("a request must carry from 1 to %d attestations", wire.MaxBatch)
	}
	attestations, received := make([]store.Attested, len(request.Envelopes)), time.Now()
	for i, envelope := range request.Envelopes {
		if attestations[i], err = open(envelope, device, received); err != nil {
			return nil, badRequest("cannot accept an attestation: %w", err)
		}
	}
	return attestations, nil
}

func open(envelope attest.Envelope, device *fleet.Member, received time.Time) (store.Attested, error) {
	if err := envelope.Verify(device.Key); err != nil {
		return store.Attested{}, err
	}
	a, err := envelope.Attestation()
	switch {
	case err != nil:
	case a.Device != device.ID:
		err = errors.New("it speaks for another device")
	case strings.ContainsRune(a.Epoch, 0): // which PostgreSQL cannot store
		err = errors.New("its epoch is not text")
	}
	return store.Attested{Attestation: a, Stored: attest.Stored{Envelope: envelope, Received: received.UTC().Truncate(time.Millisecond)}}, err
}

// deliver stores attestations with the summary that follows from them, and reports whether any was new to the database.
// If this replica's copy of the device is behind, it reads it again.
func (s *attestationService) deliver(ctx context.Context, device *fleet.Member, attestations ...store.Attested) (added bool, err error) {
	for _, a := range attestations {
		if a.Report != nil {
			if err := s.replica.archive.prefetch(ctx, &a.Report.Status); err != nil {
				return false, err
			}
		}
	}
	if follows(device.Summary, attestations[0]) {
		if added, err := s.deliverTo(ctx, *device, attestations); !errors.Is(err, store.ErrConflict) {
			return added, err
		}
	}
	if device, err = s.replica.fleet.Reload(ctx, device.ID); err != nil {
		return false, err
	}
	if err := s.replica.checkStanding(device); err != nil {
		return false, err
	}
	return s.deliverTo(ctx, *device, attestations)
}

func follows(summary *store.Summary, a store.Attested) bool {
	if summary == nil {
		return a.Report != nil && a.Report.Prev == ""
	}
	return a.Report != nil && a.Report.Prev == summary.Head || a.Heartbeat != nil && a.Heartbeat.Head == summary.Head
}

func (s *attestationService) deliverTo(ctx context.Context, device fleet.Member, attestations []store.Attested) (bool, error) {
	for _, a := range attestations {
		device.Summary, device.Heard = fleet.Summarize(s.examiner, device.Device, device.Summary, a), a.Received
	}
	revised, err := s.store.Deliver(ctx, store.Delivery{Device: device.ID, Attestations: attestations, Summary: device.Summary, Base: device.Revision})
	if revised {
		device.Revision++
		s.replica.fleet.Keep(&device)
	}
	return revised, err
}
