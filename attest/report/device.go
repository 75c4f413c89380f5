package report

import (
	"fmt"
	"math/bits"
	"strconv"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Device is one row of a report: a device, or a listed machine that never joined.
// Its state is that at the period's end, or when it was retired.
type Device struct {
	Name   string `json:"name"`
	Serial string `json:"serial"`
	attest.Verdict
	ID       bundle.DeviceID `json:"id,omitempty"`
	Group    string          `json:"group,omitempty"`
	OS       bundle.OS       `json:"os,omitempty"`
	Agent    string          `json:"agent,omitempty"`
	Unlisted bool            `json:"unlisted,omitempty"` // joined, but not in the company's list
	Joined   time.Time       `json:"joined,omitzero"`
	Retired  time.Time       `json:"retired,omitzero"`
	Heard    time.Time       `json:"heard,omitzero"`

	Release int64         `json:"release,omitempty"` // of the policy that it runs
	Bundle  bundle.Digest `json:"bundle,omitempty"`
	// Installed says that root last read back a signed bundle intact.
	Installed bool `json:"installed"`
	// SeenRunning says that a Copilot session started under that bundle's hooks.
	SeenRunning bool      `json:"seenRunning"`
	LastSession time.Time `json:"lastSession,omitzero"`
	Copilot     string    `json:"copilot,omitempty"`
	OldCopilot  bool      `json:"oldCopilot,omitempty"`

	Excepted   []bundle.Exception `json:"exceptionDetails,omitempty"` // all that it ran under in the period
	Outranking []attest.Source    `json:"outranking,omitempty"`       // all that it found in the period
	Drifts     []Drift            `json:"drifts,omitempty"`
	Faults     []Fault            `json:"chainFaults,omitempty"`

	// The rest is set only for a period.
	Outcome  Outcome   `json:"outcome,omitempty"`
	Time     Times     `json:"time,omitzero"`
	Lapses   []Stretch `json:"lapses,omitempty"` // why the outcome is Lapsed
	Timeline []Stretch `json:"-"`
}

// NeedsAttention reports whether an admin should look at the device.
func (d *Device) NeedsAttention() bool {
	return !d.State.Good() && d.Retired.IsZero() || d.Outcome == Lapsed || d.Outcome == Unknown || d.OldCopilot || d.Unlisted || len(d.Faults)+len(d.Drifts) > 0
}

// Outcome answers whether a device had the policy throughout a period.
type Outcome string

// The outcomes.
const (
	Throughout  Outcome = "throughout" // whenever observed, and it never went silent
	Partial     Outcome = "partial"    // as Throughout, but it joined or was retired within the period
	Lapsed      Outcome = "lapsed"     // failed, drifted, in conflict or overdue at some time
	Unknown     Outcome = "unknown"    // no lapse is on record, but it went silent or was never seen in compliance
	NeverJoined Outcome = "never-joined"
)

// Outcomes lists every outcome, best first.
func Outcomes() []Outcome { return []Outcome{Throughout, Partial, Unknown, Lapsed, NeverJoined} }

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

// Times divides enrolled time by what is known of it.
type Times struct {
	Compliant  Total `json:"compliantSeconds"`
	Excepted   Total `json:"exceptedSeconds"`
	Pending    Total `json:"pendingSeconds"`
	Breach     Total `json:"breachSeconds"`     // failed, drifted or in conflict
	Unobserved Total `json:"unobservedSeconds"` // silence included
}

func (t *Times) add(state attest.State, length time.Duration) {
	total := &t.Breach
	switch state {
	case attest.Compliant:
		total = &t.Compliant
	case attest.Excepted:
		total = &t.Excepted
	case attest.Pending:
		total = &t.Pending
	case Unobserved, attest.Silent:
		total = &t.Unobserved
	}
	*total += totalOf(length)
}

// Observed is the time that attestations cover.
func (t Times) Observed() Total { return t.Compliant + t.Excepted + t.Pending + t.Breach }

// InCompliance is the part of observed time in which what ran was what was signed.
func (t Times) InCompliance() Share {
	return Share{int64(t.Compliant + t.Excepted), int64(t.Observed())}
}

// Total is a sum of times in milliseconds, since a fleet's year overflows a time.Duration. In JSON it is seconds.
type Total int64

func totalOf(d time.Duration) Total { return Total(d.Round(time.Millisecond).Milliseconds()) }

// Seconds writes the total as a decimal number.
func (t Total) Seconds() string { return strconv.FormatFloat(float64(t)/1000, 'f', -1, 64) }

// MarshalJSON writes seconds.
func (t Total) MarshalJSON() ([]byte, error) { return []byte(t.Seconds()), nil }

func (t Total) String() string {
	switch s := int64(t) / 1000; {
	case t == 0:
		return "0"
	case s < 1:
		return fmt.Sprintf("%d ms", int64(t))
	case s < 120:
		return fmt.Sprintf("%d s", s)
	case s < 2*3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 48*3600:
		return fmt.Sprintf("%.1f h", float64(s)/3600)
	default:
		return fmt.Sprintf("%.1f days", float64(s)/86400)
	}
}

// Share is a count out of a whole.
type Share struct{ Count, Of int64 }

// Percent is rounded down to hundredths, so that 100 means all. A share of nothing is 0.
func (s Share) Percent() float64 {
	if s.Of == 0 {
		return 0
	}
	high, low := bits.Mul64(uint64(s.Count), 10_000)
	hundredths, _ := bits.Div64(high, low, uint64(s.Of))
	return float64(hundredths) / 100
}

// All reports whether there is something, and nothing is left out.
func (s Share) All() bool { return s.Of > 0 && s.Count == s.Of }

func (s Share) String() string { return strconv.FormatFloat(s.Percent(), 'f', -1, 64) + "%" }

// MarshalJSON writes both numbers and the percentage.
func (s Share) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"count":%d,"of":%d,"percent":%g}`, s.Count, s.Of, s.Percent()), nil
}
