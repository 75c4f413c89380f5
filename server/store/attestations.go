package store

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Attested is a verified attestation.
type Attested struct {
	attest.Attestation
	attest.Stored
}

// Delivery is what one device sent in one request.
type Delivery struct {
	Device       bundle.DeviceID
	Attestations []Attested
	Summary      *Summary // the device's new one; nil if it has yet to report
	Base         int64    // the revision of the device from which Summary was made
}

// Deliver stores a delivery, and reports whether that gave the device its next revision. It returns ErrConflict if Base is not the latest.
// What is sent again keeps its first time of receipt, and a delivery with nothing new changes nothing.
func (s *Store) Deliver(ctx context.Context, d Delivery) (revised bool, err error) {
	summary, err := json.Marshal(d.Summary)
	if err != nil {
		return false, err
	}
	var added bool // in the last attempt
	_, err = s.edit(ctx, d.Device, func(b *batch) (int64, error) {
		added = false
		return 0, d.insert(b, func(heard time.Time) error {
			if added = !heard.IsZero() && d.Summary != nil; !added {
				return nil
			}
			return d.revise(b, heard, summary)
		})
	})
	return err == nil && added, err
}

// insert tells then when the last attestation that is new was received.
func (d Delivery) insert(b *batch, then func(heard time.Time) error) error {
	var heard time.Time
	for i, a := range d.Attestations {
		row := []any{d.Device, a.Epoch, a.Seq, a.slot(), a.Heartbeat != nil, millis(a.Time), millis(a.Received), a.Envelope.Payload, a.Envelope.Signatures[0].Sig}
		received, last := a.Received, i == len(d.Attestations)-1
		err := b.queue(`INSERT INTO attestations (device, epoch, seq, slot, heartbeat, signed, received, payload, sig)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
			ON CONFLICT (device, epoch, seq, slot) DO UPDATE
			SET signed = excluded.signed, received = excluded.received, payload = excluded.payload, sig = excluded.sig
			WHERE excluded.signed > attestations.signed`, row, func(added bool) error {
			if added {
				heard = received
			}
			if last {
				return then(heard)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Delivery) revise(b *batch, heard time.Time, summary []byte) error {
	const update = `UPDATE devices SET heard = $1, summary = $2, revision = revision + 1 WHERE id = $3 AND revision = $4`
	return b.queue(update, []any{millis(heard), summary, d.Device, d.Base}, func(followed bool) error {
		if !followed {
			return ErrConflict
		}
		b.revised[d.Device] = d.Base + 1
		return nil
	})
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
