package evidence

import (
	"context"
	"errors"
	"strings"
	"sync"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// When is a moment or a period, as a user typed it for [report.ParsePeriod].
type When struct{ At, From, To string }

// Question is what a user asks of evidence.
type Question struct {
	When       // empty for the period that the evidence was gathered for
	MinCopilot string
	Inventory  *inventory.List // in place of the stored lists
	Format     report.Format

	visit func(*report.Device)
}

// FetchIndex returns the verified index of a bundle that a stream leaves out.
type FetchIndex func(bundle.Digest) (*bundle.Index, error)

// Report reads the rest of the stream, and answers a question.
func (s *Stream) Report(ctx context.Context, q Question, fetch FetchIndex) (*report.Report, error) {
	period, err := s.Header.period(q.When)
	if err != nil {
		return nil, err
	}
	stored, err := s.readInventories(period.To)
	if err != nil {
		return nil, err
	}
	if q.Inventory == nil {
		q.Inventory = stored
	}
	bundles := &indexCache{stream: s, fetch: fetch}
	options := report.Options{Period: period, Thresholds: s.Header.Thresholds, MinCopilot: q.MinCopilot, Inventory: q.Inventory, SharedSerials: s.shared, Visit: q.visit}
	r, err := report.Build(ctx, report.NewCatalog(s.releases, bundles.get), s, options, q.Format)
	if err != nil {
		return nil, err
	}
	if bundles.err != nil {
		return nil, errors.Join(bundles.err, r.Close())
	}
	r.Source = report.Source{Root: string(s.Roots[0].Digest()), AsOf: s.Header.AsOf}
	return r, nil
}

func (h *Header) period(q When) (report.Period, error) {
	if q == (When{}) {
		return h.Period, nil
	}
	period, err := report.ParsePeriod(q.At, q.From, q.To, h.AsOf)
	if err == nil && q.At+q.To == "" {
		period.To = h.Period.To
	}
	if err == nil && (period.From.Before(h.Since) || period.To.After(h.Period.To) || period.From.After(period.To)) {
		covered := report.Period{From: h.Since, To: h.Period.To}.String()
		if h.Since.IsZero() {
			covered = "until " + strings.TrimPrefix(report.Period{From: h.Period.To, To: h.Period.To}.String(), "at ")
		}
		err = problem.New(report.CodeOptions, "choose a time within that, or export the evidence for another period",
			"the evidence covers only the time %s", covered)
	}
	return period, err
}

// indexCache fetches bundles as devices name them. It keeps the first error, so that a failed fetch is not taken for drift.
type indexCache struct {
	stream *Stream
	fetch  FetchIndex

	mu  sync.Mutex
	err error
}

func (c *indexCache) get(digest bundle.Digest) *bundle.Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stream.indexes[digest] == nil && c.stream.named[digest] && c.err == nil {
		c.stream.indexes[digest], c.err = c.fetch(digest)
	}
	return c.stream.indexes[digest]
}
