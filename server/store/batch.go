package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"example.com/policyd/bundle"
)

const (
	// maxBatch bounds the edits, and their sizes, that share one transaction, and so an admin's wait for the next.
	maxBatch = 1000
	// batchPatience is how long a transaction may take before the database is taken to be away.
	batchPatience = time.Minute
	// After a commit that edits shared, the next waits gatherEach for each of them, up to maxGather. Under load commits are then few and large.
	gatherEach = time.Millisecond
	maxGather  = 40 * time.Millisecond
)

// edit is a change to one device. apply may run more than once, and returns the device's new revision, or 0 if nothing changed.
type edit struct {
	device bundle.DeviceID
	apply  func(*batch) (int64, error)
	size   int // how many rows it adds, if many

	revision int64
	done     chan error
}

// edits wait for the commit that is under way.
type edits struct {
	gather time.Duration // the longest pause between commits

	mu         sync.Mutex
	waiting    []*edit
	committing bool
}

// edit changes a device durably. Edits that arrive during one commit share the next, and so its sync.
func (s *Store) edit(ctx context.Context, device bundle.DeviceID, apply func(*batch) (int64, error)) (revision int64, err error) {
	return s.enqueue(ctx, &s.edits, &edit{device: device, apply: apply})
}

func (s *Store) enqueue(ctx context.Context, queue *edits, e *edit) (revision int64, err error) {
	e.done = make(chan error, 1)
	queue.mu.Lock()
	if queue.waiting = append(queue.waiting, e); !queue.committing {
		queue.committing = true
		go s.commitEdits(queue)
	}
	queue.mu.Unlock()
	select {
	case err := <-e.done:
		return e.revision, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *Store) commitEdits(queue *edits) {
	for next := queue.take(); len(next) > 0; next = queue.take() {
		// Replicas that lock devices in one order do not deadlock.
		slices.SortStableFunc(next, func(a, b *edit) int { return cmp.Compare(a.device, b.device) })
		if s.commit(next); len(next) > 1 && len(next) < maxBatch {
			time.Sleep(min(time.Duration(len(next))*gatherEach, queue.gather))
		}
	}
}

func (e *edits) take() (next []*edit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := 0
	for size := 0; n < len(e.waiting) && size < maxBatch; n++ {
		size += 1 + e.waiting[n].size
	}
	next, e.waiting, e.committing = e.waiting[:n], slices.Clone(e.waiting[n:]), n > 0
	return next
}

// commit stores edits together. If one of them fails it tries each half, so that no device's fault is another's.
func (s *Store) commit(edits []*edit) {
	ctx, cancel := context.WithTimeout(context.Background(), batchPatience)
	defer cancel()
	var editErr error
	conn, err := s.writer.Conn(ctx)
	if err == nil {
		err = s.writeOn(ctx, conn.BeginTx, func(tx *sql.Tx) error {
			b := s.newBatch(ctx, tx)
			if editErr = b.apply(conn, edits); editErr != nil {
				return editErr
			}
			return journal(ctx, tx, b.revised)
		})
		_ = conn.Close()
	}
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
	insertRows int // in one statement

	revised  Revisions
	pipeline *pgx.Batch // statements that have yet to be sent to PostgreSQL; nil in SQLite
}

// newBatch inserts many rows at once in PostgreSQL, to save round trips, and few in SQLite, whose driver is slow with many parameters.
func (s *Store) newBatch(ctx context.Context, tx *sql.Tx) *batch {
	b := &batch{ctx: s.statementContext(ctx), tx: tx, statements: map[string]*sql.Stmt{}, insertRows: 2, revised: Revisions{}}
	if s.postgres {
		b.insertRows, b.pipeline = 64, new(pgx.Batch)
	}
	return b
}

// apply makes some edits, and runs what they queue. conn is the transaction's.
func (b *batch) apply(conn *sql.Conn, edits []*edit) error {
	for _, e := range edits {
		var err error
		if e.revision, err = e.apply(b); err != nil {
			return err
		}
		if e.revision > 0 {
			b.revised[e.device] = e.revision
		}
	}
	for b.pipeline != nil && b.pipeline.Len() > 0 {
		sent := b.pipeline
		b.pipeline = new(pgx.Batch)
		if err := conn.Raw(func(raw any) error { return raw.(*stdlib.Conn).Conn().SendBatch(b.ctx, sent).Close() }); err != nil {
			return err
		}
	}
	return nil
}

// queue is [batch.change] for an edit that need not wait for the result, which goes to then.
// PostgreSQL gets the queued statements of all edits in one round trip, and what their results queue in the next.
func (b *batch) queue(query string, args []any, then func(changed bool) error) error {
	if b.pipeline != nil {
		b.pipeline.Queue(query, args...).Exec(func(result pgconn.CommandTag) error { return then(result.RowsAffected() > 0) })
		return nil
	}
	changed, err := b.change(query, args...)
	if err != nil {
		return err
	}
	return then(changed)
}

func (b *batch) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = b.statements[query]; statement == nil {
		statement, err = b.tx.PrepareContext(b.ctx, query)
		b.statements[query] = statement
	}
	return statement, err
}

// scan reads the one row of a query into cells.
func (b *batch) scan(query string, args []any, cells ...any) error {
	statement, err := b.prepare(query)
	if err != nil {
		return err
	}
	return statement.QueryRowContext(b.ctx, args...).Scan(cells...)
}

// insert completes an INSERT with rows, whose cells are given in one list.
func (b *batch) insert(into string, columns int, cells []any) error {
	var query string
	for some := range slices.Chunk(cells, columns*b.insertRows) {
		if query == "" || len(some) < columns*b.insertRows {
			query = into + ` VALUES ` + tuples(len(some)/columns, columns)
		}
		if _, err := b.change(query, some...); err != nil {
			return err
		}
	}
	return nil
}

// tuples returns the parameters of some rows.
func tuples(rows, columns int) string {
	all := make([]string, rows)
	for i := range all {
		all[i] = "(" + places(i*columns, columns) + ")"
	}
	return strings.Join(all, ", ")
}

// change runs a statement, and reports whether it changed a row.
func (b *batch) change(query string, args ...any) (changed bool, err error) {
	statement, err := b.prepare(query)
	if err != nil {
		return false, err
	}
	result, err := statement.ExecContext(b.ctx, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
