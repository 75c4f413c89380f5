package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/daemon/config"
	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/wire"
)

// link keeps the connection to the server between calls.
type link struct {
	sending sync.Mutex // attestations go in order

	mu      sync.Mutex
	made    linkKey
	current *pull.Client
}

type linkKey struct {
	device  bundle.DeviceID
	server  string
	receipt string
}

func (l *link) client(e enrolment, settings config.Config) (*pull.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := linkKey{e.Device, e.Server, string(e.Receipt.Payload)}
	if l.current != nil && l.made == key {
		return l.current, nil
	}
	identity, err := e.identity()
	if err != nil {
		return nil, err
	}
	via, err := transport.Network{Proxy: settings.Proxy, CAFile: settings.CAFile}.RoundTripper()
	if err != nil {
		return nil, err
	}
	l.current, err = pull.New(e.Server, via, identity)
	l.made = key
	return l.current, err
}

// news is the outcome of one pull.
type news struct {
	device     bundle.DeviceID // that asked
	update     *pull.Update
	err        error
	serverTime time.Time
}

// pull asks the server for news. refusedTag names an offer that was refused, so that the server waits for another.
func (a *Agent) pull(ctx context.Context, wait time.Duration, refusedTag string) *news {
	var e enrolment
	var holds pull.Holds
	err := a.locked(ctx, func(s *state) error {
		if e = s.enrolment; !e.joined() {
			return errNotJoined
		}
		holds = a.holds(s)
		return nil
	})
	if err != nil {
		return &news{err: err}
	}
	client, err := a.link.client(e, a.config)
	if err != nil {
		return &news{err: err}
	}
	if refusedTag != "" {
		holds.Tag = refusedTag
	}
	update, err := client.Pull(ctx, holds, wait)
	return &news{e.Device, update, err, client.ServerTime()}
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
		if err != nil || len(batch) == 0 || !e.joined() {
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
