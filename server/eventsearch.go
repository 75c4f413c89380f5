package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/redact"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

const (
	maxEventQuery = 8 << 10
	// maxEventSearches leaves most of the store's readers to devices.
	maxEventSearches = 4
	// maxSearchedDevices bounds those that one name or serial number stands for.
	maxSearchedDevices = 100
	// searchMemory is how long the later pages of a search go under its first entry in the audit trail.
	searchMemory = 10 * time.Minute
)

// eventSearchService searches, sums up and erases events. Each use is in the audit trail before it is answered.
type eventSearchService struct {
	store    *store.Store
	replica  *replica
	coverage *eventCoverage
	running  *semaphore.Weighted

	mu       sync.Mutex
	recorded map[string]time.Time // by actor and search
}

// calledBy gives a method the request's context, and the name of its caller.
func calledBy[In, Out any](serve func(context.Context, string, In) (Out, error)) handler {
	return taking(maxEventQuery, func(r *http.Request, in In) (Out, error) { return serve(r.Context(), caller(r).Name, in) })
}

func (s *eventSearchService) search(ctx context.Context, actor string, query api.EventQuery) (page store.EncodedPage, err error) {
	if err := checkEventQuery(query); err != nil {
		return page, err
	}
	if err := s.record(ctx, actor, query.EventFilter, query.Cursor > 0 || query.Forward); err != nil {
		return page, err
	}
	if err := s.running.Acquire(ctx, 1); err != nil {
		return page, err
	}
	defer s.running.Release(1)
	query.Limit, query.Since = cmp.Or(query.Limit, api.DefaultEventLimit), s.coverage.kept(query.Since, time.Now())
	devices, err := s.alsoCalled(query.Device)
	if err != nil {
		return page, err
	}
	if page, err = s.store.SearchEvents(ctx, query, devices...); err == nil && query.Cursor == 0 {
		page.Coverage, err = s.coverage.of(ctx, query.EventFilter)
	}
	return page, err
}

// alsoCalled returns the devices that a search names, and that have events which do not carry that name.
func (s *eventSearchService) alsoCalled(name string) (ids []bundle.DeviceID, err error) {
	if name == "" {
		return nil, nil
	}
	for _, m := range s.replica.fleet.Members() {
		if m.IsCalled(name) && (m.Renamed() || !strings.EqualFold(name, m.Name)) {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) > maxSearchedDevices {
		return nil, badRequest("%d devices are called %q: give the id of one, which policyctl devices shows", len(ids), name)
	}
	return ids, nil
}

func checkEventQuery(query api.EventQuery) error {
	verdicts := []event.Action{event.Deny, event.Ask, event.Log, api.NoVerdict}
	outcomes := []event.Outcome{event.Denied, event.Ran, event.Failed, event.Unknown}
	switch {
	case query.Limit < 0 || query.Limit > api.MaxEventLimit || query.Cursor < 0:
		return badRequest("the limit must be from 0 to %d, and the cursor must come from an earlier page", api.MaxEventLimit)
	case !query.Until.IsZero() && !query.Until.After(query.Since):
		return badRequest("the period ends before it begins")
	case query.Kind != "" && !slices.Contains(event.Kinds(), query.Kind):
		return badRequest("there is no kind %q: choose one of %v", query.Kind, event.Kinds())
	case query.Verdict != "" && !slices.Contains(verdicts, query.Verdict):
		return badRequest("there is no verdict %q: choose one of %v", query.Verdict, verdicts)
	case query.Outcome != "" && !slices.Contains(outcomes, query.Outcome):
		return badRequest("there is no outcome %q: choose one of %v", query.Outcome, outcomes)
	}
	return nil
}

// record puts a search in the audit trail, unless it continues one that was put there lately.
// One may search for a secret that has leaked, so its text is redacted, and a lone word of a password's length is left out.
func (s *eventSearchService) record(ctx context.Context, actor string, filter api.EventFilter, continues bool) error {
	key := actor + plainjson.Line(filter)
	s.mu.Lock()
	for other, at := range s.recorded {
		if time.Since(at) > searchMemory {
			delete(s.recorded, other)
		}
	}
	_, known := s.recorded[key]
	s.mu.Unlock()
	if known && continues {
		return nil
	}
	filter.Text = redact.Typed(filter.Text)
	if err := s.store.Record(ctx, actor, "search events", plainjson.Line(filter)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded[key] = time.Now()
	return nil
}

func (s *eventSearchService) summarize(ctx context.Context, actor string, query api.SummaryQuery) (summary api.EventSummary, err error) {
	if query.Topic != api.TopicRules && query.Topic != api.TopicMCP {
		return summary, badRequest("there is no topic %q: choose %s or %s", query.Topic, api.TopicRules, api.TopicMCP)
	}
	query.Since = query.Since.Truncate(time.Hour)
	if err := s.store.Record(ctx, actor, "summarize events", plainjson.Line(query)); err != nil {
		return summary, err
	}
	if err := s.running.Acquire(ctx, 1); err != nil {
		return summary, err
	}
	defer s.running.Release(1)
	if kept := s.coverage.kept(query.Since, time.Now()); kept.After(query.Since) {
		query.Since = kept.Truncate(time.Hour).Add(time.Hour) // the first hour that is kept whole
	}
	if summary.Usage, err = s.store.Usage(ctx, query); err != nil {
		return summary, err
	}
	for _, usage := range summary.Usage {
		for i, use := range usage.Latest {
			if member, err := s.replica.fleet.Get(ctx, bundle.DeviceID(use.Device)); err == nil {
				usage.Latest[i].DeviceName = member.Facts().Name
			}
		}
	}
	summary.Coverage, err = s.coverage.of(ctx, api.EventFilter{Since: query.Since})
	return summary, err
}

func (s *eventSearchService) erase(ctx context.Context, actor string, erasure api.Erasure) (api.Erased, error) {
	if named := erasure.User + erasure.ID; strings.TrimSpace(named) == "" || strings.ContainsRune(named, 0) {
		return api.Erased{}, badRequest("name a user, or an event's id")
	}
	erased, err := s.store.EraseEvents(ctx, actor, erasure)
	return api.Erased{Events: erased}, err
}
