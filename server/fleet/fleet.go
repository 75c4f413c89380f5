// Package fleet holds the roster in memory, so that no request scans the database.
package fleet

import (
	"context"
	"crypto/ecdsa"
	"fmt"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

// Member is one device. It never changes: news replaces it.
type Member struct {
	bundle.Device
	Key      *ecdsa.PublicKey
	Name     string // as it joined
	Serial   string
	Joined   time.Time
	Standing api.Standing
	Heard    time.Time
	Summary  *store.Summary
}

// Fleet is a copy of the store's roster.
type Fleet struct {
	store *store.Store

	mu      sync.RWMutex
	members []*Member
	index   map[bundle.DeviceID]int
}

// New returns an empty copy. [Fleet.Load] fills it.
func New(from *store.Store) *Fleet { return &Fleet{store: from, index: map[bundle.DeviceID]int{}} }

// Load reads the devices that have changed since a time.
func (f *Fleet) Load(ctx context.Context, since time.Time) error {
	return f.store.ChangedDevices(ctx, since, func(row store.Device) error {
		_, err := f.put(row)
		return err
	})
}

// Get returns a device, or store.ErrNotFound.
func (f *Fleet) Get(ctx context.Context, id bundle.DeviceID) (member *Member, err error) {
	f.mu.RLock()
	if i, ok := f.index[id]; ok {
		member = f.members[i]
	}
	f.mu.RUnlock()
	if member != nil {
		return member, nil
	}
	return f.Reload(ctx, id)
}

// Reload is [Fleet.Get] for a device that has, or may have, just changed in the store.
func (f *Fleet) Reload(ctx context.Context, id bundle.DeviceID) (*Member, error) {
	row, err := f.store.Device(ctx, id)
	if err != nil {
		return nil, err
	}
	return f.put(row)
}

func (f *Fleet) put(row store.Device) (*Member, error) {
	receipt, err := row.Receipt.Receipt()
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", row.ID, err)
	}
	key, err := receipt.Key.Parse()
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", row.ID, err)
	}
	member := &Member{
		Device: receipt.Device(), Key: key, Name: receipt.Name, Serial: receipt.Serial, Joined: receipt.Joined,
		Standing: row.Standing, Heard: row.Heard, Summary: row.Summary,
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i, known := f.index[member.ID]
	if !known {
		f.index[member.ID] = len(f.members)
		f.members = append(f.members, member)
		return member, nil
	}
	if held := f.members[i]; held.Heard.After(member.Heard) { // the row was read before a delivery
		member.Heard, member.Summary = held.Heard, held.Summary
	}
	f.members[i] = member
	return member, nil
}

// Delivered notes a delivery that has been stored.
func (f *Fleet) Delivered(d store.Delivery) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i, ok := f.index[d.Device]; ok && d.Summary != nil && !f.members[i].Heard.After(d.Received) {
		member := *f.members[i]
		member.Heard, member.Summary = d.Received, d.Summary
		f.members[i] = &member
	}
}

// Members returns every device, in no particular order.
func (f *Fleet) Members() []*Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return append([]*Member(nil), f.members...)
}

// Facts returns what the device last said of itself.
func (m *Member) Facts() attest.Facts {
	if m.Summary == nil {
		return attest.Facts{Name: m.Name, Serial: m.Serial}
	}
	return m.Summary.Facts
}
