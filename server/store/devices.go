package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

// ErrUsedUp means that a join token has enrolled as many devices as it may.
var ErrUsedUp = errors.New("the join token is used up")

// Device is a row of the roster.
type Device struct {
	ID       bundle.DeviceID
	Receipt  attest.Envelope
	Standing api.Standing
	Left     time.Time // when it was revoked or retired
	Heard    time.Time
	Summary  *Summary // nil until its first report
}

// Summary is what the server keeps at hand of a device's latest report. The evidence itself is in attestations.
type Summary struct {
	attest.Position
	Head       bundle.Digest      `json:"head"`
	Facts      attest.Facts       `json:"facts"`
	Seen       attest.Observation `json:"seen"`
	ReportOnly bool               `json:"reportOnly,omitempty"`
	Stale      *problem.Summary   `json:"stale,omitempty"`
	Activity   attest.Activity    `json:"activity,omitzero"`
	Cloned     bool               `json:"cloned,omitempty"`
	Irregular  time.Time          `json:"irregular,omitzero"` // when an attestation last failed to follow the head
}

// Enrol adds a device, unless it is there. via is api.ViaReceipt, api.ViaFile, or the id of a join token, which counts a use.
func (s *Store) Enrol(ctx context.Context, id bundle.DeviceID, receipt attest.Envelope, via string, now time.Time) error {
	err := s.write(ctx, func(tx *sql.Tx) error {
		err := changeOne(ctx, tx, ErrConflict, `INSERT INTO devices (id, receipt, receipt_sig, standing, left_fleet, heard, changed, via)
			VALUES ($1, $2, $3, $4, 0, $5, $5, $6) ON CONFLICT DO NOTHING`, id, receipt.Payload, receipt.Signatures[0].Sig, api.Active, millis(now), via)
		if err != nil || via == "" || via == api.ViaReceipt || via == api.ViaFile {
			return err
		}
		return changeOne(ctx, tx, ErrUsedUp, `UPDATE tokens SET uses = uses + 1 WHERE id = $1 AND (max_uses = 0 OR uses < max_uses)`, via)
	})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// EnrolledVia lists the devices that came in one way.
func (s *Store) EnrolledVia(ctx context.Context, via string) ([]bundle.DeviceID, error) {
	return list(ctx, s, scanValue[bundle.DeviceID], `SELECT id FROM devices WHERE via = $1 ORDER BY id`, via)
}

// SetStanding changes devices' standing, and returns those that it changed. A revoked device stays revoked.
func (s *Store) SetStanding(ctx context.Context, actor string, change api.StandingChange) ([]bundle.DeviceID, error) {
	now, left, changed := time.Now(), time.Time{}, []bundle.DeviceID{}
	if change.Standing != api.Active {
		left = now
	}
	action := map[api.Standing]string{api.Active: "reinstate device", api.Revoked: "revoke device", api.Retired: "retire device"}[change.Standing]
	err := s.write(ctx, func(tx *sql.Tx) error {
		for _, id := range change.Devices {
			err := changeOne(ctx, tx, ErrNotFound, `UPDATE devices SET standing = $1, left_fleet = $2, changed = $3 WHERE id = $4 AND standing <> $1 AND standing <> $5`,
				change.Standing, millis(left), millis(now), id, api.Revoked)
			if errors.Is(err, ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
			if err := record(ctx, tx, actor, action, string(id)); err != nil {
				return err
			}
			changed = append(changed, id)
		}
		return nil
	})
	return changed, err
}

const deviceColumns = `id, receipt, receipt_sig, standing, left_fleet, heard, summary`

func scanDevice(row scanner) (d Device, err error) {
	var receipt, sig, summary []byte
	err = row.Scan(&d.ID, &receipt, &sig, &d.Standing, (*millis)(&d.Left), (*millis)(&d.Heard), &summary)
	if err == nil && summary != nil {
		err = json.Unmarshal(summary, &d.Summary)
	}
	d.Receipt = attest.NewEnvelope(receipt, sig)
	return d, err
}

// Device returns one device, or ErrNotFound.
func (s *Store) Device(ctx context.Context, id bundle.DeviceID) (Device, error) {
	return scanDevice(s.db.QueryRowContext(ctx, `SELECT `+deviceColumns+` FROM devices WHERE id = $1`, id))
}

// ChangedDevices visits the devices that have changed since a time.
func (s *Store) ChangedDevices(ctx context.Context, since time.Time, visit func(Device) error) error {
	return each(ctx, s, func(row scanner) error {
		device, err := scanDevice(row)
		if err != nil {
			return err
		}
		return visit(device)
	}, `SELECT `+deviceColumns+` FROM devices WHERE changed >= $1`, millis(since))
}
