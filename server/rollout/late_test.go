package rollout_test

import (
	"testing"
	"time"

	"example.com/policyd/admin/staging"
	"example.com/policyd/bundle"
	"example.com/policyd/server/rollout"
)

func TestNoStageOpensThatAHaltCouldNotTakeBack(t *testing.T) {
	w := company()
	w.begin(everyone("new"), false)
	for _, action := range []rollout.Action{rollout.Pause, rollout.Resume} {
		if err := w.act(action); err != nil {
			t.Fatal(err)
		}
		w.pass(15 * day)
	}
	w.expect(t, rollout.Running, 0, 20)
	if gate := w.state.Gate(w.manifest.Rollout, w.counts(), w.now); gate.Wait != rollout.ForPromotion {
		t.Errorf("it waits for %q", gate.Wait)
	}

	w.publish(func(draft *bundle.Manifest) { staging.Promote(draft, 1) })
	w.pass(30 * time.Minute)
	w.expect(t, rollout.Running, 1, 100)
	if err := w.act(rollout.Stop); err != nil {
		t.Fatal(err)
	}
	w.pass(30 * time.Minute)
	w.expect(t, rollout.Halted, 1, 0)
}
