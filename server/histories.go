package server

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/server/store"
)

// historyPage is some consecutive devices, whose attestations are being fetched.
type historyPage struct {
	devices []*report.History
	filled  chan bool // false if they have too many to fetch at once
}

// writeDevices fetches a few pages ahead of the writing. No query stays open while it waits for the reader.
func (s *evidenceService) writeDevices(ctx context.Context, w *evidence.Writer, period report.Period) error {
	size := 32
	if period.Instant() {
		size = 512
	}
	jobs, ctx := errgroup.WithContext(ctx)
	pages := make(chan historyPage, 1)
	jobs.Go(func() error {
		defer close(pages)
		for after := bundle.DeviceID(""); ; {
			devices, err := s.store.Roster(ctx, after, size)
			if err != nil || len(devices) == 0 {
				return err
			}
			after = devices[len(devices)-1].ID
			next := historyPage{devices, make(chan bool, 1)}
			jobs.Go(func() error { return s.fillPage(ctx, next, period) })
			select {
			case pages <- next:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	jobs.Go(func() error {
		for next := range pages {
			select {
			case filled := <-next.filled:
				if err := s.writePage(ctx, w, next.devices, filled, period); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return jobs.Wait()
}

func (s *evidenceService) fillPage(ctx context.Context, p historyPage, period report.Period) error {
	err := s.fill(ctx, p.devices, period)
	if err != nil && !errors.Is(err, store.ErrTooMuchEvidence) {
		return err
	}
	p.filled <- err == nil
	return nil
}

// fill fetches attestations. Where a device drifted or its chain broke lately, it goes further back, so that even a report on one moment shows that.
func (s *evidenceService) fill(ctx context.Context, devices []*report.History, period report.Period) error {
	lookback := period.From.Add(-report.Lookback)
	var regular, irregular []*report.History
	for _, h := range devices {
		member, err := s.replica.fleet.Get(ctx, h.ID)
		if err != nil {
			return err
		}
		if member.Summary != nil && member.Summary.Irregular.After(lookback) {
			irregular = append(irregular, h)
		} else {
			regular = append(regular, h)
		}
	}
	if err := s.store.FillHistories(ctx, regular, period.From, period.To); err != nil {
		return err
	}
	return s.store.FillHistories(ctx, irregular, lookback, period.To)
}

// writePage writes some devices. If they were too much to fetch together, it fetches one at a time.
func (s *evidenceService) writePage(ctx context.Context, w *evidence.Writer, devices []*report.History, filled bool, period report.Period) error {
	for i, h := range devices {
		if !filled {
			if err := s.fill(ctx, devices[i:i+1], period); err != nil {
				return err
			}
		}
		if err := w.Device(h); err != nil {
			return err
		}
		h.Attestations = nil
	}
	return nil
}
