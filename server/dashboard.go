package server

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/server/api"
	"example.com/policyd/server/dashboard"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/trust"
)

// maxDownloads bounds the reports that the dashboard builds at once.
const maxDownloads = 2

// dashboardSource is what the pages need, as a [dashboard.Source].
type dashboardSource struct {
	store       *store.Store
	replica     *replica
	tokenAuth   *tokenAuth
	inventories *inventoryService
	evidence    *evidenceService
	events      *eventSearchService
	downloads   *semaphore.Weighted
}

func (s *Server) dashboard(options Options) http.Handler {
	source := dashboardSource{s.store, s.replica, s.tokenAuth, s.inventories, s.evidence, s.eventSearch, semaphore.NewWeighted(maxDownloads)}
	pages := dashboard.Dashboard{Source: source, Rollouts: s.rollouts, Store: s.store, Provider: options.SignIn, Log: options.Log}
	serve := pages.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = s.replica.catchUp(r.Context()), s.inventories.refresh(r.Context()) // without the database, the page will say so
		serve.ServeHTTP(w, r)
	})
}

func (s dashboardSource) View() fleet.View { return s.inventories.view() }

func (s dashboardSource) Status(view fleet.View) api.Status { return s.replica.statusOf(view) }

func (s dashboardSource) Roots() trust.Chain { return s.replica.repository.Load().roots }

func (s dashboardSource) CheckToken(r *http.Request, secret string) (api.Token, error) {
	return s.tokenAuth.checkToken(r, secret, api.Auditor)
}

func (s dashboardSource) Manifest(version int64) *bundle.Manifest {
	return s.replica.archive.Manifest(version)
}

func (s dashboardSource) Events(ctx context.Context, actor string, query api.EventQuery) (api.EventPage, error) {
	return store.Decoded(s.events.search(ctx, actor, query))
}

func (s dashboardSource) Usage(ctx context.Context, actor string, query api.SummaryQuery) (api.EventSummary, error) {
	return s.events.summarize(ctx, actor, query)
}

func (s dashboardSource) CoveredDevices(ctx context.Context, filter api.EventFilter, figure func(*api.Coverage) int) (fleet.Set, error) {
	return s.events.coverage.devices(ctx, filter, figure)
}

func (dashboardSource) WithDeadline(w http.ResponseWriter) io.Writer { return deadlineWriter{w} }

func (s dashboardSource) Assess(ctx context.Context, id bundle.DeviceID, period report.Period) (*report.Device, error) {
	device, err := s.store.Device(ctx, id)
	if err != nil {
		return nil, err
	}
	history := &report.History{ID: id, Receipt: device.Receipt, Retired: device.Left}
	if err := s.store.FillHistories(ctx, []*report.History{history}, period.From, period.To); err != nil {
		return nil, err
	}
	published := s.replica.repository.Load().published
	var releases []report.Release
	for _, version := range releasesToJudge(history, published, period.From.Add(-s.replica.thresholds.Grace)) {
		manifest, err := s.replica.archive.manifests.get(ctx, version)
		if err != nil {
			return nil, err
		}
		releases = append(releases, report.Release{Manifest: manifest, Published: published[version]})
	}
	options := report.Options{Period: period, Thresholds: s.replica.thresholds}
	return report.NewAssessor(report.NewCatalog(releases, s.replica.archive.Index), options).Assess(history)
}

// releasesToJudge lists those that were in force from a time on, and those that a device's reports name.
func releasesToJudge(history *report.History, published attest.Publications, from time.Time) []int64 {
	needed := map[int64]bool{}
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(published))) {
		if needed[version] = true; published[version].Before(from) {
			break
		}
	}
	for _, stored := range history.Attestations {
		if a, err := stored.Envelope.Attestation(); err == nil && a.Report != nil {
			needed[a.Report.Policy], needed[a.Report.Release], needed[a.Report.Live.Release] = true, true, true
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(needed)), func(version int64) bool { return published[version].IsZero() })
}

// Report reads the stream that policyctl report would, so that the two cannot differ.
func (s dashboardSource) Report(ctx context.Context, query url.Values, format report.Format) (*report.Report, error) {
	header, err := s.evidence.evidenceHeader(query, false)
	if err != nil {
		return nil, err
	}
	if err := s.downloads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.downloads.Release(1)
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(s.evidence.writeEvidence(ctx, writer, header, false)) }()
	stream, err := evidence.Open(reader)
	if err != nil {
		return nil, err
	}
	return stream.Report(ctx, evidence.Question{Format: format}, func(digest bundle.Digest) (*bundle.Index, error) { return s.replica.archive.index(ctx, digest) })
}
