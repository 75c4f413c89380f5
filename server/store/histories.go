package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// Roster returns up to limit devices with ids above after, in order, without their attestations.
func (s *Store) Roster(ctx context.Context, after bundle.DeviceID, limit int) ([]*attest.History, error) {
	return list(ctx, s, func(row scanner) (*attest.History, error) {
		h := new(attest.History)
		var receipt, sig []byte
		err := row.Scan((*string)(&h.ID), &receipt, &sig, (*millis)(&h.Retired))
		h.Receipt = attest.NewEnvelope(receipt, sig)
		return h, err
	}, `SELECT id, receipt, receipt_sig, left_fleet FROM devices WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// windowQuery selects, for some kinds of attestation and some devices, all from the last that was received by $1.
// CROSS JOIN makes SQLite seek within each device, and not scan its whole history.
const windowQuery = `SELECT a.device, CAST(a.heartbeat AS INTEGER), a.received, a.signed, a.seq, a.payload, a.sig FROM devices d %[1]s CROSS JOIN attestations a
	WHERE d.id %[3]s AND a.device = d.id AND a.heartbeat = %[2]s
	AND a.received >= coalesce((SELECT max(received) FROM attestations WHERE device = d.id AND heartbeat = %[2]s AND received <= $1), 0)`

// kinds is the SQL that gives the values of attestations.heartbeat to look for. One kind needs no join, and so no sorting.
type kinds struct{ join, heartbeat string }

var (
	onlyReports    = kinds{"", "FALSE"}
	onlyHeartbeats = kinds{"", "TRUE"}
	bothKinds      = kinds{"CROSS JOIN (SELECT FALSE AS heartbeat UNION ALL SELECT TRUE) kinds", "kinds.heartbeat"}
)

// windowEnd stops at the first heartbeat that both clocks put after a time. All that the device had queued came before it.
const windowEnd = ` AND a.received <= coalesce((SELECT min(received) FROM attestations
	WHERE device = d.id AND heartbeat = TRUE AND received > $%[1]d AND signed > $%[1]d), 9223372036854775807)`

// arrival is an attestation with its place among those of one delivery.
type arrival struct {
	attest.Stored
	signed, seq int64
	heartbeat   int // 1 or 0, so that a heartbeat follows its report
}

func (a arrival) compare(b arrival) int {
	return cmp.Or(a.Received.Compare(b.Received), cmp.Compare(a.signed, b.signed), cmp.Compare(a.seq, b.seq), a.heartbeat-b.heartbeat)
}

const (
	// maxLoaded bounds the bytes of attestations that one query reads.
	maxLoaded = 16 << 20
	// maxNamed is how many devices a query names one by one. More are read as a range.
	maxNamed = 64
)

// ErrTooMuchEvidence means that devices' histories must be read one at a time.
var ErrTooMuchEvidence = errors.New("the devices have too much evidence to read at once")

// FillHistories gives devices, in order of their ids, the attestations that bear on a period.
// Several can get [ErrTooMuchEvidence]. One alone gets its newest reports and heartbeats, and a note of what was omitted.
func (s *Store) FillHistories(ctx context.Context, devices []*attest.History, from, to time.Time) error {
	if len(devices) == 0 {
		return nil
	}
	w := window{devices, from, to, make(map[bundle.DeviceID][]arrival, len(devices))}
	_, err := s.readWindow(ctx, w, bothKinds, "")
	if errors.Is(err, ErrTooMuchEvidence) && len(devices) == 1 {
		clear(w.found)
		err = s.readNewest(ctx, w)
	}
	if err != nil {
		return err
	}
	for _, h := range devices {
		found := w.found[h.ID]
		slices.SortFunc(found, arrival.compare)
		h.Attestations = make([]attest.Stored, len(found))
		for i, a := range found {
			h.Attestations[i] = a.Stored
		}
	}
	return nil
}

// window is some devices and a period, with what has been read of them.
type window struct {
	devices  []*attest.History
	from, to time.Time
	found    map[bundle.DeviceID][]arrival
}

// readNewest reads as much of one device as it may. Heartbeats come first, so that one that arrives meanwhile is never seen without its report.
func (s *Store) readNewest(ctx context.Context, w window) error {
	for _, kind := range []kinds{onlyHeartbeats, onlyReports} {
		if stopped, err := s.readWindow(ctx, w, kind, ` ORDER BY a.received DESC`); errors.Is(err, ErrTooMuchEvidence) {
			w.devices[0].Omitted = times.Later(w.devices[0].Omitted, stopped)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// readWindow returns, with ErrTooMuchEvidence, when the first attestation that it did not keep was received.
func (s *Store) readWindow(ctx context.Context, w window, of kinds, order string) (stopped time.Time, err error) {
	which, args := `BETWEEN $2 AND $3`, []any{millis(w.from), w.devices[0].ID, w.devices[len(w.devices)-1].ID}
	if len(w.devices) <= maxNamed {
		which, args = `IN (`+places(1, len(w.devices))+`)`, args[:1]
		for _, h := range w.devices {
			args = append(args, h.ID)
		}
	}
	query := fmt.Sprintf(windowQuery, of.join, of.heartbeat, which)
	if end := w.to.Add(attest.MaxGap); end.Before(time.Now()) {
		args = append(args, millis(end))
		query += fmt.Sprintf(windowEnd, len(args))
	}
	var device string
	var payload, sig []byte
	var a arrival
	columns, loaded := []any{&device, &a.heartbeat, (*millis)(&a.Received), &a.signed, &a.seq, &payload, &sig}, 0
	err = each(ctx, s, func(row scanner) error {
		if err := row.Scan(columns...); err != nil {
			return err
		}
		if loaded += len(payload); loaded > maxLoaded {
			return ErrTooMuchEvidence
		}
		a.Envelope = attest.NewEnvelope(payload, sig)
		w.found[bundle.DeviceID(device)] = append(w.found[bundle.DeviceID(device)], a)
		return nil
	}, query+order, args...)
	return a.Received, err
}

// RecentEvidenceStart returns the time after which a device's evidence takes at most a number of bytes, or zero if all of it does.
func (s *Store) RecentEvidenceStart(ctx context.Context, device bundle.DeviceID, bytes int64) (time.Time, error) {
	at, err := scanValue[millis](s.db.QueryRowContext(ctx, `SELECT coalesce(max(received), 0) FROM
		(SELECT received, sum(length(payload)) OVER (ORDER BY received DESC) AS size FROM attestations WHERE device = $1) AS sums
		WHERE size > $2`, device, bytes))
	return time.Time(at), err
}
