package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/policyd/server/load"
)

// waitingPolls are those that are held. After a change it wakes only the ones that have an answer.
type waitingPolls struct {
	changes <-chan struct{}
	queue   *load.Queue

	mu    sync.Mutex
	polls map[*openPoll]struct{}
	round atomic.Int64 // how often it has looked at them
}

func (w *waitingPolls) add(poll *openPoll) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polls[poll] = struct{}{}; poll.round != w.round.Load() { // it has missed a change
		poll.woken.send()
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.polls, poll)
	}
}

func (w *waitingPolls) beginRound() []*openPoll {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.round.Add(1)
	return slices.AppendSeq(make([]*openPoll, 0, len(w.polls)), maps.Keys(w.polls))
}

// wake runs until ctx ends. It goes in the order of the devices' ids, so that the reports of one commit share pages of the database's indexes.
func (w *waitingPolls) wake(ctx context.Context, due func(*openPoll) bool) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changes:
		}
		polls := slices.DeleteFunc(w.beginRound(), func(poll *openPoll) bool { return !due(poll) })
		slices.SortFunc(polls, func(a, b *openPoll) int { return cmp.Compare(a.device, b.device) })
		for i := range w.queue.Pace(ctx, len(polls)) {
			polls[i].woken.send()
			polls[i] = nil // it would otherwise stay in memory to the end of a push
		}
	}
}
