package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/daemon/config"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/wire"
)

// link keeps the connection to the server between calls.
type link struct {
	sending sync.Mutex // attestations go in order

	mu      sync.Mutex
	clients map[linkKey]*pull.Client // two, while the fleet moves
}

type linkKey struct {
	device  bundle.DeviceID
	server  string
	receipt string
}

func (l *link) client(e enrolment, settings config.Config) (*pull.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := linkKey{e.Device, e.Server, fmt.Sprint(e.Receipt.Signatures)}
	if l.clients[key] != nil {
		return l.clients[key], nil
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
	if l.clients == nil || len(l.clients) > 2 {
		l.clients = map[linkKey]*pull.Client{}
	}
	l.clients[key] = client
	return client, err
}

// reset makes the next call connect afresh, and read the certificate authorities again.
func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = nil
}

// news is the outcome of one pull.
type news struct {
	device     bundle.DeviceID // that asked
	update     *pull.Update
	err        error
	static     bool      // nothing holds a poll open
	serverTime time.Time // zero if the server did not tell it
	movedTo    string    // the new address, if that gave the update
	downloads  downloads // hold the update's large bundles
}

// close ends the use of the update's bundles. It accepts nil.
func (n *news) close() {
	if n != nil {
		n.downloads.close()
	}
}

// moveTimeout bounds how long a new address that does not answer delays the old one.
const moveTimeout = 20 * time.Second

// pull asks the server for news. refusedTag names an offer that was refused, so that the server waits for another.
// Unless the layout is read-only, an update must go to a pass, which closes it.
func (a *Agent) pull(ctx context.Context, wait time.Duration, refusedTag string) *news {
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
		return &news{err: err, static: true}
	}
	if signedAddress != "" && signedAddress != e.Server {
		if moved := a.tryAddress(ctx, e, holds, signedAddress); moved != nil {
			return moved
		}
	}
	holds.Tag = cmp.Or(refusedTag, holds.Tag)
	return a.pullFrom(ctx, e, holds, wait)
}

func (a *Agent) pullFrom(ctx context.Context, e enrolment, holds pull.Holds, wait time.Duration) *news {
	pulled := &news{device: e.Device, static: e.Static, downloads: downloads{}}
	client, err := a.link.client(e, a.config)
	if pulled.err = err; err != nil {
		return pulled
	}
	if !a.disk.ReadOnly {
		holds.Spool = a.disk.spoolTo(pulled.downloads)
	}
	pulled.err = platform.CatchFaults(func() (err error) {
		pulled.update, err = client.Pull(ctx, holds, wait)
		return err
	})
	if pulled.err != nil {
		pulled.close()
	}
	if client.HeardTime() {
		pulled.serverTime = client.ServerTime()
	}
	return pulled
}

// tryAddress returns nil unless the address gives a genuine release, so that a wrong one strands no device.
func (a *Agent) tryAddress(ctx context.Context, e enrolment, holds pull.Holds, address string) *news {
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
	p := &s.progress
	holds := pull.Holds{Root: s.enrolment.Root, Floor: p.Floor, Bundles: a.disk.heldBundles(), Policy: p.Applied.Policy, Clock: p.Clock}
	if len(p.Outbox) == 0 {
		holds.Head = p.Chain.Head
	}
	if s.manifest == nil {
		return holds
	}
	holds.Manifest = s.release.Manifest
	_, needed, _ := s.choose()
	if !slices.ContainsFunc(needed, func(digest bundle.Digest) bool { return !slices.Contains(holds.Bundles, digest) }) {
		holds.Tag = p.Tag // otherwise the server answers at once
	}
	return holds
}

// send delivers the outbox.
func (a *Agent) send(ctx context.Context) error {
	a.link.sending.Lock()
	defer a.link.sending.Unlock()
	var sent []attest.Envelope
	for {
		var e enrolment
		var batch []attest.Envelope
		err := a.locked(ctx, func(s *state) error {
			if len(sent) > 0 {
				s.progress.acknowledge(sent)
				_ = a.saveProgress(s) // at worst they are sent again
			}
			e, batch = s.enrolment, s.progress.nextBatch()
			return nil
		})
		if err != nil || len(batch) == 0 || !e.joined() || e.Static {
			return err
		}
		client, err := a.link.client(e, a.config)
		if err != nil {
			return err
		}
		// What the server calls malformed would block all that follows it. Its absence shows as a gap.
		if err := client.Attest(ctx, batch); problem.Is(err, wire.CodeBadRequest) {
			a.log.Error("the server refused attestations", "error", err)
		} else if err != nil {
			return err
		}
		sent = batch
	}
}
