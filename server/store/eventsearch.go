package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
)

const (
	// A page ends early once it has this many bytes, or has taken this long.
	maxPageBytes = 4 << 20
	pagePatience = 3 * time.Second
	// segmentsAtOnce is how many filters are consulted before their events are read.
	segmentsAtOnce = 256
)

const eventColumns = `seq, outcome, data`

// scanEvent returns an event's JSON. What was stored lacks its seq, and an outcome that came later.
func scanEvent(row scanner) (seq int64, encoded jsontext.Value, err error) {
	const noSeq, noOutcome = `{"seq":0`, `"outcome":"` + event.Unknown + `"`
	var outcome event.Outcome
	var data sql.RawBytes
	if err := row.Scan(&seq, &outcome, &data); err != nil {
		return 0, nil, err
	}
	rest, sound := bytes.CutPrefix(data, []byte(noSeq))
	if !sound {
		return 0, nil, fmt.Errorf("event %d is damaged", seq)
	}
	encoded = fmt.Appendf(make([]byte, 0, len(data)+32), `{"seq":%d`, seq)
	// Quotes within text are escaped, and the only keys that a user chooses come after this one.
	if before, after, open := bytes.Cut(rest, []byte(noOutcome)); open {
		encoded, _ = jsontext.AppendQuote(append(append(encoded, before...), `"outcome":`...), outcome) // it replaces invalid UTF-8
		rest = after
	}
	return seq, append(encoded, rest...), nil
}

// EncodedPage is an [api.EventPage] whose events are still JSON, since a replay sends millions on as they are.
type EncodedPage struct {
	Events []jsontext.Value `json:"events"`
	api.PageEnd
}

// Decoded decodes the result of a search.
func Decoded(encoded EncodedPage, err error) (api.EventPage, error) {
	page := api.EventPage{Events: make([]api.Event, len(encoded.Events)), PageEnd: encoded.PageEnd}
	for i := 0; i < len(page.Events) && err == nil; i++ {
		err = json.Unmarshal(encoded.Events[i], &page.Events[i])
	}
	return page, err
}

// EventsAfter returns up to limit events of every kind, in the order of their arrival. None is ever stored below one that it has returned.
func (s *Store) EventsAfter(ctx context.Context, seq int64, limit int) ([]api.Event, error) {
	return list(ctx, s, func(row scanner) (e api.Event, err error) {
		_, encoded, err := scanEvent(row)
		if err == nil {
			err = json.Unmarshal(encoded, &e)
		}
		return e, err
	}, `SELECT `+eventColumns+` FROM events WHERE seq > $1 ORDER BY seq LIMIT $2`, seq, limit)
}

// SearchEvents returns one page, without its coverage. The query's limit must be above zero.
// If the query names a device, the events of some more devices count as that one's.
func (s *Store) SearchEvents(ctx context.Context, query api.EventQuery, moreDevices ...bundle.DeviceID) (EncodedPage, error) {
	terms := wantedTerms(query.EventFilter)
	if query.Kind == "" && query.Server == "" {
		terms = append(terms, listedTerm)
	}
	var devices termList
	devices.add("device", query.Device)
	for _, id := range moreDevices {
		devices.add("device", string(id))
	}
	return s.searchTerms(ctx, query, terms, devices)
}

// eventSearch is one page in the making.
type eventSearch struct {
	api.EventQuery
	patterns  []string
	anyOf     []string // more patterns, of which one is enough
	low, high int64    // of the seqs that are left to search
	page      EncodedPage
	size      int
}

var errPageFull = errors.New("the page is full")

