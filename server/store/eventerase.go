package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/policyd/server/api"
)

// erasedAtOnce bounds one transaction, in which each event may cost the filter of a segment.
const erasedAtOnce = 32

// EraseEvents deletes the events that an erasure names, which must be some, and returns how many went.
// A device that sends them again does not bring them back, and nor does [Store.Restore].
func (s *Store) EraseEvents(ctx context.Context, actor string, erasure api.Erasure) (erased int, err error) {
	return s.eraseEvents(ctx, actor, pastErasure{erasure, time.Now().UnixMilli()})
}

// pastErasure is a row of erasures.
type pastErasure struct {
	api.Erasure
	happened int64
}

// mark marks the rows that the erasure names, and came after.
func (e pastErasure) mark(rows []eventRow) {
	terms := e.terms()
	for i := range rows {
		row := &rows[i]
		lacked := func(term string) bool { return !strings.Contains(row.terms, termEnd+term+termEnd) }
		if row.happened <= e.happened && !slices.ContainsFunc(terms, lacked) {
			row.erased = true
		}
	}
}

func (e pastErasure) terms() termList { return wantedTerms(api.EventFilter{User: e.User, ID: e.ID}) }

// erasures lists those made since a time, in Unix milliseconds.
func (s *Store) erasures(ctx context.Context, since int64) ([]pastErasure, error) {
	return list(ctx, s, func(row scanner) (e pastErasure, err error) {
		err = row.Scan(&e.happened, &e.User, &e.ID)
		return e, err
	}, `SELECT happened, person, event FROM erasures WHERE happened >= $1 ORDER BY happened`, since)
}

// markErased marks the rows that were erased, which a device sends late, or again after a restore.
func (s *Store) markErased(ctx context.Context, rows []eventRow) error {
	if len(rows) == 0 {
		return nil
	}
	oldest := slices.MinFunc(rows, func(a, b eventRow) int { return cmp.Compare(a.happened, b.happened) })
	erasures, err := s.erasures(ctx, oldest.happened)
	for _, erasure := range erasures {
		erasure.mark(rows)
	}
	return err
}

// carryErasures repeats in a backup the erasures that were made after it.
func (s *Store) carryErasures(ctx context.Context, to *Store) error {
	all, err := s.erasures(ctx, 0)
	if err != nil {
		return err
	}
	made, err := to.erasures(ctx, 0)
	for _, erasure := range all {
		if err == nil && !slices.Contains(made, erasure) {
			_, err = to.eraseEvents(ctx, Operator, erasure)
		}
	}
	return err
}

func (s *Store) eraseEvents(ctx context.Context, actor string, erasure pastErasure) (erased int, err error) {
	query, terms := api.EventQuery{Limit: erasedAtOnce}, erasure.terms()
	if len(terms) == 0 {
		return 0, errors.New("the erasure names no events")
	}
	defer func() {
		detail := fmt.Sprintf("%s: %d erased", strings.Join(terms, " "), erased)
		err = errors.Join(err, s.Record(context.WithoutCancel(ctx), actor, "erase events", detail))
	}()
	people := map[string]bool{plainName(erasure.User): true}
	for more := true; more; {
		page, err := Decoded(s.searchTerms(ctx, query, terms, nil))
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
	var gone []eventRow
	segments := map[int64]bool{}
	for i := range events {
		row := eventRow{Event: events[i]}
		err := b.scan(`DELETE FROM events WHERE seq = $1 RETURNING happened`, []any{row.Seq}, &row.happened)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		gone, segments[row.Seq/segmentSize] = append(gone, row), true
	}
	if err := b.countMatches(gone, -1); err != nil {
		return err
	}
	for segment := range segments {
		if err := b.reindexSegment(segment); err != nil {
			return err
		}
	}
	return nil
}
