package fleet

import (
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/store"
)

func TestWhomDirectivesCanReach(t *testing.T) {
	copilot := []string{"copilot"}
	for name, c := range map[string]struct {
		seen attest.Observation
		want bool
	}{
		"governed":        {attest.Observation{Guard: bundle.GuardLogging, Present: copilot, Governed: copilot}, true},
		"no guard":        {attest.Observation{Present: copilot, Governed: copilot}, false},
		"in conflict":     {attest.Observation{Guard: bundle.GuardLogging, Governed: copilot, Conflict: "disableAllHooks"}, false},
		"ungoverned":      {attest.Observation{Guard: bundle.GuardLogging, Present: []string{"claude"}, Governed: copilot}, false},
		"after a restore": {attest.Observation{Present: copilot, Governed: []string{}, Unexamined: true}, true},
	} {
		if got := (&Member{Summary: &store.Summary{LiveRelease: 1, Seen: c.seen}}).derived().directable; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
