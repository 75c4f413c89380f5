package report

import (
	"bytes"
	"maps"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// sharedSerials holds back the devices that share a serial number, since a device that comes later in the input may have replaced one.
type sharedSerials struct {
	histories  spool                            // by serial number
	enrolments map[string][]inventory.Enrolment // of those that are enrolled at the period's end
}

// holdBack keeps a device for [Report.addHeldBack].
func (r *Report) holdBack(serial string, h *History, s *assessment) error {
	encoded, err := jsonv2.Marshal(h)
	if err != nil {
		return err
	}
	if s.enrolledInPeriod(s.row) && s.row.Retired.IsZero() {
		r.mu.Lock()
		r.shared.enrolments[serial] = append(r.shared.enrolments[serial], s.enrolment())
		r.mu.Unlock()
	}
	return r.shared.histories.add(serial, encoded)
}

func (s *assessment) enrolment() inventory.Enrolment {
	e := inventory.Enrolment{ID: s.row.ID, Name: s.receipt.Name, Serial: s.receipt.Serial, OS: s.receipt.OS, Joined: s.receipt.Joined, Heard: s.row.Heard}
	if s.head != nil {
		e.Facts, e.Seen = s.head.Facts, new(s.head.seen)
	}
	return e
}

// addHeldBack judges those devices again. One that was replaced leaves the fleet when its successor joined.
func (r *Report) addHeldBack(assessor *Assessor) error {
	replaced := map[bundle.DeviceID]time.Time{}
	for _, enrolments := range r.shared.enrolments {
		maps.Copy(replaced, inventory.Replaced(enrolments, r.To))
		for _, e := range enrolments {
			if at, is := replaced[e.ID]; is {
				replaced[e.ID] = times.Later(at, e.Heard) // a receipt's time is rounded down
			}
		}
	}
	r.Fleet.Replaced = len(replaced)

	var scratch bytes.Buffer
	var serial string
	var current machine
	add := func(key, encoded []byte) error {
		if string(key) != serial {
			r.Fleet.addMachine(&current)
			serial, current = string(key), machine{}
		}
		h := new(History)
		if err := jsonv2.Unmarshal(encoded, h); err != nil {
			return err
		}
		at, isReplaced := replaced[h.ID]
		if isReplaced {
			h.Retired = at
		}
		s, err := assessor.assess(h)
		if err != nil {
			return err
		}
		s.row.Replaced = isReplaced
		return r.addDevice(&scratch, s, &current)
	}
	var failed error
	err := r.shared.histories.each(func(key, encoded []byte) {
		if failed == nil {
			failed = add(key, encoded)
		}
	})
	if failed != nil {
		return failed
	}
	r.Fleet.addMachine(&current)
	return err
}
