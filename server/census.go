package server

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/server/api"
	"example.com/policyd/server/dashboard"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

// census compares the company's device list with the roster. That is too slow to do for each page.
type census struct {
	atomic.Pointer[dashboard.Census]
}

func (c *census) latest() dashboard.Census { return *cmp.Or(c.Load(), &dashboard.Census{}) }

// takeCensus matches the list that now applies, if it is new or recount is set.
func (s *Server) takeCensus(ctx context.Context, recount bool) (dashboard.Census, error) {
	lists, err := s.store.Inventories(ctx)
	lists = slices.DeleteFunc(lists, func(info inventory.Info) bool { return info.Date.After(time.Now()) })
	if err != nil {
		return dashboard.Census{}, err
	}
	c := &s.counted
	if len(lists) == 0 {
		c.Store(nil)
		return dashboard.Census{}, nil
	}
	newest := lists[len(lists)-1]
	if last := c.latest(); last.List == newest && !recount {
		return last, nil
	}
	stored, err := s.store.Inventory(ctx, newest.Date)
	if err != nil {
		return dashboard.Census{}, err
	}
	list, err := inventory.Decode(stored)
	if err != nil {
		return dashboard.Census{}, err
	}
	c.Store(&dashboard.Census{List: newest, Unenrolled: unenrolled(list, s.View())})
	return c.latest(), nil
}

func unenrolled(list *inventory.List, view fleet.View) (machines []inventory.Machine) {
	matcher, joined := inventory.NewMatcher(list), make([]bool, len(list.Machines))
	for _, m := range view.Members {
		if i, ok := matcher.Match(m.Serial, m.Facts().Name, m.Name); ok && fleet.Standing(m, view.Latest) == api.Active {
			joined[i] = true
		}
	}
	for i, machine := range list.Machines {
		if !joined[i] {
			machines = append(machines, machine)
		}
	}
	return machines
}

// sample adds the present to the dashboard's trend.
func (s *Server) sample(ctx context.Context) error {
	counted, err := s.takeCensus(ctx, true)
	if err != nil {
		return err
	}
	states := s.View().Status().States
	states[attest.Unenrolled] = len(counted.Unenrolled)
	return s.store.AddSample(ctx, store.Sample{Taken: time.Now(), States: states})
}
