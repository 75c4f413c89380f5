package fleet

import (
	"sync"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/server/api"
)

// unlisted is the row of a device that is not in the list.
const unlisted = -1

// List is the company's device list. It remembers each member's row, since matching a whole fleet is too slow for a request.
type List struct {
	inventory.Info
	machines []inventory.Machine
	texts    []string // to search, for each machine
	matcher  *inventory.Matcher

	mu      sync.Mutex
	matched []matched // in the order of [Fleet.Members]
}

type matched struct {
	member *Member
	row    int32
}

// NewList indexes a device list.
func NewList(list *inventory.List) *List {
	l := &List{Info: list.Info, machines: list.Machines, matcher: inventory.NewMatcher(list), texts: make([]string, len(list.Machines))}
	for i, m := range list.Machines {
		l.texts[i] = searchText(m.Name, m.Serial, m.Owner)
	}
	return l
}

func (l *List) match(m *Member) int32 {
	if row, listed := l.matcher.Match(m.Serial, m.Facts().Name, m.Name); listed {
		return int32(row)
	}
	return unlisted
}

// rows returns each member's row.
func (l *List) rows(members []*Member) []int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.matched = append(l.matched, make([]matched, max(len(members)-len(l.matched), 0))...)
	rows := make([]int32, len(members))
	for i, m := range members {
		known := &l.matched[i]
		if old := known.member; old != m && (old == nil || old.ID != m.ID || old.Facts().Name != m.Facts().Name) {
			known.row = l.match(m)
		}
		known.member, rows[i] = m, known.row
	}
	return rows
}

// WithList returns the view with the listed machines that have no active device. The view must have every member. The list may be nil.
func (v View) WithList(list *List) View {
	if list == nil {
		return v
	}
	v.List, v.list, v.rows, v.Unenrolled = list.Info, list, list.rows(v.Members), nil
	enrolled := make([]bool, len(list.machines))
	for i, row := range v.rows {
		if row != unlisted && v.Standing(v.Members[i]) == api.Active {
			enrolled[row] = true
		}
	}
	for row, machine := range list.machines {
		if !enrolled[row] {
			v.Unenrolled = append(v.Unenrolled, machine)
		}
	}
	return v
}

// Only returns the view with some of its members, and no device list.
func (v View) Only(keep func(*Member) bool) View {
	all := v.Members
	v.Members, v.List, v.list, v.rows, v.Unenrolled = nil, inventory.Info{}, nil, nil, nil
	for _, m := range all {
		if keep(m) {
			v.Members = append(v.Members, m)
		}
	}
	return v
}

// listedText returns what a search can find in the list's row for a member.
func (v *View) listedText(m *Member) string {
	if v.list == nil || v.rows[m.position] == unlisted {
		return ""
	}
	return v.list.texts[v.rows[m.position]]
}

func (v *View) owner(m *Member) string {
	if v.list == nil || m.position >= len(v.rows) || v.rows[m.position] == unlisted {
		return ""
	}
	return v.list.machines[v.rows[m.position]].Owner
}
