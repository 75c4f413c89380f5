// Package audit receives policy-guard's events in policyd.
//
// [Collector.Listen] opens the socket, and [Collector.Run] writes the audit log and keeps
// the counts that attestations carry. An [Uploader] sends from that log. Any local user can write
// anything to the socket, so the user comes from the OS, a message is decoded, redacted and written anew,
// and everything that a sender can make grow is capped.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
)

// LogName is the current audit log, in [Options.LogDir].
const LogName = "audit.jsonl"

const readTimeout = 5 * time.Second

// Options says where a collector listens and writes.
type Options struct {
	Socket  string
	LogDir  string          // must exist, and admit only administrators
	Initial attest.Activity // the totals so far
}

// connection is a Unix socket or a named pipe.
type connection interface {
	io.ReadCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
}

// Collector serves the guard's socket. Its methods are safe for concurrent use.
type Collector struct {
	socket, logDir string
	waiting        connLimiter
	opened         chan struct{} // there is a new listener
	changed        chan struct{} // there is news for sighted
	sighted        chan struct{}
	lossy          chan struct{} // an event was lost
	unsent         chan struct{}

	mu       sync.Mutex
	listener *listener // nil until Listen has worked
	stopped  bool
	log      io.WriteCloser
	senders  senders
	expected map[string]bool // rule names
	recent   recentCalls
	sessions openSessions
	activity attest.Activity

	recording recording
	device    string
	upload    event.Upload
	serial    event.Serial // of the last record to upload
	open      openCalls
	mcpUses   map[bundle.Digest]bool
	losses    map[lossKey]loss // that the log does not have yet
	skipped   *rate.Limiter    // of connections that leave no line
	gapSince  time.Time        // likewise, the start of a time of not listening
}

// New returns a collector that does not listen yet.
func New(opts Options) *Collector {
	return &Collector{
		socket:   opts.Socket,
		logDir:   opts.LogDir,
		lossy:    make(chan struct{}, 1),
		unsent:   make(chan struct{}, 1),
		upload:   event.UploadNone,
		mcpUses:  map[bundle.Digest]bool{},
		sessions: openSessions{},
		losses:   map[lossKey]loss{},
		skipped:  rate.NewLimiter(skippedPerSecond, skippedBurst),
		waiting:  connLimiter{byUser: map[string]int{}},
		opened:   make(chan struct{}, 1),
		changed:  make(chan struct{}, 1),
		sighted:  make(chan struct{}, 1),
		log:      newLogFile(filepath.Join(opts.LogDir, LogName)),
		senders:  senders{},
		expected: map[string]bool{},
		activity: clone(opts.Initial),
	}
}

// Listen opens the socket, unless it is open and users can reach it. Call it again whenever it may have been removed.
// Events wait there until [Collector.Run], which also closes it.
func (c *Collector) Listen() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped || c.listener != nil && c.listener.reachable() {
		return nil
	}
	if c.listener != nil {
		_ = c.listener.Close()
	}
	var err error
	if c.listener, err = listen(c.socket); err != nil {
		return problem.New("audit-socket", "check that no other policyd is running, and that the socket's folder exists",
			"cannot listen for the guard at %s: %w", c.socket, err)
	}
	c.logGap()
	c.markListening()
	signal(c.opened)
	return nil
}

// Run serves until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	defer c.closeLog()
	var served sync.WaitGroup
	defer served.Wait()
	served.Go(func() { c.recordGaps(ctx) })
	served.Go(func() {
		c.announce(ctx)
		c.stop()
	})
	for ctx.Err() == nil {
		c.mu.Lock()
		listener := c.listener
		c.mu.Unlock()
		if listener == nil {
			select {
			case <-c.opened:
			case <-ctx.Done():
			}
		} else if conn, err := listener.accept(); err == nil {
			c.dispatch(ctx, conn, &served)
		} else if ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, or the listener was replaced
		}
	}
}

func (c *Collector) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.markListening()
	if c.stopped = true; c.listener != nil {
		_ = c.listener.Close()
	}
}

func (c *Collector) closeLog() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logLosses()
	_ = c.log.Close()
}

// dispatch waits for a connection's message if its user has room. If not, it takes only what has come already.
func (c *Collector) dispatch(ctx context.Context, conn connection, served *sync.WaitGroup) {
	user, _ := control(conn, limitKey) // those whom the system does not name share one limit
	if !c.waiting.admit(user) {
		defer conn.Close()
		stopWaiting(conn)
		e, err := receive(conn)
		c.record(conn, e, err)
		return
	}
	served.Go(func() {
		defer c.waiting.release(user)
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if e, err := receive(conn); !errors.Is(err, io.EOF) {
			c.record(conn, e, err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.skip(time.Now().UTC()) // a probe has no message to lose
	})
}

// record logs and counts an event or, given an error, its loss.
func (c *Collector) record(conn connection, e event.Event, err error) {
	uid, peerErr := control(conn, peerUID) // Windows names the peer only after a read
	line := event.Record{UID: uid, Event: e}
	if peerErr == nil {
		line.User = c.userName(uid)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	line.Time = time.Now().UTC()
	if from := c.senders.get(line); err != nil || peerErr != nil {
		c.lose(from, line.Time, lostUnread)
		return
	}
	if c.recent.repeats(line) {
		c.skip(line.Time)
		return
	}
	c.count(e, line.Time)
	if !c.recording.prompts {
		line.Prompt = ""
	}
	if e.Unlogged || c.recording.off {
		c.skip(line.Time)
		return
	}
	c.logEvent(line)
}

// control asks the system about the other end of a connection.
func control(conn connection, ask func(fd uintptr) (string, error)) (answer string, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return "", err
	}
	controlErr := raw.Control(func(fd uintptr) { answer, err = ask(fd) })
	return answer, errors.Join(controlErr, err)
}

func receive(conn connection) (e event.Event, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(readTimeout)) // fails only on a closed connection, as the read will
	if err := json.NewDecoder(io.LimitReader(conn, event.MaxSize)).Decode(&e); err != nil {
		return e, err
	}
	if !isFromGuard(e) {
		return e, errors.New("not an event")
	}
	if !event.ValidID(e.ID) {
		e.ID = event.NewID()
	}
	e.Redact()
	return withClient(e), nil
}

// isFromGuard refuses the kinds that only policyd may write.
func isFromGuard(e event.Event) bool {
	switch e.Kind {
	case event.SessionStart, event.SessionEnd, event.Prompt, event.Tool:
		return e.Format == event.Format
	case event.Result:
		return e.Format == event.Format && (e.Outcome == event.Ran || e.Outcome == event.Failed) && e.Matches == nil
	}
	return false
}

// withClient fills in the client of an event from a guard that knows only Copilot, which an open session may still run.
func withClient(e event.Event) event.Event {
	const copilot = "copilot"
	if e.Client == "" {
		e.Client, e.Version = copilot, e.Copilot
	}
	if e.Copilot = ""; e.Client == copilot {
		e.Copilot = e.Version
	}
	return e
}
