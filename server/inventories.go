package server

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// inventoryService keeps the company's device lists, and compares the one that applies with the roster.
type inventoryService struct {
	store   *store.Store
	replica *replica
	loading sync.Mutex
	list    atomic.Pointer[fleet.List] // nil if none applies
}

func (s *inventoryService) putInventory(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, inventory.MaxStoredSize)
	if err != nil {
		return err
	}
	list, err := inventory.Decode(body)
	if err != nil {
		return err
	}
	if list.Date, err = appliesFrom(list.Date, time.Now(), caller(r).Role.Allows(api.Admin)); err != nil {
		return err
	}
	list.Stored = time.Now().UTC()
	if err := s.store.PutInventory(r.Context(), caller(r).Name, list); err != nil {
		return err
	}
	_, _ = s.currentView(r.Context()) // so that the next page need not; it will if this fails
	return writeJSON(w, http.StatusOK, list.Info)
}

// appliesFrom returns when a list with a date starts to apply. That is a past time only if an admin has named a day.
func appliesFrom(date, now time.Time, admin bool) (time.Time, error) {
	const day = 24 * time.Hour
	start, today := date.UTC().Truncate(day), now.UTC().Truncate(day)
	switch {
	case start.Sub(now) > day || start.Unix() <= 0:
		return start, badRequest("a device list cannot be dated %s: give the day that it was exported", start.Format(time.DateOnly))
	case start.Before(today) && !admin:
		return start, problem.New(wire.CodeForbidden, "leave out --date, or ask an admin",
			"a device list dated before today changes past coverage, so it needs the admin role")
	case start.Equal(today) && (!admin || !date.Equal(start)):
		return now.UTC().Truncate(time.Millisecond), nil
	}
	return start, nil
}

func (s *inventoryService) deleteInventory(w http.ResponseWriter, r *http.Request) error {
	date, _ := time.Parse(time.DateOnly, r.PathValue("date")) // no list has the zero date
	if err := s.store.DeleteInventory(r.Context(), caller(r).Name, date); errors.Is(err, store.ErrNotFound) {
		return problem.New(wire.CodeNotFound, "policyctl inventory list shows the dates", "no device list is dated %s", r.PathValue("date"))
	} else if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
