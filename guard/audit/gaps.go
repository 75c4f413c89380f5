package audit

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/guard/event"
)

// listeningName is an empty file beside the log. Its time is when policyd was last known to listen.
const listeningName = "listening"

const (
	// listeningInterval is how much longer a recorded gap may be than the true one, after a crash.
	listeningInterval = time.Minute
	// lossInterval spaces out the records of a lasting flood's losses.
	lossInterval = 30 * time.Second
)

// How many connections may leave no line before they count as a flood. The burst is below the shortest queue, that of macOS.
const (
	skippedPerSecond = 20
	skippedBurst     = 120
)

// Why events were lost.
const (
	lostUnread    = "they could not be read"
	lostOverShare = "the user was over their share of the log"
	lostUnwritten = "the log could not be written"
	lostFlooded   = "the socket was flooded, which can keep out any user's events"
	lostUnsent    = "the user was over their share of uploads, so they are only in the device's log"
)

// lossKey is whose events were lost, and why.
type lossKey struct {
	from  *sender
	cause string
}

type loss struct {
	since time.Time
	count int64
}

// lose notes an event for the next record of losses.
func (c *Collector) lose(from *sender, at time.Time, cause string) {
	key := lossKey{from, cause}
	lost := c.losses[key]
	if lost.count++; lost.count == 1 {
		lost.since = at
	}
	if c.losses[key] = lost; cause != lostUnsent {
		c.activity.AuditDropped++
	}
	signal(c.lossy)
}

// skip notes a connection that leaves no line. A flood of them can fill the socket's queue, and policyd never
// sees the events that are turned away then. So those past a pace count as lost.
func (c *Collector) skip(at time.Time) {
	if !c.recording.off && !c.skipped.AllowN(at, 1) {
		c.lose(c.senders.get(event.Record{Time: at}), at, lostFlooded)
	}
}

// logLosses keeps those that it cannot write for the next time.
func (c *Collector) logLosses() {
	for key, lost := range c.losses {
		line := event.Record{User: key.from.name, UID: key.from.uid, Since: lost.since, DroppedBefore: lost.count, Event: event.Event{Kind: event.Loss, Cause: key.cause}}
		if c.logOwn(line) == nil {
			delete(c.losses, key)
		}
	}
}

// logOwn writes a record of policyd's own, which counts against no user's share.
func (c *Collector) logOwn(line event.Record) error {
	line.Time, line.Format, line.ID = time.Now().UTC(), event.Format, event.NewID()
	return c.appendLine(&line, true)
}

// logGap records the time since policyd last listened, if it ever did and a log is kept.
func (c *Collector) logGap() {
	mark, err := os.Stat(filepath.Join(c.logDir, listeningName))
	_, logErr := os.Stat(filepath.Join(c.logDir, LogName))
	if err != nil || logErr != nil && c.upload == event.UploadNone {
		return
	}
	c.gapSince = mark.ModTime().UTC()
	c.logPendingGap()
}

// logPendingGap keeps a gap that it cannot write for the next time.
func (c *Collector) logPendingGap() {
	if !c.gapSince.IsZero() && c.logOwn(event.Record{Since: c.gapSince, Event: event.Event{Kind: event.NotListening}}) == nil {
		c.gapSince = time.Time{}
	}
}

// markListening does nothing if users cannot reach the socket. If the mark cannot be made, the next gap is only recorded as longer.
func (c *Collector) markListening() {
	if c.listener == nil || !c.listener.reachable() || !c.gapSince.IsZero() {
		return
	}
	mark, now := filepath.Join(c.logDir, listeningName), time.Now()
	if os.Chtimes(mark, now, now) != nil {
		_ = os.WriteFile(mark, nil, 0o600)
	}
}

// recordGaps keeps the mark fresh, and writes losses soon after they begin.
func (c *Collector) recordGaps(ctx context.Context) {
	pace, ticks := rate.NewLimiter(rate.Every(lossInterval), 3), time.Tick(listeningInterval)
	for pace.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case <-ticks:
		case <-c.lossy:
		}
		c.mu.Lock()
		c.logPendingGap()
		c.logLosses()
		c.markListening()
		c.mu.Unlock()
	}
}
