package rollout_test

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/admin/staging"
	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/rollout"
)

var epoch = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

// world is an admin, a server and devices, with no network between them and a clock of its own.
type world struct {
	now      time.Time
	manifest *bundle.Manifest
	state    rollout.State
	machines []*machine

	hooksOnly bool // no release changes the settings
}

type machine struct {
	rollout.Device
	asleep bool
	breaks func(bundle.Digest) bool
}

func newWorld(first bundle.Policy) *world {
	w := &world{now: epoch, manifest: &bundle.Manifest{}}
	w.publish(func(draft *bundle.Manifest) { staging.Replace(draft, first) })
	return w
}

// add enrols devices, spread evenly over the percentiles.
func (w *world) add(n int, system bundle.OS, group string) []*machine {
	for i := range n {
		id := bundle.DeviceID(fmt.Sprintf("%08x%024x", (uint64(i)<<32)/uint64(n)+1, len(w.machines)))
		m := &machine{Device: rollout.Device{Device: bundle.Device{ID: id, Group: group}, Name: fmt.Sprint(system, i), OS: system, Arch: "amd64"}}
		w.machines = append(w.machines, m)
		w.sync(m, false)
	}
	return w.machines[len(w.machines)-n:]
}

func (w *world) publish(edit func(*bundle.Manifest)) {
	draft := *w.manifest
	draft.Version, draft.Created = draft.Version+1, w.now
	edit(&draft)
	if w.manifest = &draft; draft.Rollout != nil && draft.Rollout.Next.Version != w.state.Policy {
		w.state = rollout.Start(draft.Rollout, w.now)
	}
}

func (w *world) reaches(m *machine) bool {
	return w.manifest.Rollout != nil && w.state.Reaches(w.manifest.Rollout, m.Device)
}

// sync does what policyd does with the server's word.
func (w *world) sync(m *machine, advance bool) {
	var seen attest.Observation
	if m.Seen != nil {
		seen = *m.Seen
	}
	seen.Release, seen.Failure = w.manifest.Version, nil
	selection, _ := bundle.Select(w.manifest, m.Device.Device, w.now)
	switch pick := selection.Pick(advance, seen.Policy); {
	case pick == nil:
	case pick.Bundle != seen.Bundle && m.breaks != nil && m.breaks(pick.Bundle):
		seen.Failure = &attest.Failure{Summary: problem.Summary{Code: "smoke-test", Cause: "the hook crashed"}, Policy: pick.Policy}
	default:
		seen.Policy, seen.Bundle = pick.Policy, pick.Bundle
	}
	m.Seen, m.Heard = &seen, w.now
}

func (w *world) counts() rollout.Counts {
	var devices []rollout.Device
	for _, m := range w.machines {
		m.Silent = w.now.Sub(m.Heard) > attest.DefaultThresholds().SilentAfter
		devices = append(devices, m.Device)
	}
	return rollout.Count(w.manifest, w.state, slices.Values(devices), w.sameSettings, w.now)
}

func (w *world) sameSettings(bundle.Digest, bundle.Digest, bundle.OS) bool { return w.hooksOnly }

func (w *world) step() {
	if w.manifest.Rollout != nil {
		w.state = w.state.Step(w.manifest.Rollout, w.counts(), w.now)
	}
}

// pass lets time go by, with the awake devices and an honest server at work.
func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.now = w.now.Add(max(10*time.Minute, d/100))
		for _, m := range w.machines {
			if !m.asleep {
				w.sync(m, w.reaches(m))
			}
		}
		w.step()
	}
}

func (w *world) act(action rollout.Action) (err error) {
	w.state, err = w.state.Apply(action, "an admin", w.counts(), w.now)
	return err
}

func (w *world) running(digest bundle.Digest) (n int) {
	for _, m := range w.machines {
		if m.Seen.Bundle == digest {
			n++
		}
	}
	return n
}

// policyOf gives each group a bundle.
func policyOf(bundles map[string]bundle.Digest) bundle.Policy {
	p := bundle.Policy{Groups: map[string]bundle.Group{}}
	for group, digest := range bundles {
		p.Groups[group] = bundle.Group{Timeline: bundle.Timeline{{Bundle: digest}}}
	}
	return p
}
