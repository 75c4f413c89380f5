package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/policy"
	"example.com/policyd/server/store"
	"example.com/policyd/testkit/pastfleet"
	"example.com/policyd/testkit/testfleet"
)

const (
	simulated   = 240
	neverJoined = 6
	pilots      = 20
	historyDays = 35
	day         = 24 * time.Hour
)

// history is the simulated company's past: back-dated, and really signed by its admin's, server's and devices' keys.
type history struct {
	*pastfleet.Company
	demo    *demo
	laptops []*laptop
	now     time.Time
}

// script lets the demo run a script of package testfleet. A step fails only if the script is wrong, or the disk is full.
type script struct{}

func (script) Context() context.Context { return context.Background() }
func (script) Helper()                  {}
func (script) Fatal(args ...any)        { panic(fmt.Sprint(args...)) }

// writeHistory fills the database of a server that has yet to start.
func (d *demo) writeHistory() *history {
	fmt.Printf("\nSigning %d days of history for %d simulated devices.\n", historyDays, simulated)
	data := filepath.Join(d.dir, "data")
	d.err = os.Mkdir(data, 0o700)
	h := &history{demo: d, now: time.Now().UTC().Truncate(time.Second)}
	h.Company = pastfleet.New(script{}, filepath.Join(data, "policy.db"), admin.Home(filepath.Join(d.dir, d.home)), passphrase)
	defer h.Store.Close()
	for number := range simulated {
		h.laptops = append(h.laptops, h.newLaptop(number))
	}
	h.writeReleases()
	examiner := &attest.Examiner{Releases: h.Catalog()}
	for daysAgo := historyDays; daysAgo > 0; daysAgo-- {
		h.writeDay(daysAgo, examiner)
	}
	var devices []*testfleet.Device
	for _, l := range h.laptops {
		devices = append(devices, l.Device)
	}
	h.StoreDevices(devices...)
	return h
}

// morning is when a working day began.
func (h *history) morning(daysAgo int) time.Time { return h.midnight(daysAgo).Add(8 * time.Hour) }

// midnight is when a day began, in UTC as in reports.
func (h *history) midnight(daysAgo int) time.Time {
	return h.now.Truncate(day).Add(-time.Duration(daysAgo) * day)
}

// writeReleases takes the starter policy from logging to denying, by way of a pilot group.
func (h *history) writeReleases() {
	const guard = "packs: [git, infrastructure, databases, secrets]\naudit: {upload: all}\n"
	groups := "clients: [copilot, claude, codex, gemini]\ngroups:\n  pilot:\n    devices:\n"
	for _, l := range h.laptops[:pilots] {
		groups += fmt.Sprintf("      - %q\n", l.ID)
	}
	h.release(historyDays, "The starter policy", map[string]string{"guard.yaml": "mode: log\n" + guard})
	h.Check(os.MkdirAll(filepath.Join(h.demo.dir, "acme", "groups", "pilot"), 0o700))
	h.release(24, "Deny in the pilot group", map[string]string{
		"policy.yaml":             groups + "rollout:\n  stages:\n    - {groups: [pilot], soak: 4h}\n    - {percent: 25, soak: 4h}\n",
		"groups/pilot/guard.yaml": "mode: deny\n",
		"managed-settings.json":   `{"allowManagedHooksOnly": true}`,
	})
	h.release(12, "Deny everywhere", map[string]string{"guard.yaml": "mode: deny\n" + guard})
	h.StoreReleases()
}

// release edits the policy folder, and signs what it compiles to.
func (h *history) release(daysAgo int, message string, files map[string]string) {
	for name, content := range files {
		h.demo.write("acme/"+name, content)
	}
	h.Check(h.demo.err)
	at := h.morning(daysAgo).Add(-time.Minute)
	compiled := testfleet.Must(policy.Compile(filepath.Join(h.demo.dir, "acme"), at))
	if compiled.Bundles == nil {
		h.Check(fmt.Errorf("the policy does not compile: %v", compiled.Findings))
	}
	maps.Copy(h.Bundles, compiled.Bundles)
	h.Release(at, message, "", func(m *bundle.Manifest) {
		m.Current = compiled.Policy
		m.Current.Version, m.Current.Replaces = m.Version, m.Version-1
	})
}

// writeDay lets each laptop work, and adds the states that they have at the end of the day to the trend.
func (h *history) writeDay(daysAgo int, examiner *attest.Examiner) {
	ctx, morning := script{}.Context(), h.morning(daysAgo)
	var latest *bundle.Manifest
	for _, release := range h.Releases {
		if release.Manifest.Created.Before(morning) {
			latest = release.Manifest
		}
	}
	sample := store.Sample{Taken: h.midnight(daysAgo).Add(day - time.Minute), States: map[attest.State]int{attest.Unenrolled: neverJoined}}
	var uploads errgroup.Group
	for _, l := range h.laptops {
		if l.awake(daysAgo) {
			index := &h.Bundles[latest.Current.Choose(l.identity(), morning).Bundle].Index
			upload := l.work(daysAgo, morning, latest, index)
			uploads.Go(func() error {
				_, err := h.Store.AddEvents(ctx, upload)
				return err
			})
		}
		sample.States[l.state(examiner, latest, sample.Taken)]++
	}
	h.Check(uploads.Wait())
	h.Check(h.Store.AddSample(ctx, sample))
}
