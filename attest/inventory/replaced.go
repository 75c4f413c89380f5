package inventory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Enrolment is what decides whether a device has been replaced. All of it comes from its receipt and attestations.
type Enrolment struct {
	ID           bundle.DeviceID
	Name, Serial string // as it joined
	OS           bundle.OS
	Joined       time.Time
	Heard        time.Time
	Facts        attest.Facts        // of its last report
	Seen         *attest.Observation // in its last report; nil if it has sent none
}

// Replaced takes the devices that joined with one serial number and are neither retired nor revoked, and sorts them.
// It returns those whose machine has joined again, as after a reinstall, and when that was.
//
// A device is replaced by a later one with its system and name, if it has not been heard since that one joined.
// Machines can share a serial number, so under another name it must also have gone quiet, and no two may ever have run at once.
func Replaced(devices []Enrolment, now time.Time) map[bundle.DeviceID]time.Time {
	slices.SortFunc(devices, func(a, b Enrolment) int { return cmp.Or(a.Joined.Compare(b.Joined), cmp.Compare(a.ID, b.ID)) })
	oneMachine := true
	for i := 1; i < len(devices); i++ {
		oneMachine = oneMachine && devices[i-1].endedBefore(&devices[i])
	}
	type host struct {
		system bundle.OS
		name   string
	}
	replaced := map[bundle.DeviceID]time.Time{}
	newest, next := map[host]*Enrolment{}, map[bundle.OS]*Enrolment{} // of the later devices
	for i := len(devices) - 1; i >= 0; i-- {
		d := &devices[i]
		system := cmp.Or(d.OS, d.Facts.OS)
		successor := newest[host{system, strings.ToLower(cmp.Or(d.Facts.Name, d.Name))}]
		if oneMachine && (successor != nil || now.Sub(d.Heard) > attest.MaxGap) {
			successor = next[system]
		}
		if successor != nil && d.endedBefore(successor) && !d.needsAnAdmin() {
			replaced[d.ID] = successor.Joined
		}
		if own := (host{system, strings.ToLower(d.Name)}); newest[own] == nil {
			newest[own] = d
		}
		next[system] = d
	}
	return replaced
}

// endedBefore allows for the whole seconds of a receipt. Of two devices that joined in one second, neither is known to be the later.
func (e *Enrolment) endedBefore(next *Enrolment) bool {
	return e.Joined.Before(next.Joined) && !e.Heard.Truncate(time.Second).After(next.Joined)
}

// needsAnAdmin reports whether the device last told of a breach, or spoke from another machine with a copy of its key.
// Any holder of a join token can claim a serial number, so such a device is counted until an admin retires it.
func (e *Enrolment) needsAnAdmin() bool {
	if e.Seen == nil {
		return false
	}
	elsewhere := e.Facts.Serial != e.Serial && !slices.Contains([]string{"", SerialKey(e.Serial)}, SerialKey(e.Facts.Serial))
	return e.Seen.Failure != nil || e.Seen.Drifted() || e.Seen.Conflict != "" || elsewhere
}
