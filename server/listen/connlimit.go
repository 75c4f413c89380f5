package listen

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// spareFiles are left for the database and the like.
	spareFiles = 128
	// grace is how long a connection has to show its credentials when the server is full.
	grace = 2 * time.Second
)

// connLimiter is a listener that never runs out of files. When it is full it closes the connection that has longest been idle, or anonymous.
type connLimiter struct {
	net.Listener
	capacity int

	mu       sync.Mutex
	open     map[net.Conn]*trackedConn
	closable list.List // of the connections that may be closed, oldest first
}

type trackedConn struct {
	limiter *connLimiter
	conn    net.Conn
	place   *list.Element // in closable, or nil
	since   time.Time
}

type connKey struct{}

// Keep protects a request's connection, for a caller whose credentials are good.
func Keep(r *http.Request) {
	if t, _ := r.Context().Value(connKey{}).(*trackedConn); t != nil {
		t.limiter.mu.Lock()
		defer t.limiter.mu.Unlock()
		t.protect()
	}
}

// Room reports whether a request may hold its connection for long. A tenth of the connections are for short ones.
func Room(r *http.Request) bool {
	t, _ := r.Context().Value(connKey{}).(*trackedConn)
	if t == nil || r.ProtoMajor > 1 {
		return true
	}
	c := t.limiter
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)-c.closable.Len() <= c.capacity-c.capacity/10
}

func (c *connLimiter) Accept() (net.Conn, error) {
	for {
		conn, err := c.Listener.Accept()
		if err != nil {
			return nil, err
		}
		for deadline := time.Now().Add(2 * grace); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if c.admit(conn) {
				return conn, nil
			}
		}
		_ = conn.Close()
	}
}

func (c *connLimiter) admit(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= c.capacity {
		oldest := c.closable.Front()
		if oldest == nil || time.Since(oldest.Value.(*trackedConn).since) < grace {
			return false
		}
		oldest.Value.(*trackedConn).close()
	}
	c.open[conn] = &trackedConn{limiter: c, conn: conn}
	c.open[conn].markClosable()
	return true
}

// find returns nil for a connection that was closed to make room.
func (c *connLimiter) find(conn net.Conn) *trackedConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return c.open[conn]
}

func (c *connLimiter) context(ctx context.Context, conn net.Conn) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return context.WithValue(ctx, connKey{}, c.find(conn))
}

func (c *connLimiter) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch t := c.find(conn); {
	case t == nil:
	case state == http.StateClosed:
		t.close()
	case state == http.StateIdle && t.place == nil: // an anonymous request does not move it to the back
		t.markClosable()
	}
}

func (t *trackedConn) markClosable() { t.place, t.since = t.limiter.closable.PushBack(t), time.Now() }

func (t *trackedConn) protect() {
	if t.place != nil {
		t.limiter.closable.Remove(t.place)
		t.place = nil
	}
}

func (t *trackedConn) close() {
	t.protect()
	delete(t.limiter.open, t.conn)
	_ = t.conn.Close()
}
