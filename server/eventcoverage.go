package server

import (
	"context"
	"strings"
	"sync"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/load"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// quietLimit is how long a device that uploads may say nothing, before it counts as behind.
const quietLimit = wire.EventsInterval + 5*time.Minute

// eventCoverage works out how much of the fleet and of a period the stored events speak for.
type eventCoverage struct {
	store     *store.Store
	replica   *replica
	budgets   *load.Devices
	retention time.Duration

	mu       sync.Mutex
	sources  []store.EventSource                   // a copy of the store's, by each member's position
	unplaced map[bundle.DeviceID]store.EventSource // read from the store, and not yet in sources
	revision int64
}

// kept returns where a period starts once retention has cut it. Older events may await deletion, but not all of them do.
func (s *eventCoverage) kept(since, now time.Time) time.Time {
	if oldest := now.Add(-s.retention).UTC(); !since.After(oldest) {
		return oldest
	}
	return since
}

func (s *eventCoverage) of(ctx context.Context, filter api.EventFilter) (api.Coverage, error) {
	return s.count(ctx, filter, func(*fleet.Member, *api.Coverage) {})
}

// devices returns those that add to one figure of the coverage.
func (s *eventCoverage) devices(ctx context.Context, filter api.EventFilter, figure func(*api.Coverage) int) (found fleet.Set, err error) {
	size := 0
	_, err = s.count(ctx, filter, func(m *fleet.Member, soFar *api.Coverage) {
		if figure(soFar) > size {
			size++
			found.Add(m)
		}
	})
	return found, err
}

// count calls added after it has added each device.
func (s *eventCoverage) count(ctx context.Context, filter api.EventFilter, added func(*fleet.Member, *api.Coverage)) (c api.Coverage, err error) {
	view := s.replica.View()
	c.Since, c.Until = s.kept(filter.Since, view.Now), view.Now.UTC()
	completeBy := view.Now.Add(-quietLimit)
	if !filter.Until.IsZero() && filter.Until.Before(c.Until) {
		c.Until = filter.Until
	}
	if c.Until.Before(completeBy) {
		completeBy = c.Until
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.update(ctx); err != nil {
		return c, err
	}
	capped := s.budgets.OverBudget()
	for _, m := range view.Members {
		if view.Standing(m) != api.Active || !selects(&filter, &view, m) {
			continue
		}
		c.Devices++
		source := &s.sources[m.Position()]
		switch source.Upload {
		case event.UploadAll:
			c.All++
		case event.UploadMatches:
			c.Matches++
		default:
			added(m, &c)
			continue
		}
		countIf(&c.Ungoverned, m.HasUngoverned(filter.Client))
		if source.Since.After(c.Since) {
			c.Late++
			if source.Since.After(c.LateUntil) {
				c.LateUntil = source.Since
			}
		}
		countIf(&c.Behind, source.Complete.Before(completeBy))
		countIf(&c.Capped, capped[m.ID])
		countIf(&c.Lossy, source.Lost.After(c.Since))
		countIf(&c.Interrupted, source.Interrupted.After(c.Since))
		added(m, &c)
	}
	return c, nil
}

// update reads the sources that have changed.
func (s *eventCoverage) update(ctx context.Context) (err error) {
	if s.revision, err = s.store.UpdateEventSources(ctx, s.unplaced, s.revision); err != nil {
		return err
	}
	waiting := map[bundle.DeviceID]store.EventSource{}
	s.sources = append(s.sources, make([]store.EventSource, s.replica.fleet.Len()-len(s.sources))...)
	for id, source := range s.unplaced {
		if m := s.replica.fleet.Held(id); m != nil && m.Position() < len(s.sources) {
			s.sources[m.Position()] = source
		} else { // it has just joined
			waiting[id] = source
		}
	}
	s.unplaced = waiting
	return nil
}

func countIf(count *int, holds bool) {
	if holds {
		*count++
	}
}

func selects(filter *api.EventFilter, view *fleet.View, m *fleet.Member) bool {
	return (filter.Group == "" || strings.EqualFold(filter.Group, view.Group(m))) &&
		(filter.Device == "" || m.IsCalled(filter.Device))
}
