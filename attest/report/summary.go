package report

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/internal/times"
)

// Summary is a report without its devices.
type Summary struct {
	Format int `json:"format"`
	Period
	Source      Source          `json:"source"`
	SilentAfter Total           `json:"silentAfterSeconds"`
	Grace       Total           `json:"graceSeconds"`
	MinCopilot  string          `json:"minCopilot,omitempty"`
	Inventory   *inventory.Info `json:"inventory,omitempty"`
	Fleet       Fleet           `json:"fleet"`
	Trend       []Interval      `json:"trend,omitempty"`
	Changes     []Change        `json:"changes"`
	Controls    []Support       `json:"controls"`
	Limits      []string        `json:"limits"`

	rollouts map[int64]*Rollout // of Changes, by release
}

// Source says why a report should be believed.
type Source struct {
	Root string    `json:"root"` // the fingerprint of the trust root
	AsOf time.Time `json:"asOf"` // when the server gave out the evidence
	// SealedBy names who sealed the archive, if every signature in it was checked offline.
	SealedBy []string `json:"sealedBy,omitempty"`
}

// Fleet holds the figures for all machines, as package inventory defines them. Those of states are of the period's end.
type Fleet struct {
	// Coverage counts the machines that run what was signed for them. States adds up to its whole.
	Coverage Share                `json:"coverage"`
	States   map[attest.State]int `json:"states"`
	// Listed is the headline for the rows of the device list alone, so that unlisted devices cannot make up for them.
	Listed *Share `json:"listed,omitempty"`
	// NoRecords says that no device was enrolled or, in a period, observed. The shares then measure nothing.
	NoRecords bool `json:"noRecords,omitempty"`

	// NeedAttention counts the rows for which [Device.NeedsAttention] holds.
	NeedAttention int     `json:"needAttention"`
	Running       Running `json:"running,omitempty"`

	Replaced    int `json:"replaced"`
	Overdue     int `json:"overdue"`
	Installed   int `json:"installed"`
	SeenRunning int `json:"seenRunning"`
	OnlyLogging int `json:"onlyLogging"`
	OldCopilot  int `json:"oldCopilot"`
	Unlisted    int `json:"unlisted"`
	Excepted    int `json:"withExceptions"`
	Outranked   int `json:"withOutrankingSources"`
	Irregular   int `json:"withChainFaults"`

	// Ungoverned counts the devices with a coding agent that the policy does not govern.
	Ungoverned int                 `json:"withUngovernedClients"`
	Clients    attest.FleetClients `json:"clients,omitempty"`

	Drifts DriftTotals `json:"drifts"`

	// The rest is set only for a period. Outcomes counts machines, also those that left in it, and Held those that are throughout or partial.
	Held     *Share          `json:"held,omitempty"`
	Outcomes map[Outcome]int `json:"outcomes,omitempty"`
	Time     Times           `json:"time,omitzero"`
}

// Headline is the figure that a threshold applies to: Held for a period, and Coverage for an instant.
func (f *Fleet) Headline() Share {
	if f.Held != nil {
		return *f.Held
	}
	return f.Coverage
}

func (f *Fleet) lacksRecords() bool {
	if f.Held == nil {
		return f.Coverage.Of == int64(f.States[attest.Unenrolled])
	}
	return f.Time.Observed() == 0 && f.Held.Count == 0 && f.Outcomes[Lapsed] == 0
}

// DriftTotals sums up the drifts.
type DriftTotals struct {
	Count   int   `json:"count"`
	Open    int   `json:"open"`
	Mean    Total `json:"meanSecondsToRepair"`
	Longest Total `json:"longestSecondsToRepair"`
	sum     Total
}

// Interval is the fleet's time in one day, or in another even part of the period.
type Interval struct {
	Period
	Time Times `json:"time"`
}

const maxIntervals = 120

func newSummary(catalog *Catalog, o Options) Summary {
	s := Summary{
		Format: Version, Period: o.Period, MinCopilot: o.MinCopilot, Changes: catalog.changes(o.Period), Limits: limits(),
		SilentAfter: totalOf(o.Thresholds.SilentAfter), Grace: totalOf(o.Thresholds.Grace),
		Fleet: Fleet{States: map[attest.State]int{}, Clients: attest.FleetClients{}, Running: Running{}}, rollouts: map[int64]*Rollout{},
	}
	for _, change := range s.Changes {
		s.rollouts[change.Release] = change.Rollout
	}
	for _, state := range attest.States() {
		s.Fleet.States[state] = 0
	}
	if o.Inventory != nil {
		s.Inventory = &o.Inventory.Info
	}
	if o.Instant() {
		return s
	}
	s.Fleet.Held, s.Fleet.Outcomes = new(Share), map[Outcome]int{}
	for _, outcome := range Outcomes() {
		s.Fleet.Outcomes[outcome] = 0
	}
	length, step := o.To.Sub(o.From), time.Hour
	if length > maxIntervals*step {
		step = 24 * time.Hour * ((length-1)/(maxIntervals*24*time.Hour) + 1)
	}
	for t := o.From; t.Before(o.To); t = t.Add(step) {
		s.Trend = append(s.Trend, Interval{Period: Period{t, times.Earlier(t.Add(step), o.To)}})
	}
	return s
}

// add counts a device in all but the shares and outcomes, which are of machines.
func (s *Summary) add(d *Device) {
	f := &s.Fleet
	count := func(n *int, yes bool) {
		if yes {
			*n++
		}
	}
	if d.Retired.IsZero() {
		f.States[d.State]++
		count(&f.Overdue, d.Overdue)
		count(&f.Installed, d.Installed)
		count(&f.SeenRunning, d.SeenRunning)
		count(&f.OnlyLogging, d.OnlyLogs())
		count(&f.OldCopilot, d.OldCopilot)
		count(&f.Unlisted, d.Unlisted)
		count(&f.Ungoverned, len(d.Clients.Ungoverned()) > 0)
		f.Clients.Add(d.Clients, 1)
	}
	f.Running.Add(d)
	s.addToRollouts(d)
	count(&f.Excepted, len(d.Excepted) > 0)
	count(&f.Outranked, len(d.Outranking) > 0)
	count(&f.Irregular, len(d.Faults) > 0)
	for _, drift := range d.Drifts {
		f.Drifts.add(drift)
	}
	i := 0
	for _, stretch := range d.Timeline {
		f.Time.add(stretch.Verdict, stretch.To.Sub(stretch.From))
		for from := stretch.From; from.Before(stretch.To); {
			for !s.Trend[i].To.After(from) {
				i++
			}
			to := times.Earlier(stretch.To, s.Trend[i].To)
			s.Trend[i].Time.add(stretch.Verdict, to.Sub(from))
			from = to
		}
	}
}

func (t *DriftTotals) add(d Drift) {
	if t.Count++; d.ToRepair == nil {
		t.Open++
		return
	}
	t.sum, t.Longest = t.sum+*d.ToRepair, max(t.Longest, *d.ToRepair)
	t.Mean = t.sum / Total(t.Count-t.Open)
}
