package fleetsim

import (
	"crypto/ecdsa"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/trust"
)

// Resume returns a device that is enrolled already, and that continues its chain from its last report.
func (f *Fleet) Resume(server string, root *trust.Root, key *ecdsa.PrivateKey, last attest.Report, head bundle.Digest) (*Device, error) {
	client, err := pull.New(server, f.transport(), pull.Identity{Key: key, Fleet: root.Fleet, Group: last.Group})
	if err != nil {
		return nil, err
	}
	d := &Device{Device: bundle.Device{ID: last.Device, Group: last.Group}, Activity: last.Activity, fleet: f, key: key, client: client}
	d.status, d.position, d.since, d.head, d.holds.Head = last.Status, last.Position, last.Time, head, head
	d.trust(root)
	return d, nil
}
