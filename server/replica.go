package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/rollout"
	"example.com/policyd/server/store"
)

// replica is this process's copy of what every request needs from the database: the newest release, its rollout and the roster.
// Other processes may share the database, so whoever needs the latest calls [replica.catchUp] first.
type replica struct {
	store      *store.Store
	thresholds attest.Thresholds
	failureLog limitedLog

	fleet        *fleet.Fleet
	archive      *archive
	repository   atomic.Pointer[repository]
	rolloutState atomic.Pointer[rollout.State] // nil until a rollout has taken a step
	changed      signal                        // in a way that waiting devices may have to hear of
	rounds       rounds
}

func newReplica(data *store.Store, thresholds attest.Thresholds, failureLog limitedLog) *replica {
	s := &replica{store: data, thresholds: thresholds, failureLog: failureLog, archive: newArchive(data), changed: newSignal()}
	s.fleet = fleet.New(data, s.changed.send)
	s.repository.Store(&repository{})
	return s
}

const (
	// followInterval is how late a replica can be when notices do not reach it.
	followInterval = 2 * time.Second
	// followPause lets one round cover many commits of a busy database.
	followPause = 20 * time.Millisecond
	// roundTimeout allows for reading the whole of a large roster.
	roundTimeout = 2 * time.Minute
)

// rounds of catching up run one at a time.
type rounds struct {
	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	done chan struct{}
	err  error
}

// catchUp returns once memory has all that any replica had committed before the call. Callers that wait together share a round.
func (s *replica) catchUp(ctx context.Context) error {
	s.rounds.mu.Lock()
	if s.rounds.next == nil {
		s.rounds.next = &round{done: make(chan struct{})}
	}
	mine := s.rounds.next
	if !s.rounds.running {
		s.rounds.running = true
		go s.runRounds()
	}
	s.rounds.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *replica) runRounds() {
	for next := s.rounds.take(); next != nil; next = s.rounds.take() {
		next.err = s.readChanges()
		close(next.done)
	}
}

func (r *rounds) take() (next *round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, r.next, r.running = r.next, nil, r.next != nil
	return next
}

func (s *replica) readChanges() error {
	ctx, cancel := context.WithTimeout(context.Background(), roundTimeout)
	defer cancel()
	changed, err := s.refresh(ctx)
	if err != nil {
		return err
	}
	if err = s.loadRollout(ctx); changed { // each step of a rollout changes the head too
		s.changed.send()
	}
	if err != nil {
		return err
	}
	return s.fleet.Follow(ctx)
}

// current makes a handler see every write that was acknowledged before its request, by whichever replica.
func (s *replica) current(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.catchUp(r.Context()); err != nil {
			return err
		}
		return serve(w, r)
	}
}

// follow catches up at each notice. A notice carries nothing, so one that is missed only costs time.
func (s *replica) follow(ctx context.Context) {
	var listening sync.WaitGroup
	defer listening.Wait()
	noticed := newSignal()
	listening.Go(func() { s.listen(ctx, noticed) })
	for ticks := time.Tick(followInterval); ; time.Sleep(followPause) {
		select {
		case <-ctx.Done():
			return
		case <-noticed:
		case <-ticks:
		}
		if err := s.catchUp(ctx); err != nil && ctx.Err() == nil {
			s.failureLog.Error("catching up with the database failed", "error", err)
		}
	}
}

func (s *replica) listen(ctx context.Context, noticed signal) {
	for retry := time.Tick(time.Second); ; {
		err := s.store.Listen(ctx, noticed.send)
		if ctx.Err() != nil {
			return
		}
		s.failureLog.Error("listening to the database failed", "error", err)
		select {
		case <-ctx.Done():
		case <-retry:
		}
	}
}

// loadRollout reads the stored state. It is part of [replica.catchUp].
func (s *replica) loadRollout(ctx context.Context) error {
	state, err := s.store.Rollout(ctx)
	if err == nil {
		s.rolloutState.Store(&state)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}
