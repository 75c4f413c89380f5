package main

import (
	"golang.org/x/sync/errgroup"

	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/internal/rig"
	"example.com/policyd/sync/wire"
)

func (r *run) join(company *rig.Company, fleet *fleetsim.Fleet, count int) []*fleetsim.Device {
	token, err := wire.ParseJoinToken(rig.ReadFile(r, company.JoinToken()))
	r.check(err)
	devices, err := fleet.Join(r.Context(), token, count, fleetsim.Laptop)
	r.check(err)
	return devices
}

// syncAll has each device install and attest once.
func (r *run) syncAll(devices []*fleetsim.Device) {
	var syncs errgroup.Group
	syncs.SetLimit(256)
	for _, d := range devices {
		syncs.Go(func() error { return d.Sync(r.Context(), 0) })
	}
	r.check(syncs.Wait())
}
