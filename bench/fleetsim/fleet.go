// Package fleetsim simulates devices, for tests, benchmarks and the demo.
//
// Each has its own key, verifies releases with the real [pull.Client], and
// signs real attestations. It writes no files and runs no hooks: it reports
// what an intact install would read back, unless [Fleet.Fail] says otherwise.
package fleetsim

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/wire"
)

// joiners is how many devices join at once.
const joiners = 256

// Fleet is what its devices share, so that each stays small.
type Fleet struct {
	// Via carries every device's requests. Without HTTP/2 it needs a connection for each running device.
	Via http.RoundTripper
	// VerifyOnce spares a large fleet its share of the processors: devices that get the same reply to a poll share one verification.
	VerifyOnce bool
	// Directed makes devices hold blocks and grants.
	Directed bool
	// Fail, if set, returns why a device cannot install a bundle, or nil. Devices call it concurrently.
	Fail func(attest.Facts, *bundle.Index) error
	// Attested, if set, hears of each report that the server has acknowledged. Devices call it concurrently.
	Attested func(*Device, attest.Status)

	roots    shared[int64, []byte]
	releases shared[bundle.Digest, *release]
	bundles  shared[bundle.Digest, *installation]
	updates  shared[answer, verification]
}

type release struct {
	raw      []byte
	digest   bundle.Digest
	manifest *bundle.Manifest
}

// shared keeps one copy of what many devices have each verified.
type shared[K comparable, V any] struct{ values sync.Map }

func (s *shared[K, V]) get(key K, build func() V) V {
	value, ok := s.values.Load(key)
	if !ok {
		value, _ = s.values.LoadOrStore(key, build())
	}
	return value.(V)
}

// Join enrols n devices. facts describes each, by its number from 0; [Laptop] is one choice.
func (f *Fleet) Join(ctx context.Context, token wire.JoinToken, n int, facts func(int) attest.Facts) ([]*Device, error) {
	devices := make([]*Device, n)
	joins, ctx := errgroup.WithContext(ctx)
	joins.SetLimit(joiners)
	for i := range devices {
		joins.Go(func() (err error) {
			devices[i], err = f.join(ctx, token, facts(i))
			return err
		})
	}
	return devices, joins.Wait()
}

func (f *Fleet) join(ctx context.Context, token wire.JoinToken, facts attest.Facts) (*Device, error) {
	key, err := attest.NewKey()
	if err != nil {
		return nil, err
	}
	client, err := pull.New(token.Server, f.transport(), pull.Identity{Key: key, Fleet: token.Fleet, Group: token.Group})
	if err != nil {
		return nil, err
	}
	_, root, err := client.Join(ctx, token, facts)
	if err != nil {
		return nil, err
	}
	d := &Device{Device: bundle.Device{ID: attest.PublicKeyOf(key).DeviceID(), Group: token.Group}, fleet: f, key: key, client: client}
	d.status = attest.Status{Facts: facts, Group: token.Group}
	d.trust(root)
	return d, nil
}

// Run keeps devices in sync until ctx ends, with one goroutine for each.
func Run(ctx context.Context, devices []*Device) {
	var running sync.WaitGroup
	for _, d := range devices {
		running.Go(func() { d.Run(ctx) })
	}
	running.Wait()
}

// Laptop describes the machines of a usual company: half macOS, 40% Windows and 10% Linux.
func Laptop(i int) attest.Facts {
	facts := attest.Facts{Name: fmt.Sprintf("sim-%06d", i), Serial: fmt.Sprintf("SIM%07d", i), Agent: "simulated"}
	switch {
	case i%2 == 0:
		facts.OS, facts.OSVersion, facts.Arch = bundle.MacOS, "15.2", "arm64"
	case i%10 == 9:
		facts.OS, facts.OSVersion, facts.Arch = bundle.Linux, "Ubuntu 24.04", "amd64"
	default:
		facts.OS, facts.OSVersion, facts.Arch = bundle.Windows, "10.0.26100", "amd64"
	}
	return facts
}
