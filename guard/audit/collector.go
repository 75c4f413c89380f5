// Package audit receives policy-guard's events in policyd.
//
// [Listen] opens the socket, and [Collector.Run] writes the audit log and keeps
// the counts that attestations carry. Any local user can write anything to the
// socket, so the user comes from the OS, a message is decoded and written anew,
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

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"example.com/policyd/attest"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
)

// LogName is the current audit log, in [Options.LogDir].
const LogName = "audit.jsonl"

const (
	maxConnections       = 512
	connectionsPerSecond = 2000 // bounds the CPU that a flood can take
	readTimeout          = 5 * time.Second
)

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
	listener *listener
	changed  chan struct{} // there is news for sighted
	sighted  chan struct{}

	mu       sync.Mutex
	log      io.WriteCloser
	senders  senders
	expected map[string]bool // rule names
	activity attest.Activity
}

// Listen opens the socket. Events wait there until [Collector.Run], which also closes it.
func Listen(opts Options) (*Collector, error) {
	listener, err := listen(opts.Socket)
	if err != nil {
		return nil, problem.New("audit-socket", "check that no other policyd is running, and that the socket's folder exists",
			"cannot listen for the guard at %s: %w", opts.Socket, err)
	}
	return &Collector{
		listener: listener,
		changed:  make(chan struct{}, 1),
		sighted:  make(chan struct{}, 1),
		log:      newLogFile(filepath.Join(opts.LogDir, LogName)),
		senders:  senders{},
		expected: map[string]bool{},
		activity: clone(opts.Initial),
	}, nil
}

// Run serves until ctx ends, and then returns nil.
func (c *Collector) Run(ctx context.Context) error {
	defer c.log.Close()
	context.AfterFunc(ctx, func() { _ = c.listener.Close() })
	var group errgroup.Group
	group.SetLimit(maxConnections)
	group.Go(func() error { c.announce(ctx); return nil })
	for pace := rate.NewLimiter(connectionsPerSecond, maxConnections); pace.Wait(ctx) == nil; {
		conn, err := c.listener.accept()
		if err == nil {
			group.Go(func() error { c.serve(ctx, conn); return nil })
		} else if ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, which passes
		}
	}
	return group.Wait()
}

func (c *Collector) serve(ctx context.Context, conn connection) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	e, err := receive(conn)
	if errors.Is(err, io.EOF) {
		return // a probe, with no message to lose
	}
	uid, peerErr := peer(conn) // Windows names the peer only after a read
	name := c.userName(uid)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || peerErr != nil {
		c.activity.AuditDropped++
		return
	}
	now := time.Now().UTC()
	c.count(e, now)
	if !e.Unlogged {
		c.write(Line{Time: now, User: name, UID: uid, Event: e})
	}
}

// peer returns the user that the OS recorded when the other end connected.
func peer(conn connection) (uid string, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return "", err
	}
	controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(fd) })
	return uid, errors.Join(controlErr, err)
}

func receive(conn connection) (e event.Event, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(readTimeout)) // fails only on a closed connection, as the read will
	if err := json.NewDecoder(io.LimitReader(conn, event.MaxSize)).Decode(&e); err != nil {
		return e, err
	}
	switch e.Kind {
	case event.SessionStart, event.SessionEnd, event.Prompt, event.Tool:
		if e.Format == event.Format {
			return e, nil
		}
	}
	return e, errors.New("not an event")
}
