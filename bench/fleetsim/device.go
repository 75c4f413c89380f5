package fleetsim

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
)

// As policyd does, a device polls for up to five minutes, and backs off for up to one.
const (
	pollWait     = 5 * time.Minute
	longestPause = time.Minute
)

// Device is one simulated machine. Only [Device.Status] may be called while it syncs.
type Device struct {
	bundle.Device
	Activity attest.Activity // what it says of Copilot's sessions
	Tampered bool            // someone keeps its first installed part changed

	fleet  *Fleet
	key    *ecdsa.PrivateKey
	client *pull.Client

	holds   pull.Holds
	root    int64
	release *release
	advance bool

	position attest.Position // of its last attestation
	head     bundle.Digest
	since    time.Time // when it signed the head
	outbox   []attest.Envelope
	uploaded event.Serial // of its last event

	mu     sync.Mutex
	status attest.Status
}

// Status returns what the device last reported, or is about to.
func (d *Device) Status() attest.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.status
}

// Run keeps the device in sync until ctx ends. As in the service, the report of an update goes with the next poll.
func (d *Device) Run(ctx context.Context) {
	var err error
	for pause, updated := time.Second, false; ctx.Err() == nil; {
		var report *pull.Report
		if updated && len(d.outbox) == 1 && d.holds.Head != d.head {
			report = &pull.Report{Envelope: d.outbox[0], Stored: d.acknowledge}
		}
		updated, err = d.step(ctx, transport.Jitter(pollWait), report)
		if err == nil || errors.Is(err, pull.ErrReportRefused) {
			pause = time.Second
			continue
		}
		rest := transport.Jitter(pause)
		if busy, ok := errors.AsType[*transport.Busy](err); ok {
			rest += busy.RetryAfter
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
		pause = min(2*pause, longestPause)
	}
}

// Sync waits for an offer for up to wait, installs what the release gives the device, and attests.
func (d *Device) Sync(ctx context.Context, wait time.Duration) error {
	if _, err := d.step(ctx, wait, nil); err != nil {
		return err
	}
	return d.send(ctx)
}

// step sends the outbox, unless that is a report that goes with the poll. It then polls, installs, and queues what is due.
func (d *Device) step(ctx context.Context, wait time.Duration, report *pull.Report) (updated bool, err error) {
	if report == nil {
		if err := d.send(ctx); err != nil {
			return false, err
		}
	}
	update, err := d.pull(ctx, wait, report)
	if update != nil && update.Root != nil {
		d.trust(update.Root)
	}
	if err != nil {
		return false, err
	}
	if update != nil {
		d.accept(update)
	}
	if d.release == nil {
		return false, nil
	}
	return update != nil, d.record(d.converge(), update != nil && update.WantReport)
}

func (d *Device) trust(root *trust.Root) {
	d.root, d.holds.Root = root.Version(), d.fleet.roots.get(root.Version(), func() []byte { return root.Raw })
}

func (d *Device) accept(update *pull.Update) {
	verified := update.Release
	d.release = d.fleet.releases.get(verified.Digest, func() *release { return &release{verified.Signed.Manifest, verified.Digest, verified.Manifest} })
	d.holds.Floor, d.holds.Manifest, d.holds.Tag, d.advance = verified.Manifest.Version, d.release.raw, update.Tag, update.Advance
	d.holds.Bundles = slices.DeleteFunc(d.holds.Bundles, func(digest bundle.Digest) bool { return verified.Sizes[digest] == 0 })
	for _, b := range update.Bundles {
		shared := d.fleet.bundles.get(b.Digest, func() *installation { return newInstallation(b) })
		d.holds.Bundles = append(d.holds.Bundles, shared.index.Digest)
	}
}

// converge returns the device's status once it has tried its pick and, if that fails, the current policy.
func (d *Device) converge() attest.Status {
	status, m := d.status, d.release.manifest
	status.Release, status.Failure = m.Version, nil
	selection, err := bundle.Select(m, d.Device, pull.Now(time.Time{}, m))
	if err != nil {
		status.Failure = &attest.Failure{Summary: *problem.Summarize(err)}
	}
	for _, choice := range []*bundle.Choice{selection.Pick(d.advance, status.Policy), selection.Current} {
		if choice == nil {
			continue
		}
		if !slices.Contains(d.holds.Bundles, choice.Bundle) {
			d.holds.Tag = "" // the server then answers at once
			continue
		}
		in := d.fleet.bundles.get(choice.Bundle, nil)
		if choice.Bundle != status.Bundle && d.fleet.Fail != nil {
			if err := d.fleet.Fail(status.Facts, &in.index); err != nil {
				status.Failure = cmp.Or(status.Failure, &attest.Failure{Summary: *problem.Summarize(err), Policy: choice.Policy, Bundle: choice.Bundle})
				continue
			}
		}
		status.Policy, status.Bundle, status.Findings = choice.Policy, choice.Bundle, in.findings[status.Facts.OS]
		status.Findings.Foreign, status.Findings.Conflicts = d.status.Findings.Foreign, d.status.Findings.Conflicts
		if d.fleet.Directed {
			status.Live.Release, status.Findings = m.Version, in.directed(status.Findings, m.DirectivesFor(d.Device))
		}
		if d.Tampered {
			status.Findings.Items = slices.Clone(status.Findings.Items)
			status.Findings.Items[0].SHA256 = bundle.Sum(nil)
		}
		break
	}
	d.holds.Policy = status.Policy
	return status
}

// record queues a report if the status has changed, or else a heartbeat if one is due.
func (d *Device) record(status attest.Status, wanted bool) error {
	old, now := d.status, time.Now().UTC().Truncate(time.Millisecond)
	changed := wanted || status.Release != old.Release || status.Policy != old.Policy || status.Bundle != old.Bundle ||
		(status.Failure == nil) != (old.Failure == nil)
	if !changed && now.Sub(d.position.Time) < attest.HeartbeatInterval {
		return nil
	}
	if d.position.Epoch == "" {
		d.position = attest.Position{Device: d.ID, Epoch: rand.Text()}
	}
	if changed || now.Sub(d.position.Time) > attest.MaxGap {
		d.since = now
	}
	d.position.Time = now
	if !changed {
		envelope, err := (&attest.Heartbeat{Position: d.position, Head: d.head, Since: d.since, Activity: d.Activity}).Sign(d.key)
		d.outbox = append(d.outbox, envelope)
		return err
	}
	d.position.Seq++
	envelope, err := (&attest.Report{Position: d.position, Prev: d.head, Status: status, Activity: d.Activity}).Sign(d.key)
	d.outbox, d.head = append(d.outbox, envelope), envelope.Digest()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status = status
	return err
}

func (d *Device) send(ctx context.Context) error {
	if len(d.outbox) == 0 {
		return nil
	}
	if err := d.client.Attest(ctx, d.outbox); err != nil {
		return err
	}
	d.acknowledge()
	return nil
}

// acknowledge empties the outbox, which the server has stored.
func (d *Device) acknowledge() {
	reported := d.holds.Head != d.head
	if d.outbox, d.holds.Head = nil, d.head; reported && d.fleet.Attested != nil {
		d.fleet.Attested(d, d.status)
	}
}
