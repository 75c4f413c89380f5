package main

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
)

// resume starts a rollout, a block, a grant and an approval, and wakes the laptops of the history, which then stay in sync.
func (d *demo) resume(past *history) {
	list := "Device name,Serial number,Primary user UPN\n"
	for i := range simulated + neverJoined {
		list += fmt.Sprintf("%s,%s,user-%03d@example.com\n", fleetsim.Laptop(i).Name, fleetsim.Laptop(i).Serial, i)
	}
	d.write("simulated-devices.csv", list)
	d.do("policyctl", "inventory", "add", "simulated-devices.csv", "--date", past.midnight(historyDays).Format(time.DateOnly))
	d.write("acme/instructions/demo.md", "Run the tests before you propose a commit.\n")
	d.do("policyctl", "push", "acme", "--yes", "--message", "Ask for tests before a commit")
	d.do("policyctl", "block", "--mcp", "notes", "--reason", "It leaks tokens (simulated)", "--yes")
	d.do("policyctl", "grant", "sql-drop", "--device", "sim-000021", "--device", "sim-000022", "--for", "2d", "--reason", "Schema migration (simulated)", "--yes")
	d.awaitApproval()
	if d.err != nil {
		return
	}
	full := map[string]bool{}
	for _, l := range past.laptops {
		full[l.Status.Facts.Name] = l.diskFull(0)
	}
	fleet := &fleetsim.Fleet{Via: &http.Transport{MaxIdleConnsPerHost: simulated}, VerifyOnce: true, Directed: true, Fail: func(facts attest.Facts, _ *bundle.Index) error {
		if full[facts.Name] {
			return errDiskFull
		}
		return nil
	}}
	var waking errgroup.Group
	waking.SetLimit(16)
	for _, l := range past.laptops {
		if l.awake(0) {
			waking.Go(func() error { return d.wake(fleet, past, l) })
		}
	}
	d.err = waking.Wait()
}

// awaitApproval leaves a change of keys that a second admin has yet to sign.
func (d *demo) awaitApproval() {
	second := &demo{ctx: d.ctx, dir: d.dir, home: "second-admin", err: d.err}
	key := second.do("policyctl", "keys", "new", "--name", "second-admin")
	d.err = second.err
	d.write("second-admin.pub", key)
	d.do("policyctl", "keys", "add", "second-admin.pub", "--yes")
	d.do("policyctl", "keys", "threshold", "publisher", "2", "--yes")
}

// wake returns once a laptop has reported. It then goes on until the demo ends.
func (d *demo) wake(fleet *fleetsim.Fleet, past *history, l *laptop) error {
	last := attest.Report{Position: attest.Position{Device: l.ID, Epoch: l.Epoch, Seq: l.Seq, Time: l.heard}, Status: l.Status, Activity: l.Activity}
	device, err := fleet.Resume(d.address, past.Roots.Latest(), l.Key, last, l.Head)
	if err != nil {
		return err
	}
	device.Tampered = l.tampered(0)
	sync := func(wait time.Duration) error {
		if err := device.Sync(d.ctx, wait); err != nil {
			return err
		}
		return device.Upload(d.ctx, nil) // says that it has no more events
	}
	if err := sync(0); err != nil {
		return err
	}
	go func() {
		for d.ctx.Err() == nil {
			if sync(5*time.Minute) != nil {
				time.Sleep(time.Second)
			}
		}
	}()
	return nil
}
