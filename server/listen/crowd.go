package listen

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// spareFiles are left for the database and the like.
	spareFiles = 128
	// grace is how long a connection has to show its credentials when the server is full.
	grace = 2 * time.Second
	// many connections take most of the process's memory.
	many = 8000
)

// collectSooner lets the heap grow by half between collections, instead of doubling: connections' buffers cost the collector little.
var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
})

// crowd is a listener that never runs out of files. When it is full it closes the connection that has longest been idle, or anonymous.
type crowd struct {
	net.Listener
	capacity int

	mu    sync.Mutex
	open  map[net.Conn]*guest
	spare list.List // of the guests that may be closed, oldest first
}

type guest struct {
	crowd *crowd
	conn  net.Conn
	place *list.Element // in spare, or nil
	since time.Time
}

type guestKey struct{}

// Keep protects a request's connection, for a caller whose credentials are good.
func Keep(r *http.Request) {
	if g, _ := r.Context().Value(guestKey{}).(*guest); g != nil {
		g.crowd.mu.Lock()
		defer g.crowd.mu.Unlock()
		g.unspare()
	}
}

// Room reports whether a request may hold its connection for long. A tenth of the connections are for short ones.
func Room(r *http.Request) bool {
	g, _ := r.Context().Value(guestKey{}).(*guest)
	if g == nil || r.ProtoMajor > 1 {
		return true
	}
	c := g.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)-c.spare.Len() <= c.capacity-c.capacity/10
}

func (c *crowd) Accept() (net.Conn, error) {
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

func (c *crowd) admit(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) >= c.capacity {
		oldest := c.spare.Front()
		if oldest == nil || time.Since(oldest.Value.(*guest).since) < grace {
			return false
		}
		oldest.Value.(*guest).leave()
	}
	c.open[conn] = &guest{crowd: c, conn: conn}
	if c.open[conn].makeSpare(); len(c.open) == many {
		go collectSooner()
	}
	return true
}

// guest returns nil for a connection that was closed to make room.
func (c *crowd) guest(conn net.Conn) *guest {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return c.open[conn]
}

func (c *crowd) context(ctx context.Context, conn net.Conn) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return context.WithValue(ctx, guestKey{}, c.guest(conn))
}

func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch g := c.guest(conn); {
	case g == nil:
	case state == http.StateClosed:
		g.leave()
	case state == http.StateIdle && g.place == nil: // anonymous requests do not renew a place
		g.makeSpare()
	}
}

func (g *guest) makeSpare() { g.place, g.since = g.crowd.spare.PushBack(g), time.Now() }

func (g *guest) unspare() {
	if g.place != nil {
		g.crowd.spare.Remove(g.place)
		g.place = nil
	}
}

func (g *guest) leave() {
	g.unspare()
	delete(g.crowd.open, g.conn)
	_ = g.conn.Close()
}
