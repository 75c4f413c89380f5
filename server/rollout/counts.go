package rollout

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Limits of a list of failures.
const (
	maxFailures = 100
	maxExamples = 3
)

// Device is what the server knows of a device that enforces policy.
type Device struct {
	bundle.Device
	Name   string
	OS     bundle.OS // with Arch, as it enrolled
	Arch   string
	Heard  time.Time
	Silent bool
	Seen   *attest.Observation // nil before its first report

	Periods attest.Periods
}

// Kind is a set of devices that are likely to fail together.
type Kind struct {
	OS    bundle.OS `json:"os"`
	Arch  string    `json:"arch"`
	Group string    `json:"group"`
}

func (d Device) kind(plan *bundle.Rollout) Kind {
	return Kind{d.OS, d.Arch, plan.Next.GroupOf(d.Device)}
}

func (k Kind) String() string { return fmt.Sprintf("%s/%s in group %s", k.OS, k.Arch, k.Group) }

func (k Kind) compare(other Kind) int { return cmp.Compare(k.String(), other.String()) }

// Tally counts devices by what they have said of the next policy.
type Tally struct {
	Installed int `json:"installed"`
	Failed    int `json:"failed"`
	Conflict  int `json:"conflict"` // installed, but another source outranks the settings that changed
	Awaited   int `json:"awaited"`  // awake, with nothing to say yet
	Dropped   int `json:"dropped"`  // awake when the stage opened, and quiet since
	Asleep    int `json:"asleep"`
	Silent    int `json:"silent"`
}

// Reported counts the devices that have tried the next policy.
func (t Tally) Reported() int { return t.Installed + t.Failed + t.Conflict }

// Total counts all the devices.
func (t Tally) Total() int { return t.Reported() + t.Awaited + t.Dropped + t.Asleep + t.Silent }

func (t *Tally) add(other Tally) {
	t.Installed += other.Installed
	t.Failed += other.Failed
	t.Conflict += other.Conflict
	t.Awaited += other.Awaited
	t.Dropped += other.Dropped
	t.Asleep += other.Asleep
	t.Silent += other.Silent
}

// Failure is the devices of one kind that failed in one way.
type Failure struct {
	Kind            Kind     `json:"kind"`
	problem.Summary          // as one of them put it
	Devices         int      `json:"devices"`
	Examples        []string `json:"examples"` // names, each with the start of its id
}

// Counts sums up the devices whose bundle a rollout changes. The others prove nothing about it.
type Counts struct {
	Sizes map[Kind]int // of all stages

	// These leave out the kinds that are held back.
	Stages   []Tally         // each without the stages before it
	Kinds    map[Kind]*Tally // of the open stages
	Failures []Failure       // of the open stages, commonest first
	TooOld   []Failure       // of all stages; these devices are in no tally

	Denials     Denials // of the open stages
	KindDenials map[Kind]Denials
}

// SameSettings reports whether two bundles give a system the same settings.
type SameSettings func(a, b bundle.Digest, system bundle.OS) bool

// Placement says where a rollout counts one device.
type Placement struct {
	Kind             Kind
	Stage            int
	Tally            Tally // empty if it is too old or held back
	TooOld, HeldBack bool

	current bundle.Timeline
}

// Place returns a device's placement, or false if the rollout does not change its bundle.
func (s State) Place(m *bundle.Manifest, d Device, sameSettings SameSettings, now time.Time) (at Placement, concerned bool) {
	plan := m.Rollout
	current, next := m.Current.TimelineOf(d.Device).From(now), plan.Next.TimelineOf(d.Device).From(now)
	if len(next) == 0 || len(current) > 0 && current[0].Bundle == next[0].Bundle {
		return at, false
	}
	at = Placement{Kind: d.kind(plan), TooOld: d.Seen != nil && d.Seen.TooOld(), current: current}
	if at.HeldBack = s.holdsBack(at.Kind); at.TooOld || at.HeldBack {
		return at, true
	}
	at.Stage, at.Tally = plan.StageOf(d.Device), s.classify(d, now)
	if at.Tally.Installed > 0 && d.Seen.Conflict != "" && (len(current) == 0 || !sameSettings(current[0].Bundle, next[0].Bundle, d.OS)) {
		at.Tally = Tally{Conflict: 1}
	}
	return at, true
}

