package main

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/testfleet"
)

const workday = 9 * time.Hour

var errDiskFull = problem.New("disk-full", "free some space", "no space left on device (simulated)")

// laptop is one simulated machine. Its number decides its habits and troubles.
type laptop struct {
	*testfleet.Device
	number   int
	client   string
	heard    time.Time
	uploaded event.Serial // of its last event
}

func (h *history) newLaptop(number int) *laptop {
	facts := fleetsim.Laptop(number)
	l := &laptop{number: number, client: []string{"copilot", "claude", "copilot", "codex", "copilot", "gemini", "copilot"}[number%7]}
	l.Device = h.Join(facts.Name, facts.Serial, h.morning(l.joinedDaysAgo()))
	facts.Agent = []string{"1.1.0", "1.1.0", "1.0.0"}[number%3]
	l.Status.Facts, l.Status.Present = facts, []string{l.client}
	if number%45 == 31 {
		l.Status.Present = append(l.Status.Present, "cursor") // which the policy does not govern
	}
	l.Activity.Rules = map[string]attest.RuleCount{}
	return l
}

func (l *laptop) identity() bundle.Device { return bundle.Device{ID: l.ID, Group: bundle.DefaultGroup} }

// joinedDaysAgo lets the last fifth of the fleet join over two weeks.
func (l *laptop) joinedDaysAgo() int { return historyDays - max(0, l.number-simulated*4/5)/4 }

func (l *laptop) diskFull(daysAgo int) bool {
	return daysAgo <= 13 && (l.number == 42 || l.number == 117)
}
func (l *laptop) tampered(daysAgo int) bool { return l.number%80 == 33 && daysAgo <= 2+l.number/40 }

// awake leaves out days off, a fortnight's holiday for some, and a few laptops that end up in a drawer.
func (l *laptop) awake(daysAgo int) bool {
	joined := l.joinedDaysAgo()
	holiday := l.number%12 == 5 && daysAgo >= 4+l.number/12 && daysAgo < 16+l.number/12
	drawer := l.number%50 == 27 && daysAgo < 10+l.number/25
	return daysAgo == joined || daysAgo < joined && !holiday && !drawer && (daysAgo+l.number)%29 != 0
}

// work signs one day's attestations, and returns its events.
func (l *laptop) work(daysAgo int, morning time.Time, latest *bundle.Manifest, index *bundle.Index) store.Upload {
	if l.Status.Release != latest.Version {
		l.install(daysAgo, latest.Version, index)
		l.Report(morning)
	}
	noon, evening := morning.Add(workday/2), morning.Add(workday)
	records := l.session(daysAgo, noon)
	l.Run(morning, noon)
	item := &l.Status.Findings.Items[0]
	switch drift := (attest.Drift{Kind: item.Kind, Path: item.Path, Change: "edited", Found: noon.Add(time.Second)}); {
	case l.tampered(daysAgo) && !l.tampered(daysAgo+1):
		item.SHA256 = bundle.Sum(nil)
		l.Report(drift.Found, drift)
	case (l.number+3*daysAgo)%97 == 0 && !l.tampered(daysAgo):
		drift.Repaired = drift.Found.Add(time.Second)
		l.Report(drift.Repaired, drift)
	}
	l.Until(evening)

	events := wire.Events{Upload: event.UploadAll, Sent: evening, After: l.uploaded, Records: records}
	for i := range records {
		l.uploaded = event.Serial{Run: "simulatedrun", Number: l.uploaded.Number + 1}
		records[i].Upload = l.uploaded
	}
	l.heard = evening
	return store.Upload{Events: events, Device: l.ID, Name: l.Status.Facts.Name, Group: latest.Current.GroupOf(l.identity()), Received: evening, Retention: day}
}

func (l *laptop) install(daysAgo int, release int64, index *bundle.Index) {
	status := &l.Status
	if status.Release, status.Live.Release = release, release; l.diskFull(daysAgo) {
		status.Failure = &attest.Failure{Summary: *problem.Summarize(errDiskFull), Policy: release, Bundle: index.Digest}
		return
	}
	status.Policy, status.Bundle, status.Findings = release, index.Digest, fleetsim.Installed(index, status.Facts.OS)
	if l.number%16 == 8 {
		status.Findings.Foreign = []attest.Source{{Path: "/simulated/policy.d/scanner.json", SHA256: bundle.Sum([]byte("scanner"))}}
	}
	if l.number%100 == 64 && daysAgo <= 24 {
		status.Findings.Conflicts = []attest.Source{{Path: "/simulated/Managed Preferences", Note: "managed preferences outrank the settings file"}}
	}
}

// state judges the laptop as the server did at a time.
func (l *laptop) state(examiner *attest.Examiner, latest *bundle.Manifest, at time.Time) attest.State {
	if l.heard.IsZero() {
		return attest.Unenrolled
	}
	device := l.identity()
	seen := examiner.Examine(device, &l.Status)
	return attest.Judge(attest.Case{Device: &device, Heard: l.heard, Seen: &seen, Latest: latest, Now: at}, attest.DefaultThresholds()).State
}
