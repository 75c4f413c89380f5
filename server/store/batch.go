package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"sync"
	"time"

	"example.com/policyd/bundle"
)

const (
	// maxBatch bounds the edits that share one transaction, and so an admin's wait for the next.
	maxBatch = 1000
	// batchPatience is how long a transaction may take before the database is taken to be away.
	batchPatience = time.Minute
)

// edit is a change to one device. apply may run more than once, and returns the device's new revision, or 0 if nothing changed.
type edit struct {
	device bundle.DeviceID
	apply  func(*batch) (int64, error)

	revision int64
	done     chan error
}

// edits wait for the commit that is under way.
type edits struct {
	mu         sync.Mutex
	waiting    []*edit
	committing bool
}

// edit changes a device durably. Edits that arrive during one commit share the next, and so its sync.
func (s *Store) edit(ctx context.Context, device bundle.DeviceID, apply func(*batch) (int64, error)) (revision int64, err error) {
	e := &edit{device: device, apply: apply, done: make(chan error, 1)}
	s.edits.mu.Lock()
	if s.edits.waiting = append(s.edits.waiting, e); !s.edits.committing {
		s.edits.committing = true
		go s.commitEdits()
	}
	s.edits.mu.Unlock()
	select {
	case err := <-e.done:
		return e.revision, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *Store) commitEdits() {
	for next := s.edits.take(); len(next) > 0; next = s.edits.take() {
		// Replicas that lock devices in one order do not deadlock.
		slices.SortStableFunc(next, func(a, b *edit) int { return cmp.Compare(a.device, b.device) })
		s.commit(next)
	}
}

func (e *edits) take() (next []*edit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(len(e.waiting), maxBatch)
	next, e.waiting, e.committing = e.waiting[:n], slices.Clone(e.waiting[n:]), n > 0
	return next
}

// commit stores edits together. If one of them fails it tries each half, so that no device's fault is another's.
func (s *Store) commit(edits []*edit) {
	ctx, cancel := context.WithTimeout(context.Background(), batchPatience)
	defer cancel()
	var editErr error
	err := s.write(ctx, func(tx *sql.Tx) error {
		b, changed := &batch{ctx: s.statementContext(ctx), tx: tx, statements: map[string]*sql.Stmt{}}, Revisions{}
		for _, e := range edits {
			if e.revision, editErr = e.apply(b); editErr != nil {
				return editErr
			}
			if e.revision > 0 {
				changed[e.device] = e.revision
			}
		}
		return journal(ctx, tx, changed)
	})
	if half := len(edits) / 2; editErr != nil && half > 0 && ctx.Err() == nil {
		s.commit(edits[:half])
		s.commit(edits[half:])
		return
	}
	for _, e := range edits {
		e.done <- err
	}
}

// batch is a transaction that prepares each of its statements once.
type batch struct {
	ctx        context.Context
	tx         *sql.Tx
	statements map[string]*sql.Stmt
}

// change runs a statement, and reports whether it changed a row.
func (b *batch) change(query string, args ...any) (changed bool, err error) {
	statement := b.statements[query]
	if statement == nil {
		if statement, err = b.tx.PrepareContext(b.ctx, query); err != nil {
			return false, err
		}
		b.statements[query] = statement
	}
	result, err := statement.ExecContext(b.ctx, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
