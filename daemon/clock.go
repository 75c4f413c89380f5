package daemon

import (
	"time"

	"example.com/policyd/internal/times"
)

// wallClock is the time without its monotonic reading, so that differences include sleep.
func wallClock() time.Time { return time.Now().Round(0) }

// clockJumped reports whether the clock was set, or the machine slept, since start, which must come from [time.Now].
func clockJumped(start time.Time) bool {
	return (wallClock().Sub(start.Round(0)) - time.Since(start)).Abs() > time.Second
}

// latestTime is the wall clock, unless that was set back.
func (o *offerState) latestTime() time.Time { return times.Later(wallClock(), o.Clock) }

// correctClock lowers a latest time that came from a clock that ran ahead. A user can set the machine's
// clock back, so a trusted time must be earlier too. The zero time changes nothing.
func (o *offerState) correctClock(trusted time.Time) {
	if now := times.Later(wallClock(), trusted); !trusted.IsZero() && o.Clock.After(now) {
		o.Clock = now
	}
}
