package store_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/policyd/server/rollout"
	"example.com/policyd/server/store"
)

// race has eight replicas try one change, and checks that exactly one succeeds.
func race(t *testing.T, change func(replica int) error) {
	t.Helper()
	var replicas sync.WaitGroup
	var won atomic.Int32
	for replica := range 8 {
		replicas.Go(func() {
			if err := change(replica); err == nil {
				won.Add(1)
			} else if !errors.Is(err, store.ErrConflict) {
				t.Error(err)
			}
		})
	}
	if replicas.Wait(); won.Load() != 1 {
		t.Fatalf("%d replicas made the change", won.Load())
	}
}

func testARolloutStepAndItsNoticeHappenOnce(t *testing.T, data *store.Store) {
	ctx := t.Context()
	for revision := int64(1); revision <= 2; revision++ {
		race(t, func(replica int) error {
			state := rollout.State{Format: rollout.Format, Policy: 7, Revision: revision, Actor: fmt.Sprint(revision, "/", replica)}
			return data.StepRollout(ctx, "test", state, store.Notice{ID: state.Actor, Body: []byte("{}")})
		})
		state, stateErr := data.Rollout(ctx)
		due, dueErr := data.DueNotices(ctx, time.Now())
		if err := errors.Join(stateErr, dueErr); err != nil || len(due) != 1 || due[0].ID != state.Actor {
			t.Fatalf("stored %+v and queued %+v: %v", state, due, err)
		}
		race(t, func(int) error { return data.ClaimNotice(ctx, due[0], time.Now().Add(time.Hour)) })
	}
}
