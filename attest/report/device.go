package report

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Device is one row of a report: a device, or a listed machine that has none.
// Its state is that at the period's end, or when it was retired.
type Device struct {
	Name   string `json:"name"`
	Serial string `json:"serial"`
	Owner  string `json:"owner,omitempty"` // by the device list
	attest.Verdict
	ID       bundle.DeviceID `json:"id,omitempty"`
	Group    string          `json:"group,omitempty"`
	OS       bundle.OS       `json:"os,omitempty"`
	Agent    string          `json:"agent,omitempty"`
	Unlisted bool            `json:"unlisted,omitempty"` // joined, but not in the company's list
	Joined   time.Time       `json:"joined,omitzero"`
	Retired  time.Time       `json:"retired,omitzero"`   // when it left the fleet
	Revoked  bool            `json:"revoked,omitempty"`  // it left by a signed revocation
	Replaced bool            `json:"replaced,omitempty"` // it left when its machine joined again
	Heard    time.Time       `json:"heard,omitzero"`

	Release int64         `json:"release,omitempty"` // of the policy that it runs
	Bundle  bundle.Digest `json:"bundle,omitempty"`
	// Installed says that root last read back a signed bundle intact.
	Installed bool `json:"installed"`
	// SeenRunning says that a session started under that bundle's hooks or, within a period, under an earlier one's.
	SeenRunning bool           `json:"seenRunning"`
	LastSession time.Time      `json:"lastSession,omitzero"`
	Copilot     string         `json:"copilot,omitempty"`
	OldCopilot  bool           `json:"oldCopilot,omitempty"`
	Clients     attest.Clients `json:"clients,omitempty"` // at the period's end

	Excepted   []bundle.Exception `json:"exceptionDetails,omitempty"` // all that it ran under in the period
	Outranking []attest.Source    `json:"outranking,omitempty"`       // all that it found in the period
	Drifts     []Drift            `json:"drifts,omitempty"`
	Faults     []Fault            `json:"chainFaults,omitempty"`

	// The rest is set only for a period.
	Outcome  Outcome   `json:"outcome,omitempty"`
	Time     Times     `json:"time,omitzero"`
	Lapses   []Stretch `json:"lapses,omitempty"` // why the outcome is Lapsed
	Timeline []Stretch `json:"-"`

	returns    map[int64]time.Time // when it went back from the policy of a staged release
	incomplete bool                // some of its evidence was left out
}

// NeedsAttention reports whether the machine needs attention at the period's end, or did not hold the policy in the period.
func (d *Device) NeedsAttention() bool {
	return d.Retired.IsZero() && d.Verdict.NeedsAttention(len(d.Clients.Ungoverned()) > 0) || d.Outcome == Lapsed || d.Outcome == Unknown
}

// section returns the part of a report that lists the device.
func (d *Device) section() byte {
	switch {
	case d.NeedsAttention():
		return attentionKey
	case d.OldCopilot || d.Unlisted && !d.Replaced || len(d.Faults)+len(d.Drifts) > 0:
		return remarksKey
	}
	return inOrderKey
}

// departure says how and when the device left the fleet.
func (d *Device) departure() string {
	if d.Revoked {
		return "revoked " + stamp(d.Retired)
	}
	if d.Replaced {
		return "replaced " + stamp(d.Retired)
	}
	return "retired " + stamp(d.Retired)
}

// Outcome answers whether a device had the policy throughout a period.
type Outcome string

// The outcomes.
const (
	Throughout  Outcome = "throughout" // whenever observed, and it never went silent
	Partial     Outcome = "partial"    // as Throughout, but it joined or was retired within the period
	Lapsed      Outcome = "lapsed"     // failed, drifted, in conflict or overdue at some time
	Unknown     Outcome = "unknown"    // no lapse is on record, but it went silent or was never seen in compliance
	Left        Outcome = "left"       // a listed machine whose device left the fleet before the period
	NeverJoined Outcome = "never-joined"
)

// Outcomes lists every outcome, best first.
func Outcomes() []Outcome { return []Outcome{Throughout, Partial, Unknown, Lapsed, Left, NeverJoined} }

// Held reports whether the device had the policy for as long as it was enrolled.
func (o Outcome) Held() bool { return o == Throughout || o == Partial }

// Unobserved is the state of a stretch in which a device was off or unheard, but not yet silent.
const Unobserved attest.State = "unobserved"

// Stretch is a time in which a device's verdict did not change.
type Stretch struct {
	Period
	attest.Verdict
	Release int64 `json:"release,omitempty"`
}

// Drift is one change to installed policy, and how long it lasted.
type Drift struct {
	attest.Drift
	ToRepair *Total `json:"secondsToRepair,omitempty"` // nil if it was not repaired within the period
}