// Count sorts devices by stage, kind and what they have reported.
func Count(m *bundle.Manifest, s State, devices iter.Seq[Device], sameSettings SameSettings, now time.Time) Counts {
	plan := m.Rollout
	counts := Counts{Sizes: map[Kind]int{}, Stages: make([]Tally, len(plan.Stages)), Kinds: map[Kind]*Tally{}, KindDenials: map[Kind]Denials{}}
	failed, tooOld := failures{}, failures{}
	for d := range devices {
		at, concerned := s.Place(m, d, sameSettings, now)
		if !concerned {
			continue
		}
		kind, stage, one := at.Kind, at.Stage, at.Tally
		if at.TooOld { // it cannot try the release, so it neither holds up nor halts the rollout
			tooOld.add(kind, d)
			continue
		}
		if counts.Sizes[kind]++; at.HeldBack {
			continue
		}
		counts.Stages[stage].add(one)
		if stage > s.Stage {
			continue
		}
		if counts.Kinds[kind] == nil {
			counts.Kinds[kind] = new(Tally)
		}
		if counts.Kinds[kind].add(one); one.Failed > 0 {
			failed.add(kind, d)
		} else if one.Installed+one.Conflict > 0 {
			counts.countCalls(plan, s, d, at.current)
		}
	}
	counts.Failures, counts.TooOld = failed.sorted(), tooOld.sorted()
	return counts
}

// commonestFailures returns as many failures as a status or a stored state has room for.
func (c Counts) commonestFailures() []Failure { return c.Failures[:min(len(c.Failures), maxFailures)] }

// mostlyInstalled reports whether the next policy is on most of the devices that have reported or are awake.
func (t Tally) mostlyInstalled() bool { return t.Installed+t.Conflict > t.Failed+t.Awaited }

// stageReached returns the last stage that the devices show to have been open.
func (c Counts) stageReached() int {
	for i, tally := range slices.Backward(c.Stages) {
		if tally.mostlyInstalled() {
			return i
		}
	}
	return 0
}

// classify returns the tally of one device.
func (s State) classify(d Device, now time.Time) Tally {
	switch seen := d.Seen; {
	// A file that another program holds open says nothing about the release, and the device tries again.
	case seen != nil && seen.Failure != nil && seen.Failure.Code != platform.CodeInUse && seen.Failure.Policy == s.Policy && d.Heard.After(s.Resumed):
		return Tally{Failed: 1}
	case seen != nil && seen.Failure == nil && seen.Policy == s.Policy && seen.Drift == "":
		return Tally{Installed: 1}
	case d.Silent:
		return Tally{Silent: 1}
	case now.Sub(d.Heard) < attest.MaxGap:
		return Tally{Awaited: 1}
	case s.Opened.Sub(d.Heard) < attest.MaxGap:
		return Tally{Dropped: 1}
	}
	return Tally{Asleep: 1}
}

// open sums the open stages.
func (c Counts) open() (all Tally) {
	for _, tally := range c.Kinds {
		all.add(*tally)
	}
	return all
}

type failureKey struct {
	kind Kind
	code problem.Code
}

type failures map[failureKey]*Failure

func (f failures) add(kind Kind, d Device) {
	key := failureKey{kind, d.Seen.Failure.Code}
	if f[key] == nil {
		f[key] = &Failure{Kind: kind, Summary: d.Seen.Failure.Summary}
	}
	failure := f[key]
	if failure.Devices++; failure.Devices <= maxExamples {
		failure.Examples = append(failure.Examples, fmt.Sprintf("%s (%.12s)", d.Name, d.ID))
	}
}

func (f failures) sorted() (all []Failure) {
	for _, failure := range f {
		all = append(all, *failure)
	}
	slices.SortFunc(all, func(a, b Failure) int {
		return cmp.Or(b.Devices-a.Devices, a.Kind.compare(b.Kind), cmp.Compare(a.Code, b.Code))
	})
	return all
}
