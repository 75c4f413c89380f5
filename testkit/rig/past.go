package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

// Past is a company whose history is scripted straight into the database, before its server starts.
type Past struct {
	*testfleet.Fleet
	Admin *Admin
	Data  string

	t     testing.TB
	store *store.Store
}

// NewPast makes the keys of a server and an admin.
func NewPast(t testing.TB) *Past {
	testenv.FullRun(t, "the built programs")
	p := &Past{Admin: NewAdmin(t), Data: t.TempDir(), t: t}
	p.store = testfleet.Must(store.Open(t.Context(), cmp.Or(os.Getenv("POLICY_SERVER_DATABASE"), filepath.Join(p.Data, "policy.db"))))
	t.Cleanup(func() { _ = p.store.Close() })
	testenv.Check(t, p.store.MakeServerKey(t.Context(), 1))
	home, passphrase := admin.Home(p.Admin.Home), func(bool) ([]byte, error) { return []byte(Passphrase), nil }
	key := testfleet.Must(home.NewKey(trust.PublisherKey, "", passphrase))
	testenv.Check(t, home.SaveKey(key))
	signer := testfleet.Must(key.Unseal(passphrase))
	p.Fleet = testfleet.New(t, signer, testfleet.Must(p.store.ServerKeys(t.Context()))[0])
	return p
}

// StoreReleases publishes the fleet's releases.
func (p *Past) StoreReleases() {
	testenv.Check(p.t, p.store.PutObjects(p.t.Context(), p.Objects()))
	for _, b := range p.Bundles {
		testenv.Check(p.t, p.store.PutBundle(p.t.Context(), b))
	}
	roots := p.Roots
	for i, r := range p.Releases {
		online := testfleet.Must(publish.SignOnline(r, 0, time.Now(), publish.OnlineLifetime, testfleet.Must(publish.NewSigner(p.Server))))
		release := api.Release{Version: r.Manifest.Version, Published: p.Published.Of(r.Manifest), Publisher: "admin", Signed: r.Signed}
		testenv.Check(p.t, p.store.Publish(p.t.Context(), int64(i), roots, release, online))
		roots = nil
	}
}

// StoreDevices enrols devices, with what they have attested.
func (p *Past) StoreDevices(devices ...*testfleet.Device) {
	examiner := &attest.Examiner{Releases: p.Catalog()}
	var jobs errgroup.Group
	for _, d := range devices {
		jobs.Go(func() error {
			receipt, delivery := testfleet.Must(d.Receipt.Receipt()), store.Delivery{Device: d.ID, Base: 1}
			for _, stored := range d.Attestations {
				a := store.Attested{Attestation: testfleet.Must(stored.Envelope.Attestation()), Stored: stored}
				delivery.Attestations, delivery.Summary = append(delivery.Attestations, a), fleet.Summarize(examiner, receipt.Device(), delivery.Summary, a)
			}
			err := p.store.Enrol(p.t.Context(), d.ID, d.Receipt, "", receipt.Joined)
			if err == nil {
				_, err = p.store.Deliver(p.t.Context(), delivery)
			}
			return err
		})
	}
	testenv.Check(p.t, jobs.Wait())
}

// Serve starts the server, and logs the admin in.
func (p *Past) Serve(args ...string) *Server {
	testenv.Check(p.t, p.store.Close())
	server := StartServer(p.t, p.Data, args...)
	p.Admin.Ctl("login", server.URL, "--token-file", server.TokenFile()).OK()
	return server
}
