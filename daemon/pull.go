package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/daemon/config"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
)

// clientCache keeps the connection to the server between calls.
type clientCache struct {
	mu      sync.Mutex
	clients map[clientKey]*pull.Client // two, while the fleet moves
}

type clientKey struct {
	device  bundle.DeviceID
	server  string
	receipt string
}

func (c *clientCache) get(e enrolment, settings config.Config) (*pull.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := clientKey{e.Device, e.Server, fmt.Sprint(e.Receipt.Signatures)}
	if c.clients[key] != nil {
		return c.clients[key], nil
	}
	identity, err := e.identity()
	if err != nil {
		return nil, err
	}
	via, err := transport.Network{Proxy: settings.Proxy, CAFile: settings.CAFile}.RoundTripper()
	if err != nil {
		return nil, err
	}
	client, err := pull.New(e.Server, via, identity)
	if c.clients == nil || len(c.clients) > 2 {
		c.clients = map[clientKey]*pull.Client{}
	}
	c.clients[key] = client
	return client, err
}

// reset makes the next call connect afresh, and read the certificate authorities again.
func (c *clientCache) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients = nil
}

// pullResult is the outcome of one pull.
type pullResult struct {
	device      bundle.DeviceID // that asked
	update      *pull.Update
	err         error
	static      bool      // nothing holds a poll open
	trustedTime time.Time // the time by the server's clock; zero if that is not known
	movedTo     string    // the new address, if that gave the update
}

// serverFailed reports whether the server was asked, and gave no answer of use.
func (r *pullResult) serverFailed() bool { return r.device != "" && r.err != nil && r.update == nil }

// moveTimeout bounds how long a new address that does not answer delays the old one.
const moveTimeout = 20 * time.Second

// pullOptions are what one pull adds to the stored state.
type pullOptions struct {
	wait       time.Duration
	refusedTag string       // names an offer that was refused, so that the server waits for another
	report     *pull.Report // goes with the poll
}

// pull asks the server for a newer release.
func (a *Agent) pull(ctx context.Context, options pullOptions) *pullResult {
	var e enrolment
	var holds pull.Holds
	var signedAddress string
	err := a.locked(ctx, func(s *state) error {
		if e = s.enrolment; !e.joined() {
			return errNotJoined
		}
		if holds = a.holds(s); s.manifest != nil {
			signedAddress = s.manifest.Server
		}
		return nil
	})
	if err != nil || e.Server == "" {
		return &pullResult{err: err, static: true}
	}
	if signedAddress != "" && signedAddress != e.Server {
		if moved := a.tryAddress(ctx, e, holds, signedAddress); moved != nil {
			return moved
		}
	}
	holds.Tag, holds.Report = cmp.Or(options.refusedTag, holds.Tag), options.report
	return a.pullFrom(ctx, e, holds, options.wait)
}

func (a *Agent) pullFrom(ctx context.Context, e enrolment, holds pull.Holds, wait time.Duration) *pullResult {
	started := time.Now()
	pulled := &pullResult{device: e.Device, static: e.Static}
	client, err := a.clients.get(e, a.config)
	if pulled.err = err; err != nil {
		return pulled
	}
	holds.Store = pullStore{a.disk}
	pulled.update, pulled.err = client.Pull(ctx, holds, wait)
	if pulled.err == nil && client.HeardTime() && !clockJumped(started) { // ServerTime counts on this clock's offset from the server's
		pulled.trustedTime = client.ServerTime()
	}
	return pulled
}

// tryAddress returns nil unless the address gives a genuine release, so that a wrong one strands no device.
func (a *Agent) tryAddress(ctx context.Context, e enrolment, holds pull.Holds, address string) *pullResult {
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	e.Server, holds.Tag = address, ""
	pulled := a.pullFrom(ctx, e, holds, 0)
	if pulled.err != nil || pulled.update == nil {
		a.log.Warn("staying with the old server until the new one serves the fleet", "new", address, "error", pulled.err)
		return nil
	}
	pulled.movedTo = address
	return pulled
}

func (a *Agent) holds(s *state) pull.Holds {
	holds := pull.Holds{Root: s.enrolment.Root, Floor: s.offer.Floor, Bundles: a.disk.heldBundles(), Policy: s.install.Applied.Policy, Clock: s.offer.Clock}
	if head := s.evidence.Chain.Head; !s.evidence.Outbox.holdsReport(head) {
		holds.Head = head
	}
	if s.manifest == nil {
		return holds
	}
	holds.Manifest = s.release.Manifest
	_, needed, _ := s.choose()
	if !slices.ContainsFunc(needed, func(digest bundle.Digest) bool { return !slices.Contains(holds.Bundles, digest) }) {
		holds.Tag = s.offer.Tag // otherwise the server answers at once
	}
	return holds
}
