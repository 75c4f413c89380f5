package load

import (
	"fmt"
	"runtime/debug"
	"time"
)

// workerIdle is how long a worker waits for another job.
const workerIdle = 5 * time.Second

// Workers runs jobs on goroutines that it reuses. Signatures, JSON and SQL need a deep stack,
// which each request would otherwise grow anew, and a poll would keep while it waits.
type Workers struct{ jobs chan *task }

type task struct {
	run  func() error
	done chan error
}

// NewWorkers returns a pool that starts a worker whenever none is idle.
func NewWorkers() *Workers { return &Workers{jobs: make(chan *task)} }

// Run returns a job's error. A panic is an error too, since net/http recovers only those of its own goroutines.
func (w *Workers) Run(job func() error) error {
	t := &task{job, make(chan error, 1)}
	select {
	case w.jobs <- t:
	default:
		go w.work(t)
	}
	return <-t.done
}

func (w *Workers) work(t *task) {
	for idle := time.NewTimer(workerIdle); ; {
		t.done <- t.recovering()
		idle.Reset(workerIdle)
		select {
		case t = <-w.jobs:
		case <-idle.C:
			return
		}
	}
}

func (t *task) recovering() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return t.run()
}
