// Package pastfleet puts a scripted past straight into a server's database, before the server starts.
package pastfleet

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
	"example.com/policyd/testkit/testfleet"
)

// Company is a scripted fleet, and the database of its server. The caller closes Store.
type Company struct {
	*testfleet.Fleet
	Store *store.Store

	ctx context.Context
}

// New makes a server's key in a database, and an admin's key in a home.
func New(t testfleet.TB, database string, home admin.Home, passphrase string) *Company {
	c := &Company{Store: testfleet.Must(store.Open(t.Context(), database)), ctx: t.Context()}
	if err := c.Store.MakeServerKey(c.ctx, 1); err != nil {
		t.Fatal(err)
	}
	ask := func(bool) ([]byte, error) { return []byte(passphrase), nil }
	key := testfleet.Must(home.NewKey(trust.PublisherKey, "", ask))
	c.Fleet = testfleet.New(t, testfleet.Must(key.Unseal(ask)), testfleet.Must(c.Store.ServerKeys(c.ctx))[0])
	c.Check(home.SaveKey(key))
	return c
}

// StoreReleases publishes the fleet's releases.
func (c *Company) StoreReleases() {
	c.Check(c.Store.PutObjects(c.ctx, c.Objects()))
	for _, b := range c.Bundles {
		c.Check(c.Store.PutBundle(c.ctx, b))
	}
	roots := c.Roots
	for i, r := range c.Releases {
		online := testfleet.Must(publish.SignOnline(r, 0, time.Now(), publish.OnlineLifetime, testfleet.Must(publish.NewSigner(c.Server))))
		release := api.Release{Version: r.Manifest.Version, Published: c.Published.Of(r.Manifest), Publisher: "admin", Signed: r.Signed}
		c.Check(c.Store.Publish(c.ctx, int64(i), roots, release, online))
		roots = nil
	}
}

// StoreDevices enrols devices, with what they have attested.
func (c *Company) StoreDevices(devices ...*testfleet.Device) {
	examiner := &attest.Examiner{Releases: c.Catalog()}
	var jobs errgroup.Group
	for _, d := range devices {
		jobs.Go(func() error {
			receipt, delivery := testfleet.Must(d.Receipt.Receipt()), store.Delivery{Device: d.ID, Base: 1}
			for _, stored := range d.Attestations {
				a := store.Attested{Attestation: testfleet.Must(stored.Envelope.Attestation()), Stored: stored}
				delivery.Attestations, delivery.Summary = append(delivery.Attestations, a), fleet.Summarize(examiner, receipt.Device(), delivery.Summary, a)
			}
			err := c.Store.Enrol(c.ctx, d.ID, d.Receipt, "", receipt.Joined)
			if err == nil {
				_, err = c.Store.Deliver(c.ctx, delivery)
			}
			return err
		})
	}
	c.Check(jobs.Wait())
}
