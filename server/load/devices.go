package load

import (
	"sync"
	"time"

	"example.com/policyd/bundle"
)

const (
	// maxRequests is how many polls and downloads one device may have open.
	maxRequests = 8
	// A device may store evidenceBurst bytes at once, and then evidenceRate a second.
	evidenceBurst = 64 << 20
	evidenceRate  = 1 << 10
	// comeBack is the pause of a device that is over a limit which will not soon clear.
	comeBack = 30 * time.Second
)

// Devices keeps each device, and all the waiting ones together, within a share.
type Devices struct {
	MaxWaiting int

	mu      sync.Mutex
	waiting int
	shares  map[bundle.DeviceID]share
}

type share struct {
	requests   int32
	delivering bool
	paidUntil  int64 // the Unix second by which what it has sent fits evidenceRate
}

func (d *Devices) change(id bundle.DeviceID, edit func(*share) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shares == nil {
		d.shares = map[bundle.DeviceID]share{}
	}
	s := d.shares[id]
	err := edit(&s)
	d.shares[id] = s
	return err
}

// Open counts a request of a device, until [Devices.Close].
func (d *Devices) Open(id bundle.DeviceID) error {
	return d.change(id, func(s *share) error {
		if s.requests >= maxRequests {
			return Busy(comeBack, "this device has too many requests open")
		}
		s.requests++
		return nil
	})
}

// Close ends what [Devices.Open] began.
func (d *Devices) Close(id bundle.DeviceID) {
	_ = d.change(id, func(s *share) error { s.requests--; return nil })
}

// Deliver runs a job that stores size bytes for a device, unless another is running or the device has sent too much.
func (d *Devices) Deliver(id bundle.DeviceID, size int, job func() error) error {
	now, cost := time.Now().Unix(), int64(1+size/evidenceRate)
	err := d.change(id, func(s *share) error {
		switch {
		case s.delivering:
			return Busy(time.Second, "this device is sending already")
		case s.overBudget(now):
			return Busy(comeBack, "this device has sent too much")
		}
		s.delivering = true
		return nil
	})
	if err != nil {
		return err
	}
	defer func() {
		_ = d.change(id, func(s *share) error {
			if s.delivering = false; err == nil {
				s.paidUntil = max(s.paidUntil, now) + cost
			}
			return nil
		})
	}()
	err = job()
	return err
}

func (s share) overBudget(now int64) bool { return s.paidUntil-now > evidenceBurst/evidenceRate }

// OverBudget returns the devices that [Devices.Deliver] would refuse for having sent too much.
func (d *Devices) OverBudget() map[bundle.DeviceID]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	over, now := map[bundle.DeviceID]bool{}, time.Now().Unix()
	for id, s := range d.shares {
		if s.overBudget(now) {
			over[id] = true
		}
	}
	return over
}

// Wait counts a poll as held until [Devices.Woken], if the listener and the server both have room.
func (d *Devices) Wait(room bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !room || d.waiting >= d.MaxWaiting {
		return Busy(comeBack, "the server holds as many waiting devices as it can")
	}
	d.waiting++
	return nil
}

// Woken ends what [Devices.Wait] began.
func (d *Devices) Woken() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting--
}

// Waiting returns how many polls are held.
func (d *Devices) Waiting() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.waiting
}
