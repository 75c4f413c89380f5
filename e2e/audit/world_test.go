// Package audit_test puts an auditor's questions to the real programs, over a database with a scripted past.
package audit_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"example.com/policyd/admin"
	"example.com/policyd/internal/rig"
	"example.com/policyd/internal/testfleet"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/publish"
)

const day = 24 * time.Hour

// world is a server's data folder and an admin's home.
type world struct {
	*testfleet.Fleet
	t     testing.TB
	dir   string
	store *store.Store
}

func newWorld(t testing.TB, dir string) *world {
	w := &world{t: t, dir: dir}
	w.check(os.MkdirAll(w.path("data"), 0o700))
	w.store = testfleet.Must(store.Open(t.Context(), cmp.Or(os.Getenv("POLICY_SERVER_DATABASE"), w.path("data/policy.db"))))
	t.Cleanup(func() { _ = w.store.Close() })
	w.check(w.store.MakeServerKey(t.Context(), 1))
	key := testfleet.Must(admin.Home(w.path("home")).NewKey(admin.PublisherKey, []byte(rig.Passphrase)))
	signer := testfleet.Must(key.Unlock(func(bool) ([]byte, error) { return []byte(rig.Passphrase), nil }))
	w.Fleet = testfleet.New(t, signer, testfleet.Must(w.store.ServerKeys(t.Context()))[0])
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, filepath.FromSlash(name)) }

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) storeReleases() {
	for _, b := range w.Bundles {
		w.check(w.store.PutBundle(w.t.Context(), b))
	}
	roots := w.Roots
	for i, r := range w.Releases {
		online := testfleet.Must(publish.SignOnline(r, 0, time.Now(), publish.OnlineLifetime, testfleet.Must(publish.NewSigner(w.Server))))
		w.check(w.store.Publish(w.t.Context(), int64(i), roots, api.Release{Version: r.Manifest.Version, Published: r.Manifest.Created, Publisher: "admin", Signed: r.Signed}, online))
		roots = nil
	}
}

func (w *world) storeDevices(devices ...*testfleet.Device) {
	var deliveries []store.Delivery
	for _, d := range devices {
		w.check(w.store.Enrol(w.t.Context(), d.ID, d.Receipt, "", testfleet.Must(d.Receipt.Receipt()).Joined))
		for _, a := range d.Attestations {
			attested := store.Attested{Attestation: testfleet.Must(a.Envelope.Attestation()), Envelope: a.Envelope}
			deliveries = append(deliveries, store.Delivery{Device: d.ID, Received: a.Received, Attestations: []store.Attested{attested}})
		}
	}
	w.check(w.store.Deliver(w.t.Context(), deliveries))
}

// serve starts the server and logs in.
func (w *world) serve() *rig.Server {
	server := rig.StartServer(w.t, w.path("data"))
	w.ctl(0, "login", server.URL, "--token-file", server.TokenFile())
	return server
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := rig.Command(w.t, []string{"POLICYCTL_HOME=" + w.path("home"), "POLICYCTL_PASSPHRASE=" + rig.Passphrase}, "policyctl", args...)
	cmd.Dir = w.dir
	return cmd
}

// ctl runs policyctl, and checks its exit code.
func (w *world) ctl(code int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	result := rig.Run(w.t, w.command(args...)).Expect(code)
	return result.Stdout, result.Stderr
}

func (w *world) write(name, content string) {
	rig.WriteFiles(w.t, w.dir, map[string]string{name: content})
}
