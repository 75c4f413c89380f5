package report

import (
	"bytes"
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
)

// machine gathers the devices of one row of the device list, or else of one serial number.
// Each that is enrolled at the period's end counts as a machine. Those that left earlier count with them, or else as one.
type machine struct {
	inPeriod    bool // it had a device at some time in the period
	atEnd, good int32
	outcomes    machineOutcomes

	// Of the devices that left within the period.
	leftLapsed, leftUnknown int32
	leftHeld                bool

	former      *Device // the last to leave before the period
	joinedLater bool
}

type machineOutcomes struct{ throughout, partial, unknown, lapsed int32 }

func (m *machine) add(d *Device) {
	m.inPeriod = true
	if !d.Retired.IsZero() {
		m.addFormer(d)
		return
	}
	if m.atEnd++; d.State.Good() {
		m.good++
	}
	switch d.Outcome {
	case Throughout:
		m.outcomes.throughout++
	case Partial:
		m.outcomes.partial++
	case Unknown:
		m.outcomes.unknown++
	case Lapsed:
		m.outcomes.lapsed++
	}
}

func (m *machine) addFormer(d *Device) {
	switch {
	case d.Outcome == Lapsed:
		m.leftLapsed++
	case d.incomplete || slices.ContainsFunc(d.Timeline, func(s Stretch) bool { return s.State == attest.Silent }):
		m.leftUnknown++
	case d.Outcome.Held() && !d.Replaced: // a replaced device vouches for nothing without its successor
		m.leftHeld = true
	}
}

// conclude gives the machines' outcomes. Each lapse or silence of a device that left is charged to one that stayed.
func (m *machine) conclude() machineOutcomes {
	o := m.outcomes
	switch {
	case m.atEnd > 0 || !m.inPeriod:
	case m.leftHeld:
		o.partial = 1
	default:
		o.unknown = 1
	}
	charge := func(count int32, to *int32, from ...*int32) {
		for _, better := range from {
			moved := min(count, *better)
			*better, *to, count = *better-moved, *to+moved, count-moved
		}
	}
	charge(m.leftLapsed, &o.lapsed, &o.partial, &o.throughout, &o.unknown)
	charge(m.leftUnknown, &o.unknown, &o.partial, &o.throughout)
	return o
}

// count adds a device to the figures and to its machine. sameSerial is nil if no other device has its serial number.
func (r *Report) count(d *Device, joinedAs string, inPeriod bool, sameSerial *machine) {
	m := sameSerial
	if r.matcher != nil {
		i, listed := r.matcher.Match(d.Serial, d.Name, joinedAs)
		if d.Unlisted = !listed; listed {
			m, d.Owner = &r.listed[i], r.list.Machines[i].Owner
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if m == nil {
		m = new(machine)
		defer r.Fleet.addMachine(m)
	}
	switch {
	case inPeriod:
		r.add(d)
		m.add(d)
		if r.visit != nil {
			r.visit(d)
		}
	case d.Retired.IsZero():
		m.joinedLater = true
	case m.former == nil || d.Retired.After(m.former.Retired):
		m.former = d
	}
}

// addListed counts the company's machines, and adds a row for each that had no device in the period.
func (r *Report) addListed(list *inventory.List) error {
	var scratch bytes.Buffer
	f := &r.Fleet
	f.Listed = &Share{Of: int64(len(list.Machines))}
	for i, listed := range list.Machines {
		m := &r.listed[i]
		if f.addMachine(m); m.atEnd == 0 {
			f.States[attest.Unenrolled]++
			f.Coverage.Of++
		}
		if m.inPeriod {
			if o := m.conclude(); r.Instant() && m.good == m.atEnd || !r.Instant() && o.unknown+o.lapsed == 0 {
				f.Listed.Count++
			}
			continue
		}
		d := &Device{Name: listed.Name, Serial: listed.Serial, Owner: listed.Owner, Verdict: attest.Judge(attest.Case{}, attest.Thresholds{}), Outcome: NeverJoined}
		if m.former != nil {
			d.Cause, d.Outcome = "in the device list, but its device was "+m.former.departure(), Left
		} else if m.joinedLater {
			d.Cause = "in the device list, but joined only later"
		}
		if r.Instant() {
			d.Outcome = ""
		} else {
			f.addOutcome(d.Outcome, 1)
		}
		if err := r.render(&scratch, d); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) addMachine(m *machine) {
	f.Coverage.Count, f.Coverage.Of = f.Coverage.Count+int64(m.good), f.Coverage.Of+int64(m.atEnd)
	if f.Held == nil {
		return
	}
	o := m.conclude()
	f.addOutcome(Throughout, o.throughout)
	f.addOutcome(Partial, o.partial)
	f.addOutcome(Unknown, o.unknown)
	f.addOutcome(Lapsed, o.lapsed)
}

func (f *Fleet) addOutcome(outcome Outcome, machines int32) {
	f.Outcomes[outcome] += int(machines)
	if f.Held.Of += int64(machines); outcome.Held() {
		f.Held.Count += int64(machines)
	}
}
