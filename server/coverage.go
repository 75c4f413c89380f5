package server

import (
	"context"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

// view returns the fleet with the device list that [inventoryService.refresh] last found.
func (s *inventoryService) view() fleet.View { return s.replica.View().WithList(s.list.Load()) }

// currentView returns the fleet with the device list that applies now.
func (s *inventoryService) currentView(ctx context.Context) (fleet.View, error) {
	if err := s.refresh(ctx); err != nil {
		return fleet.View{}, err
	}
	return s.view(), nil
}

// refresh loads the device list that applies now, unless it is loaded.
func (s *inventoryService) refresh(ctx context.Context) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	lists, err := s.store.Inventories(ctx)
	if err != nil {
		return err
	}
	if lists = slices.DeleteFunc(lists, func(info inventory.Info) bool { return info.Date.After(time.Now()) }); len(lists) == 0 {
		s.list.Store(nil)
		return nil
	}
	newest := lists[len(lists)-1]
	if loaded := s.list.Load(); loaded != nil && loaded.Date.Equal(newest.Date) && loaded.Stored.Equal(newest.Stored) {
		return nil
	}
	stored, err := s.store.Inventory(ctx, newest.Date)
	if err != nil {
		return err
	}
	list, err := inventory.Decode(stored)
	if err == nil {
		s.list.Store(fleet.NewList(list))
	}
	return err
}

// sample adds the present to the dashboard's trend.
func (s *inventoryService) sample(ctx context.Context) error {
	view, err := s.currentView(ctx)
	if err != nil {
		return err
	}
	states := view.Status().States
	states[attest.Unenrolled] = len(view.Unenrolled)
	return s.store.AddSample(ctx, store.Sample{Taken: time.Now(), States: states})
}
