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

// windowQuery selects heartbeats or reports ($3) of a range of devices, from the last received by $4.
// CROSS JOIN makes SQLite seek within each device, and not scan its whole history.
const windowQuery = `SELECT a.device, a.received, a.signed, a.seq, a.payload, a.sig FROM devices d CROSS JOIN attestations a
	WHERE %s AND a.device = d.id AND a.heartbeat = $3
	AND a.received >= coalesce((SELECT max(received) FROM attestations WHERE device = d.id AND heartbeat = $3 AND received <= $4), 0)`

// windowEnd stops at the first heartbeat that both clocks put after $5. All that the device had queued came before it.
const windowEnd = ` AND a.received <= coalesce((SELECT min(received) FROM attestations
	WHERE device = d.id AND heartbeat = TRUE AND received > $5 AND signed > $5), 9223372036854775807)`

// arrival is an attestation with its place among those of one delivery.
type arrival struct {
	attest.Stored
	signed, seq int64
	heartbeat   int
}

// maxLoaded bounds the bytes of reports, and those of heartbeats, that are read at once. A device's year takes under 1 MB.
const maxLoaded = 16 << 20

// ErrTooMuchEvidence means that devices' histories must be read one at a time.
var ErrTooMuchEvidence = errors.New("the devices have too much evidence to read at once")

// FillHistories gives consecutive devices of the roster the attestations that bear on a period.
// Several can get [ErrTooMuchEvidence]. One alone gets its newest, and a note of what was omitted.
func (s *Store) FillHistories(ctx context.Context, devices []*attest.History, from, to time.Time) error {
	arrivals := make(map[bundle.DeviceID][]arrival, len(devices))
	// Heartbeats come first, so that one that arrives meanwhile is never seen without its report.
	for _, heartbeat := range []int{1, 0} {
		which, order := "d.id BETWEEN $1 AND $2", ""
		if len(devices) == 1 {
			which, order = "d.id = $1 AND a.device = $2", " ORDER BY a.received DESC"
		}
		query, args := fmt.Sprintf(windowQuery, which), []any{devices[0].ID, devices[len(devices)-1].ID, heartbeat == 1, millis(from)}
		if end := to.Add(attest.MaxGap); end.Before(time.Now()) {
			query, args = query+windowEnd, append(args, millis(end))
		}
		var device string
		var payload, sig []byte
		a, loaded := arrival{heartbeat: heartbeat}, 0
		columns := []any{&device, (*millis)(&a.Received), &a.signed, &a.seq, &payload, &sig}
		err := each(ctx, s, func(row scanner) error {
			err := row.Scan(columns...)
			if loaded += len(payload); loaded > maxLoaded {
				return ErrTooMuchEvidence
			}
			a.Envelope = attest.NewEnvelope(payload, sig)
			arrivals[bundle.DeviceID(device)] = append(arrivals[bundle.DeviceID(device)], a)
			return err
		}, query+order, args...)
		if errors.Is(err, ErrTooMuchEvidence) && len(devices) == 1 {
			devices[0].Omitted = times.Later(devices[0].Omitted, a.Received)
		} else if err != nil {
			return err
		}
	}
	for _, h := range devices {
		found := arrivals[h.ID]
		slices.SortFunc(found, func(a, b arrival) int {
			return cmp.Or(a.Received.Compare(b.Received), cmp.Compare(a.signed, b.signed), cmp.Compare(a.seq, b.seq), a.heartbeat-b.heartbeat)
		})
		h.Attestations = make([]attest.Stored, len(found))
		for i, a := range found {
			h.Attestations[i] = a.Stored
		}
	}
	return nil
}

// RecentEvidenceStart returns the time after which a device's evidence takes at most a number of bytes, or zero if all of it does.
func (s *Store) RecentEvidenceStart(ctx context.Context, device bundle.DeviceID, bytes int64) (time.Time, error) {
	at, err := scanValue[millis](s.db.QueryRowContext(ctx, `SELECT coalesce(max(received), 0) FROM
		(SELECT received, sum(length(payload)) OVER (ORDER BY received DESC) AS size FROM attestations WHERE device = $1) AS sums
		WHERE size > $2`, device, bytes))
	return time.Time(at), err
}
