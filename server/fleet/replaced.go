package fleet

import (
	"maps"
	"slices"
	"time"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
)

// serials finds the members that joined with the same serial number. It holds their indexes.
type serials struct {
	first  map[string]int
	shared map[string][]int
}

func (s *serials) add(serial string, member int) {
	key := inventory.SerialKey(serial)
	if key == "" {
		return
	}
	if s.first == nil {
		s.first, s.shared = map[string]int{}, map[string][]int{}
	}
	switch first, taken := s.first[key]; {
	case !taken:
		s.first[key] = member
	case s.shared[key] == nil:
		s.shared[key] = []int{first, member}
	default:
		s.shared[key] = append(s.shared[key], member)
	}
}

// Set is some members of one [Fleet].
type Set []bool

// Has reports whether a member is in the set.
func (s Set) Has(m *Member) bool { return m.position < len(s) && s[m.position] }

// Add puts a member in the set.
func (s *Set) Add(m *Member) {
	*s = append(*s, make(Set, max(m.position+1-len(*s), 0))...)
	(*s)[m.position] = true
}

// Replaced returns the devices whose machine has joined again, as after a reinstall. One that is heard again counts again.
func (f *Fleet) Replaced(latest *bundle.Manifest, now time.Time) Set {
	f.mu.RLock()
	defer f.mu.RUnlock()
	replaced := make(Set, len(f.members))
	var enrolments []inventory.Enrolment
	for _, indexes := range f.serials.shared {
		enrolments = enrolments[:0]
		for _, i := range indexes {
			if m := f.members[i]; Standing(m, latest) == api.Active {
				enrolments = append(enrolments, m.enrolment())
			}
		}
		for id := range inventory.Replaced(enrolments, now) {
			replaced[f.index[id]] = true
		}
	}
	return replaced
}

// SharedSerials returns the serial numbers that several devices joined with, as [inventory.SerialKey] spells them.
func (f *Fleet) SharedSerials() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.serials.shared))
}

func (m *Member) enrolment() inventory.Enrolment {
	e := inventory.Enrolment{ID: m.ID, Name: m.Name, Serial: m.Serial, OS: m.Platform.OS, Joined: m.Joined, Heard: m.Heard}
	if m.Summary != nil {
		e.Facts, e.Seen = m.Summary.Facts, &m.Summary.Seen
	}
	return e
}
