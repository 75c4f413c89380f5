// Package fleet holds the roster in memory, so that no request scans the database.
package fleet

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

// Member is one device. It is never modified: a change replaces it.
type Member struct {
	bundle.Device
	Key      *ecdsa.PublicKey
	Name     string // as it joined
	Serial   string
	Platform store.Platform // zero if its receipt names none
	Joined   time.Time
	Standing api.Standing
	Heard    time.Time
	Summary  *store.Summary
	Revision int64 // of its row

	position int // in [Fleet.Members]
	kept     derived
}

// Fleet is a copy of the store's roster.
type Fleet struct {
	store *store.Store
	left  func()
	read  int64 // the last entry of the journal that it has applied; -1 at first

	mu      sync.RWMutex
	members []*Member
	index   map[bundle.DeviceID]int
	serials serials
}

// New returns an empty copy, which [Fleet.Follow] fills. It calls left when it learns that a device was revoked or retired.
func New(from *store.Store, left func()) *Fleet {
	return &Fleet{store: from, left: left, read: -1, index: map[bundle.DeviceID]int{}}
}

// Follow reads every change that was committed before the call. Calls must not overlap.
func (f *Fleet) Follow(ctx context.Context) error {
	if f.read < 0 {
		return f.load(ctx)
	}
	changed, last, err := f.store.Journal(ctx, f.read)
	if errors.Is(err, store.ErrNotFound) {
		return f.load(ctx)
	} else if err != nil {
		return err
	}
	var behind []bundle.DeviceID
	for id, revision := range changed {
		if held := f.Held(id); held == nil || held.Revision < revision {
			behind = append(behind, id)
		}
	}
	if err = f.store.Devices(ctx, behind, f.put); err == nil {
		f.read = last
	}
	return err
}

func (f *Fleet) load(ctx context.Context) error {
	end, err := f.store.JournalEnd(ctx) // first, so that what changes meanwhile is read again
	if err != nil {
		return err
	}
	if err = f.store.AllDevices(ctx, f.put); err == nil {
		f.read = end
	}
	return err
}

// Held returns a device if this copy has it, or nil.
func (f *Fleet) Held(id bundle.DeviceID) *Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if i, ok := f.index[id]; ok {
		return f.members[i]
	}
	return nil
}

// Get returns a device, or store.ErrNotFound.
func (f *Fleet) Get(ctx context.Context, id bundle.DeviceID) (*Member, error) {
	if member := f.Held(id); member != nil {
		return member, nil
	}
	return f.Reload(ctx, id)
}

// Reload is [Fleet.Get] for a device that has, or may have, just changed in the store.
func (f *Fleet) Reload(ctx context.Context, id bundle.DeviceID) (*Member, error) {
	row, err := f.store.Device(ctx, id)
	if err == nil {
		err = f.put(row)
	}
	if err != nil {
		return nil, err
	}
	return f.Held(id), nil
}

func (f *Fleet) put(row store.Device) (err error) {
	held := f.Held(row.ID)
	if held == nil {
		if held, err = enrolled(row.Receipt); err != nil {
			return fmt.Errorf("device %s: %w", row.ID, err)
		}
	}
	member := *held
	member.Standing, member.Heard, member.Summary, member.Revision = row.Standing, row.Heard, row.Summary, row.Revision
	if f.Keep(&member); held.Standing == api.Active && member.Standing != api.Active {
		f.left()
	}
	return nil
}

// enrolled returns the part of a member that its receipt fixes.
func enrolled(envelope attest.Envelope) (*Member, error) {
	receipt, err := envelope.Receipt()
	if err != nil {
		return nil, err
	}
	key, err := receipt.Key.Parse()
	return &Member{
		Device: receipt.Device(), Key: key, Name: receipt.Name, Serial: receipt.Serial, Joined: receipt.Joined,
		Platform: store.Platform{OS: receipt.OS, Arch: receipt.Arch},
	}, err
}

// Keep takes a member as the store has it, unless it knows a later revision.
func (f *Fleet) Keep(member *Member) {
	member.kept = member.derive()
	shared := member.kept.traits.Value()
	member.Group, member.Platform = shared.group, shared.platform // one copy of each for the fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if i, known := f.index[member.ID]; !known {
		f.index[member.ID], member.position = len(f.members), len(f.members)
		f.serials.add(member.Serial, len(f.members))
		f.members = append(f.members, member)
	} else if f.members[i].Revision < member.Revision {
		f.members[i], member.position = member, i
	}
}

// Len returns how many devices there are.
func (f *Fleet) Len() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.members)
}

// Members returns every device, in the order that this copy learned of them.
func (f *Fleet) Members() []*Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Clone(f.members)
}

// Position returns the member's index in [Fleet.Members], which never changes.
func (m *Member) Position() int { return m.position }

// Facts returns what the device last said of itself.
func (m *Member) Facts() attest.Facts {
	if m.Summary == nil {
		return attest.Facts{Name: m.Name, Serial: m.Serial}
	}
	return m.Summary.Facts
}

// EnrolledAs returns the platform that the device joined with, which it cannot change afterwards.
func (m *Member) EnrolledAs() store.Platform {
	if m.Summary == nil {
		return m.Platform
	}
	return cmp.Or(m.Platform, firstPlatform(m.Summary))
}
