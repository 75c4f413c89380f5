//go:build linux

package main

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

const (
	eventsPerDevice = 10
	// Each device has met rulesMet of the guard's rules. All have met the first.
	guardRules, rulesMet = 20, 4
	commonRule           = "rule-0"
	foreignFile          = "/etc/github-copilot/policy.d/scanner.json"
)

// script stores a fleet's past, and writes a device list that also has 1% of strangers.
// One device in 50 has drifted, one in 50 was reinstalled, and one in 10 has another product's hooks.
func (o *office) script(past *rig.Past, start time.Time, count int, workdays bool) {
	for _, n := range []time.Duration{-2, 30, 60} {
		past.Release(start.Add(n*day), "", past.Bundle(n.String()))
	}
	past.StoreReleases()
	machine := func(i int) (name, serial string) {
		return fmt.Sprintf("LT-%06X", i*7919%1000003), fmt.Sprintf("5CG%07d", i)
	}
	list := []byte("Device name,Serial number,Primary user UPN\n")
	for i := range count + count/100 {
		name, serial := machine(i)
		list = fmt.Appendf(list, "%s,%s,user%d@example.com\n", name, serial, i)
	}
	rig.WriteFiles(o, o.dir, map[string]string{"list.csv": string(list)})

	const batch = 1000
	var jobs errgroup.Group
	jobs.SetLimit(3)
	for from := 0; from < count; from += batch {
		jobs.Go(func() error {
			var devices []*testfleet.Device
			var uploads []store.Upload
			for i := from; i < min(from+batch, count); i++ {
				name, serial := machine(i)
				if i%50 == 25 {
					devices = append(devices, past.Join(name, serial, start.Add(-2*day)).Install(start.Add(-2*day)))
				}
				d := past.Join(name, serial, start.Add(-day))
				devices, uploads = append(devices, live(d, i, start, workdays)), append(uploads, madeUpUpload(d, i, count))
			}
			if past.StoreDevices(devices...); from == 0 {
				o.device, o.event = uploads[0].Device, uploads[0].Records[0]
			}
			var stored sync.WaitGroup
			for _, upload := range uploads {
				stored.Go(func() { testfleet.Must(past.Store.AddEvents(o.Context(), upload)) })
			}
			stored.Wait()
			return nil
		})
	}
	o.check(jobs.Wait())
}

func live(d *testfleet.Device, number int, start time.Time, workdays bool) *testfleet.Device {
	d.Install(start.Add(-day)).Session("1.0.102")
	for n := range 100 {
		midnight := start.Add(time.Duration(n) * day)
		if n == 30 || n == 60 {
			if !workdays {
				d.Until(midnight)
			}
			d.Install(midnight.Add(time.Second)).Session("1.0.102")
		}
		if workdays && n%7 < 5 {
			d.Run(midnight.Add(9*time.Hour), midnight.Add(17*time.Hour))
		}
	}
	d.Activity.Rules = map[string]attest.RuleCount{commonRule: {Denied: 1}}
	for n := range rulesMet - 1 {
		d.Activity.Rules[fmt.Sprint("rule-", 1+(number+n)%(guardRules-1))] = attest.RuleCount{Denied: 2, Logged: 7}
	}
	now := time.Now().Add(-time.Minute)
	if workdays {
		d.Run(now, now)
	} else {
		d.Until(now)
	}
	if number%10 == 0 {
		d.Status.Findings.Foreign = []attest.Source{{Path: foreignFile}}
		d.Report(now.Add(time.Second))
	}
	if number%50 == 0 {
		d.Tamper(now.Add(2 * time.Second))
	}
	return d
}

// madeUpUpload is a device's events. Those of the fleet cover four weeks.
func madeUpUpload(d *testfleet.Device, number, count int) store.Upload {
	at, run := time.Now().Add(-28*day/time.Duration(count)*time.Duration(count-number)), event.NewID()
	upload := store.Upload{
		Events: wire.Events{Upload: event.UploadAll, Sent: at}, Device: d.ID, Name: d.Status.Facts.Name, Group: bundle.DefaultGroup, Received: at, Retention: day,
	}
	for n := range int64(eventsPerDevice) {
		record := madeUpCall(number, at)
		record.Upload = event.Serial{Run: run, Number: n + 1}
		upload.Records = append(upload.Records, record)
	}
	first := &upload.Records[0]
	first.Decision, first.Outcome, first.Matches = event.Deny, event.Denied, []event.Match{{Rule: commonRule, Action: event.Deny}}
	return upload
}

// startRollout stages a release with the guard's rules, so that pages count the stages and the rules.
func (o *office) startRollout() {
	guard := "mode: deny\nrules:\n"
	for n := range guardRules {
		guard += fmt.Sprintf("  rule-%d: {program: [tool%[1]d], reason: It loses data}\n", n)
	}
	o.admin.Push(map[string]string{
		"managed-settings.json": `{"allowManagedHooksOnly": true}`,
		"guard.yaml":            guard, "policy.yaml": "rollout:\n  stages:\n    - {percent: 10, soak: 1h}\n    - {percent: 100, soak: 1h}\n",
	}, "--overwrite").OK()
}
