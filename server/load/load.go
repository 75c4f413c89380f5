// Package load bounds the memory and the time that devices can take, so that admins get through and the fleet converges.
//
// What it refuses, it refuses with an [Overload], which says when to come back.
package load

import (
	"context"
	"iter"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

const (
	// maxWork is how many requests may be queued, checked or waiting for the disk. Two cores clear it well within a device's patience.
	maxWork = 40_000
	// backlog is the work beyond which a push slows down, since each offer brings an attestation that costs far more.
	backlog = 2_000
	// workUnit is how many bytes count as one more request.
	workUnit = 16 << 10
	// turnsAtOnce is how many devices can be ahead of an admin in the scheduler.
	turnsAtOnce = 64
	// wakesAtOnce is how many polls are woken in one turn, so that attestations are served while a push goes out.
	wakesAtOnce = 64
	// Behind a backlog, a push pauses after each of those. The longest pause is short, so that a flood cannot stop it.
	shortestPause, longestPause = 5 * time.Millisecond, 100 * time.Millisecond
	// pollsPerCore is how many new polls join the queue. Most will only wait, so they give way to a push.
	pollsPerCore = 2
)

// Overload is a refusal to do something now.
type Overload struct {
	error
	RetryAfter time.Duration
}

func (o Overload) Unwrap() error { return o.error }

// Busy returns an [Overload] that spreads its callers' return between a time and ten seconds more.
func Busy(least time.Duration, cause string) error {
	err := problem.New(wire.CodeBusy, "try again shortly", "%s", cause)
	return Overload{err, least + rand.N(10*time.Second)}
}

// Queue gives devices the processors in turn, after everything else that is ready to run.
type Queue struct {
	work, polling atomic.Int64
	turns, polls  chan struct{}
	maxPolling    int64
}

// NewQueue returns an empty queue, in which a fleet of some size can line up to poll.
func NewQueue(devices int) *Queue {
	return &Queue{
		turns: make(chan struct{}, turnsAtOnce),
		polls: make(chan struct{}, pollsPerCore*runtime.GOMAXPROCS(0)), maxPolling: int64(max(devices, maxWork)),
	}
}

// AdmitPoll is [Queue.Admit] by a slower and longer lane, since a poll in line costs no more than one that is held.
func (q *Queue) AdmitPoll(ctx context.Context, size int, job func() error) error {
	if size > workUnit {
		return q.Admit(ctx, size, job)
	}
	defer q.polling.Add(-1)
	if q.polling.Add(1) > q.maxPolling {
		return errOverloaded()
	}
	q.polls <- struct{}{}
	q.turn()
	<-q.polls
	return q.Admit(ctx, size, job)
}

func errOverloaded() error { return Busy(time.Second, "the server has too much to do") }

// Admit runs a job on a request of some size when its turn comes, or refuses if too much is under way.
func (q *Queue) Admit(ctx context.Context, size int, job func() error) error {
	if q.work.Load() >= maxWork {
		return errOverloaded()
	}
	return q.Continue(size, func() error {
		q.turn()
		if err := ctx.Err(); err != nil {
			return err
		}
		return job()
	})
}

// Continue runs more of a request that was admitted, and counts it as under way.
func (q *Queue) Continue(size int, job func() error) error {
	units := int64(1 + size/workUnit)
	q.work.Add(units)
	defer q.work.Add(-units)
	return job()
}

// Pace counts from 0 to n, as fast as the polls of a push should be woken. It stops when ctx ends.
func (q *Queue) Pace(ctx context.Context, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && ctx.Err() == nil && yield(i); i++ {
			if (i+1)%wakesAtOnce != 0 {
				continue
			}
			for waited := time.Duration(0); q.work.Load() > backlog && waited < longestPause; waited += shortestPause {
				time.Sleep(shortestPause)
			}
			q.turn()
		}
	}
}

// turn admits a few goroutines in each round of Go's scheduler, which has no priorities of its own. It does not block while it holds a slot.
func (q *Queue) turn() {
	q.turns <- struct{}{}
	runtime.Gosched()
	<-q.turns
}
