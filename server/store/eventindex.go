package store

import (
	"context"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"time"
)

// Events are indexed a segment at a time, by a Bloom filter of their terms and of every four bytes of their text.
// So storing only appends, a search reads only the segments that may match, and SQLite and PostgreSQL do the same.
// All bits of one key lie in one part of the filter, and a search reads only that part of each segment.
const (
	segmentSize = 1024
	gramLength  = 4
	// maxGrams is how many pieces of a search's text are looked up.
	maxGrams = 12

	termParts = 16
	gramParts = 48
	partBytes = 512
	keyBits   = 3
)

// filterKey is the hash of a term or of a piece of text, and the part that holds it.
type filterKey struct {
	part int
	hash uint64
}

// newFilterKey mixes a value with the finalizer of SplitMix64. Stored filters depend on it.
func newFilterKey(value uint64, firstPart, parts int) filterKey {
	value = (value ^ value>>30) * 0xbf58476d1ce4e5b9
	value = (value ^ value>>27) * 0x94d049bb133111eb
	value ^= value >> 31
	return filterKey{firstPart + int(value>>48)%parts, value}
}

func termKey(term string) filterKey {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(term))
	return newFilterKey(hash.Sum64(), 0, termParts)
}

func gramKey(text string) filterKey {
	return newFilterKey(uint64(text[0])|uint64(text[1])<<8|uint64(text[2])<<16|uint64(text[3])<<24, termParts, gramParts)
}

func (k filterKey) bit(i int) (index uint64, mask byte) {
	n := k.hash >> (16 * i) % (8 * partBytes)
	return n / 8, 1 << (n % 8)
}

func (k filterKey) isIn(part []byte) bool {
	for i := range keyBits {
		if index, mask := k.bit(i); part[index]&mask == 0 {
			return false
		}
	}
	return true
}

type filter [termParts + gramParts][partBytes]byte

func (f *filter) set(k filterKey) {
	for i := range keyBits {
		index, mask := k.bit(i)
		f[k.part][index] |= mask
	}
}

func (f *filter) add(terms string) {
	fields, text, _ := strings.Cut(terms, textField)
	for term := range strings.SplitSeq(fields, termEnd) {
		f.set(termKey(term))
	}
	for ; len(text) >= gramLength; text = text[1:] {
		f.set(gramKey(text))
	}
}

// filterKeys returns keys that a segment must hold for any of its events to match.
func filterKeys(terms termList, text string) (keys []filterKey) {
	for _, term := range terms {
		keys = append(keys, termKey(term))
	}
	grams := len(text) - gramLength + 1
	for i := range min(grams, maxGrams) {
		keys = append(keys, gramKey(text[(grams-1)-i*(grams-1)/max(min(grams, maxGrams)-1, 1):]))
	}
	return keys
}

// openSegment returns the first segment that is not full, and so has no filter.
func openSegment(newest int64) int64 { return (newest + 1) / segmentSize }

// indexSegment stores the filter of a full segment, unless it has no events left.
func (b *batch) indexSegment(segment int64) error {
	rows, err := b.tx.QueryContext(b.ctx, `SELECT received, happened, terms FROM events WHERE seq >= $1 AND seq < $2`, segment*segmentSize, (segment+1)*segmentSize)
	if err != nil {
		return err
	}
	defer rows.Close()
	var bits filter
	var firstReceived, earliest, latest int64 = math.MaxInt64, math.MaxInt64, math.MinInt64
	for rows.Next() {
		var received, happened int64
		var terms string
		if err := rows.Scan(&received, &happened, &terms); err != nil {
			return err
		}
		bits.add(terms)
		firstReceived, earliest, latest = min(firstReceived, received), min(earliest, happened), max(latest, happened)
	}
	if err := rows.Err(); err != nil || earliest > latest {
		return err
	}
	if _, err := b.change(`INSERT INTO event_segments (segment, received, earliest, latest) VALUES ($1, $2, $3, $4)`, segment, firstReceived, earliest, latest); err != nil {
		return err
	}
	var values []any
	for part := range bits {
		values = append(values, part, segment, bits[part][:])
	}
	return b.insert(`INSERT INTO event_filters (part, segment, bits)`, 3, values)
}

// reindexSegment makes a segment's filter forget the events that were deleted from it.
func (b *batch) reindexSegment(segment int64) error {
	indexed, err := b.change(`DELETE FROM event_segments WHERE segment = $1`, segment)
	if err != nil || !indexed {
		return err
	}
	var values []any
	for part := range termParts + gramParts {
		values = append(values, part)
	}
	if _, err := b.change(`DELETE FROM event_filters WHERE segment = $1 AND part IN (`+places(1, len(values))+`)`, append([]any{segment}, values...)...); err != nil {
		return err
	}
	return b.indexSegment(segment)
}

// segmentsIn returns the full segments that have events of a period, in order.
func (s *Store) segmentsIn(ctx context.Context, first, last int64, since, until time.Time) ([]int64, error) {
	from, to := period(since, until)
	return list(ctx, s, scanValue[int64],
		`SELECT segment FROM event_segments WHERE segment >= $1 AND segment <= $2 AND latest >= $3 AND earliest < $4 ORDER BY segment`, first, last, from, to)
}

// period returns the bounds of a time column. Either time may be zero, for no bound.
func period(since, until time.Time) (from, to int64) {
	if until.IsZero() {
		return since.UnixMilli(), math.MaxInt64
	}
	return since.UnixMilli(), until.UnixMilli()
}

// holding returns those of some segments whose filters have all of some keys, and one of anyOf unless that is empty.
func (s *Store) holding(ctx context.Context, segments []int64, all, anyOf []filterKey) ([]int64, error) {
	if len(anyOf) > 0 {
		found := map[int64]bool{}
		for _, key := range anyOf {
			some, err := s.holdingAll(ctx, slices.Clone(segments), []filterKey{key})
			if err != nil {
				return nil, err
			}
			for _, segment := range some {
				found[segment] = true
			}
		}
		segments = slices.DeleteFunc(segments, func(segment int64) bool { return !found[segment] })
	}
	return s.holdingAll(ctx, segments, all)
}

// holdingAll returns those of some segments whose filters have all the keys.
func (s *Store) holdingAll(ctx context.Context, segments []int64, keys []filterKey) ([]int64, error) {
	for _, key := range keys {
		if len(segments) == 0 {
			break
		}
		lacking := map[int64]bool{}
		err := each(ctx, s, func(row scanner) error {
			var segment int64
			var bits []byte
			if err := row.Scan(&segment, &bits); err != nil {
				return err
			}
			lacking[segment] = !key.isIn(bits)
			return nil
		}, `SELECT segment, bits FROM event_filters WHERE part = $1 AND segment >= $2 AND segment <= $3`, key.part, slices.Min(segments), slices.Max(segments))
		if err != nil {
			return nil, err
		}
		segments = slices.DeleteFunc(segments, func(segment int64) bool { return lacking[segment] })
	}
	return segments, nil
}
