package server

import (
	"context"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/problem"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/load"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// evidenceService streams what reports and archives are made from.
type evidenceService struct {
	store     *store.Store
	replica   *replica
	retention time.Duration
	streams   *semaphore.Weighted
	log       *slog.Logger
}

// maxStreams bounds the reports and archives under way, so that devices still get their turn.
const maxStreams = 4

func (s *evidenceService) streamEvidence(archive bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		header, err := s.evidenceHeader(r.URL.Query(), archive)
		if err != nil {
			return err
		}
		known, err := number(r, "version", 1, math.MaxInt32) // the newest format that the caller reads
		if err != nil {
			return err
		}
		header.Format = min(header.Format, max(int(known), 1))
		if !s.streams.TryAcquire(1) {
			return load.Busy(time.Second, "the server is making as many reports as it can")
		}
		defer s.streams.Release(1)
		w.Header().Set("Content-Type", "application/octet-stream")
		if err := s.writeEvidence(r.Context(), deadlineWriter{w}, header, archive); err != nil {
			if r.Context().Err() == nil {
				s.log.Error("streaming evidence failed", "error", err)
			}
			panic(http.ErrAbortHandler) // the 200 may have been sent, so break the connection
		}
		return http.NewResponseController(w).SetWriteDeadline(time.Time{})
	}
}

// evidenceHeader reads a query's at, from and to, and refuses times whose evidence is no longer kept.
func (s *evidenceService) evidenceHeader(query url.Values, archive bool) (evidence.Header, error) {
	members, now := s.replica.fleet.Members(), time.Now().UTC().Truncate(time.Millisecond)
	header := evidence.Header{Format: evidence.Format, AsOf: now, Thresholds: s.replica.thresholds, Devices: len(members)}
	if len(s.replica.repository.Load().roots) == 0 {
		return header, problem.New(wire.CodeNotFound, "run policyctl push first", "nothing has been published yet")
	}
	at, from, to := query.Get("at"), query.Get("from"), query.Get("to")
	var err error
	if header.Period, err = report.ParsePeriod(at, from, to, now); err != nil {
		return header, err
	}
	horizon := now.Add(-s.retention)
	if slices.ContainsFunc(members, func(m *fleet.Member) bool { return m.Joined.Before(horizon) }) {
		header.Since = horizon
	}
	if header.Period.From.Before(header.Since) {
		return header, problem.New(report.CodeOptions, "choose a later start, or verify an archive that was exported then",
			"the server keeps evidence only from %s", horizon.Format(time.RFC3339))
	}
	if !archive || at+from != "" {
		header.Since = header.Period.From
	}
	return header, nil
}

// writeEvidence writes what [evidence.Open] reads. Only an archive has the bundles, and every device list of its time.
func (s *evidenceService) writeEvidence(ctx context.Context, to io.Writer, header evidence.Header, archive bool) error {
	releases, err := s.store.Releases(ctx, math.MaxInt64, math.MaxInt32)
	if err != nil {
		return err
	}
	roots, err := s.store.Roots(ctx) // after the releases, so that none lacks its root
	if err != nil {
		return err
	}
	var digests []bundle.Digest
	for _, release := range releases {
		manifest, err := bundle.ParseManifest(release.Signed.Manifest)
		if err != nil {
			return err
		}
		header.Format, digests = max(header.Format, manifest.Format), append(digests, manifest.Bundles()...)
	}
	w, err := evidence.NewWriter(to, header, roots)
	if err != nil {
		return err
	}
	for _, release := range slices.Backward(releases) {
		if err := w.Release(release.Version, release.Published, release.Signed); err != nil {
			return err
		}
	}
	listsFrom := header.Period.To
	if archive {
		if err := s.writeBundles(ctx, w, digests); err != nil {
			return err
		}
		listsFrom = header.Since
	}
	if err := w.SharedSerials(s.replica.fleet.SharedSerials()); err != nil {
		return err
	}
	if err := s.writeInventories(ctx, w, report.Period{From: listsFrom, To: header.Period.To}); err != nil {
		return err
	}
	if err := s.writeDevices(ctx, w, report.Period{From: header.Since, To: header.Period.To}); err != nil {
		return err
	}
	return w.End()
}

func (s *evidenceService) writeBundles(ctx context.Context, w *evidence.Writer, digests []bundle.Digest) error {
	slices.Sort(digests)
	var cache bundle.Cache
	for _, digest := range slices.Compact(digests) {
		b, err := s.store.OpenCached(ctx, &cache, digest)
		if err != nil {
			return err
		}
		if err := w.Bundle(b, func(digest bundle.Digest) ([]byte, error) { return s.store.Object(ctx, digest) }); err != nil {
			return err
		}
	}
	return nil
}

// writeInventories writes the device lists that applied at some time in a period.
func (s *evidenceService) writeInventories(ctx context.Context, w *evidence.Writer, period report.Period) error {
	lists, err := s.store.Inventories(ctx)
	if err != nil {
		return err
	}
	for i, info := range lists {
		if info.Date.After(period.To) || i+1 < len(lists) && lists[i+1].Date.Before(period.From) {
			continue
		}
		stored, err := s.store.Inventory(ctx, info.Date)
		if err != nil {
			return err
		}
		if err := w.Inventory(info.Date, stored); err != nil {
			return err
		}
	}
	return nil
}
