package bundle_test

import (
	"encoding/json"
	"testing"

	"example.com/policyd/bundle"
)

func TestARolloutMustFitItsRelease(t *testing.T) {
	policy := bundle.Policy{Groups: map[string]bundle.Group{bundle.DefaultGroup: {Timeline: bundle.Timeline{{Bundle: bundle.Sum(nil)}}}}}
	for _, c := range []struct {
		next             int64
		stages, promoted int
		valid            bool
	}{{2, 2, 1, true}, {3, 2, 1, false}, {2, 2, 2, false}, {2, 2, -1, false}, {2, 0, 0, false}} {
		plan := &bundle.Rollout{Next: policy, Stages: make([]bundle.Stage, c.stages), Promoted: c.promoted}
		plan.Next.Version = c.next
		encoded, _ := json.Marshal(bundle.Manifest{Format: bundle.Format, Version: 2, Current: policy, Rollout: plan})
		if _, err := bundle.ParseManifest(encoded); (err == nil) != c.valid {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
