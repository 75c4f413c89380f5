package inventory

import (
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

func TestADeviceThatMayStillBeWrongIsNotReplaced(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		edit     func(*Enrolment)
		replaced bool
	}{
		"in order":                   {func(*Enrolment) {}, true},
		"never reported":             {func(e *Enrolment) { e.Seen, e.Facts = nil, attest.Facts{} }, true},
		"failed":                     {func(e *Enrolment) { e.Seen.Failure = &attest.Failure{} }, false},
		"drifted":                    {func(e *Enrolment) { e.Seen.Drift = "edited" }, false},
		"in conflict":                {func(e *Enrolment) { e.Seen.Conflict = "outranked" }, false},
		"the other system of a boot": {func(e *Enrolment) { e.OS = bundle.Windows }, false},
		"its key was copied":         {func(e *Enrolment) { e.Facts.Serial = "SN99" }, false},
	} {
		old := Enrolment{
			ID: "old", Name: "pc", Serial: "SN12", OS: bundle.Linux, Joined: now.Add(-9 * time.Hour), Heard: now.Add(-8 * time.Hour),
			Facts: attest.Facts{Name: "pc", Serial: "sn-12"}, Seen: &attest.Observation{},
		}
		c.edit(&old)
		successor := Enrolment{ID: "new", Name: "PC", Serial: "SN12", OS: bundle.Linux, Joined: now.Add(-time.Hour), Heard: now}
		if replaced := Replaced([]Enrolment{successor, old}, now); replaced["old"].Equal(successor.Joined) != c.replaced || !replaced["new"].IsZero() {
			t.Errorf("%s: %v", name, replaced)
		}
	}
}

func TestDevicesThatJoinedInOneSecondBothCount(t *testing.T) {
	joined := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	devices := []Enrolment{{ID: "a", Name: "laptop", Joined: joined, Heard: joined}, {ID: "b", Name: "laptop", Joined: joined, Heard: joined}}
	if replaced := Replaced(devices, joined.Add(time.Minute)); len(replaced) != 0 {
		t.Errorf("replaced: %v", replaced)
	}
}