// searchTerms finds the events that have all of terms, and one of anyOf unless that is empty.
func (s *Store) searchTerms(ctx context.Context, query api.EventQuery, terms, anyOf termList) (EncodedPage, error) {
	newest, err := scanValue[int64](s.db.QueryRowContext(ctx, `SELECT newest FROM event_head`))
	if err != nil {
		return EncodedPage{}, err
	}
	text, started := plain(query.Text), time.Now()
	search := &eventSearch{EventQuery: query, patterns: likePatterns(terms, text), anyOf: likePatterns(anyOf, ""), low: 1, high: newest}
	search.page.Events, search.page.Newest = []jsontext.Value{}, newest
	if query.Forward {
		search.low = min(query.Cursor, newest) + 1 // a cursor from before a restore may be above newest
	} else if query.Cursor > 0 {
		search.high = min(query.Cursor-1, newest)
	}
	// The open segment has no filter, so it is always read.
	open, keys := openSegment(newest), filterKeys(terms, text)
	segments, err := s.segmentsIn(ctx, search.low/segmentSize, min(search.high/segmentSize, open-1), query.Since, query.Until)
	if err != nil {
		return EncodedPage{}, err
	}
	if segments = append(segments, open); !query.Forward {
		slices.Reverse(segments)
	}
	for chunk := range slices.Chunk(segments, segmentsAtOnce) {
		candidates, err := s.holding(ctx, chunk, keys, filterKeys(anyOf, ""))
		if err != nil {
			return EncodedPage{}, err
		}
		for _, segment := range candidates {
			err := search.read(ctx, s, segment)
			if err != nil && !errors.Is(err, errPageFull) {
				return EncodedPage{}, err
			}
			if err != nil || time.Since(started) > pagePatience {
				return search.result(), nil
			}
		}
	}
	search.pass(1, newest)
	return search.result(), nil
}

// read adds a segment's matches to the page.
func (e *eventSearch) read(ctx context.Context, s *Store, segment int64) error {
	first, last := max(e.low, segment*segmentSize), min(e.high, (segment+1)*segmentSize-1)
	if first > last {
		return nil
	}
	from, to := period(e.Since, e.Until)
	query, args := `SELECT `+eventColumns+` FROM events WHERE seq >= $1 AND seq <= $2 AND happened >= $3 AND happened < $4`, []any{first, last, from, to}
	if e.Outcome != "" {
		args = append(args, e.Outcome)
		query += ` AND outcome = $5`
	}
	if e.Rule != "" { // few events are, and they have an index
		query += ` AND matched`
	}
	like := func(patterns []string, operator string) {
		conditions := make([]string, len(patterns))
		for i, pattern := range patterns {
			args = append(args, pattern)
			conditions[i] = fmt.Sprintf(`terms LIKE $%d ESCAPE '!'`, len(args))
		}
		if len(conditions) > 0 {
			query += ` AND (` + strings.Join(conditions, operator) + `)`
		}
	}
	like(e.anyOf, ` OR `)
	like(e.patterns, ` AND `)
	if query += ` ORDER BY seq`; !e.Forward {
		query += ` DESC`
	}
	err := each(ctx, s, func(row scanner) error {
		if len(e.page.Events) == e.Limit || e.size > maxPageBytes {
			return errPageFull
		}
		seq, found, err := scanEvent(row)
		if err != nil {
			return err
		}
		wanted, err := e.hasRuleAction(found)
		if wanted {
			e.page.Events, e.size = append(e.page.Events, found), e.size+len(found)
		}
		e.pass(seq, seq)
		return err
	}, query, args...)
	if err == nil {
		e.pass(first, last)
	}
	return err
}

// hasRuleAction checks the one part of a filter that terms do not hold.
func (e *eventSearch) hasRuleAction(encoded jsontext.Value) (bool, error) {
	if !asksForRuleAction(e.EventFilter) {
		return true, nil
	}
	var found api.Event
	err := json.Unmarshal(encoded, &found)
	return slices.ContainsFunc(found.Matches, func(m event.Match) bool {
		return m.Action == e.Verdict && plainName(m.Rule) == plainName(e.Rule)
	}), err
}

// pass notes that the search has come as far as some seqs.
func (e *eventSearch) pass(first, last int64) {
	if e.Forward {
		e.low = last + 1
	} else {
		e.high = first - 1
	}
}

func (e *eventSearch) result() EncodedPage {
	if e.page.More, e.page.Cursor = e.low <= e.high, e.high+1; e.Forward {
		e.page.Cursor = e.low - 1
	}
	return e.page
}
