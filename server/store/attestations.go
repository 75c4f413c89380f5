package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strconv"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Attested is a verified attestation.
type Attested struct {
	attest.Attestation
	Envelope attest.Envelope
}

// Delivery is what one device sent in one request.
type Delivery struct {
	Device       bundle.DeviceID
	Received     time.Time
	Attestations []Attested
	Summary      *Summary // the device's new one; nil if it has yet to report
}

// Deliver stores deliveries in one transaction. What is sent again keeps its first time of receipt.
func (s *Store) Deliver(ctx context.Context, deliveries []Delivery) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(ctx, `INSERT INTO attestations (device, epoch, seq, slot, heartbeat, signed, received, payload, sig)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (device, epoch, seq, slot) DO UPDATE
			SET signed = excluded.signed, received = excluded.received, payload = excluded.payload, sig = excluded.sig
			WHERE excluded.signed > attestations.signed`)
		if err != nil {
			return err
		}
		update, err := tx.PrepareContext(ctx, `UPDATE devices SET heard = $1, changed = $2, summary = $3 WHERE id = $4 AND heard <= $1`)
		if err != nil {
			return err
		}
		for _, d := range deliveries {
			if err := d.store(ctx, insert, update); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d Delivery) store(ctx context.Context, insert, update *sql.Stmt) error {
	for _, a := range d.Attestations {
		_, err := insert.ExecContext(ctx, d.Device, a.Epoch, a.Seq, a.slot(), a.Heartbeat != nil,
			millis(a.Time), millis(d.Received), a.Envelope.Payload, a.Envelope.Signatures[0].Sig)
		if err != nil {
			return err
		}
	}
	if d.Summary == nil {
		return nil
	}
	summary, err := json.Marshal(d.Summary)
	if err == nil {
		_, err = update.ExecContext(ctx, millis(d.Received), millis(time.Now()), summary, d.Device)
	}
	return err
}

func (a Attested) slot() string {
	if a.Heartbeat != nil {
		return "run " + strconv.FormatInt(a.Heartbeat.Since.UnixMilli(), 10)
	}
	return string(a.Envelope.Digest()[:16])
}

// Attestations returns a device's evidence in the order of its arrival.
func (s *Store) Attestations(ctx context.Context, device bundle.DeviceID) ([]attest.Stored, error) {
	return list(ctx, s, func(row scanner) (stored attest.Stored, err error) {
		var payload, sig []byte
		err = row.Scan((*millis)(&stored.Received), &payload, &sig)
		stored.Envelope = attest.NewEnvelope(payload, sig)
		return stored, err
	}, `SELECT received, payload, sig FROM attestations WHERE device = $1 ORDER BY received, signed, seq, heartbeat`, device)
}

// Prune deletes a device's evidence from before a time, except the last report, which says what held then.
func (s *Store) Prune(ctx context.Context, device bundle.DeviceID, before time.Time) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM attestations WHERE device = $1 AND received <
		(SELECT max(received) FROM attestations WHERE device = $1 AND received < $2 AND NOT heartbeat)`, device, millis(before))
	return err
}
