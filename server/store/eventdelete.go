package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/policyd/server/api"
)

// erasedAtOnce bounds one transaction, in which each event may cost the filter of a segment.
const erasedAtOnce = 32

// changeEvents runs a transaction that holds the lock on events.
func (s *Store) changeEvents(ctx context.Context, change func(*batch) error) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		b := s.newBatch(ctx, tx)
		if _, err := b.change(`UPDATE event_head SET newest = newest`); err != nil {
			return err
		}
		return change(b)
	})
}

// PruneEvents deletes the events that arrived before a time, a segment at a time so that other writers get their turn.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) error {
	segments, err := list(ctx, s, scanValue[int64],
		`SELECT segment FROM event_segments WHERE received < $1 UNION ALL SELECT (newest + 1) / $2 FROM event_head`, millis(before), segmentSize)
	if err != nil {
		return err
	}
	for _, segment := range segments {
		err := s.changeEvents(ctx, func(b *batch) error {
			if _, err := b.change(`DELETE FROM events WHERE seq >= $1 AND seq < $2 AND received < $3`, segment*segmentSize, (segment+1)*segmentSize, millis(before)); err != nil {
				return err
			}
			return b.reindexSegment(segment)
		})
		if err != nil {
			return err
		}
	}
	for _, statement := range []string{`DELETE FROM event_runs WHERE received < $1`, `DELETE FROM rule_counts WHERE hour < $1`, `DELETE FROM last_uses WHERE happened < $1`, `DELETE FROM erasures WHERE happened < $1`} {
		err := s.changeEvents(ctx, func(b *batch) error {
			_, err := b.change(statement, millis(before))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// EraseEvents deletes the events that an erasure names, which must be some, and returns how many went.
// A device that sends them again does not bring them back. The counts by rule, which name no one, stay.
func (s *Store) EraseEvents(ctx context.Context, actor string, erasure api.Erasure) (erased int, err error) {
	return s.eraseEvents(ctx, actor, pastErasure{erasure, time.Now().UnixMilli()})
}

// pastErasure is a row of erasures.
type pastErasure struct {
	api.Erasure
	happened int64
}

func (s *Store) erasures(ctx context.Context) ([]pastErasure, error) {
	return list(ctx, s, func(row scanner) (e pastErasure, err error) {
		err = row.Scan(&e.happened, &e.User, &e.ID)
		return e, err
	}, `SELECT happened, person, event FROM erasures ORDER BY happened`)
}

// carryErasures repeats in a backup the erasures that were made after it.
func (s *Store) carryErasures(ctx context.Context, to *Store) error {
	all, err := s.erasures(ctx)
	if err != nil {
		return err
	}
	made, err := to.erasures(ctx)
	for _, erasure := range all {
		if err == nil && !slices.Contains(made, erasure) {
			_, err = to.eraseEvents(ctx, Operator, erasure)
		}
	}
	return err
}

func (s *Store) eraseEvents(ctx context.Context, actor string, erasure pastErasure) (erased int, err error) {
	query := api.EventQuery{EventFilter: api.EventFilter{User: erasure.User, ID: erasure.ID}, Limit: erasedAtOnce}
	terms := wantedTerms(query.EventFilter)
	if len(terms) == 0 {
		return 0, errors.New("the erasure names no events")
	}
	defer func() {
		detail := fmt.Sprintf("%s: %d erased", strings.Join(terms, " "), erased)
		err = errors.Join(err, s.Record(context.WithoutCancel(ctx), actor, "erase events", detail))
	}()
	people := map[string]bool{plainName(erasure.User): true}
	for more := true; more; {
		page, err := Decoded(s.searchTerms(ctx, query, terms))
		if err != nil {
			return erased, err
		}
		if err := s.changeEvents(ctx, func(b *batch) error { return b.erase(page.Events) }); err != nil {
			return erased, err
		}
		for i := range page.Events {
			people[plainName(page.Events[i].Person())] = true
		}
		erased, more, query.Cursor = erased+len(page.Events), page.More, page.Cursor
	}
	if erasure.ID == "" {
		for person := range people {
			if _, err := s.writer.ExecContext(ctx, `DELETE FROM last_uses WHERE person = $1`, person); err != nil {
				return erased, err
			}
		}
	}
	_, err = s.writer.ExecContext(ctx, `INSERT INTO erasures (happened, person, event) VALUES ($1, $2, $3)`, erasure.happened, erasure.User, erasure.ID)
	if err == nil && !s.postgres { // the journal has the old pages
		_, err = s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return erased, err
}

func (b *batch) erase(events []api.Event) error {
	segments := map[int64]bool{}
	for i := range events {
		if _, err := b.change(`DELETE FROM events WHERE seq = $1`, events[i].Seq); err != nil {
			return err
		}
		segments[events[i].Seq/segmentSize] = true
	}
	for segment := range segments {
		if err := b.reindexSegment(segment); err != nil {
			return err
		}
	}
	return nil
}
