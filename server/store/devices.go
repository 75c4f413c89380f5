package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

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
	Revision int64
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
	Foreign    []attest.Source    `json:"foreign,omitempty"`
	// EarlierNames are the last few that it reported before its present one.
	EarlierNames []string `json:"earlierNames,omitempty"`
	// LiveRelease is the release whose directives it holds. LostBlocks are its blocks from releases that the server lacks.
	LiveRelease int64             `json:"liveRelease,omitempty"`
	LostBlocks  bundle.Directives `json:"lostBlocks,omitempty"`
	// First is the platform of its first report, for a receipt that names none.
	First     Platform  `json:"first,omitzero"`
	Cloned    bool      `json:"cloned,omitempty"`
	Irregular time.Time `json:"irregular,omitzero"` // when an attestation last failed to follow the head
}

// Platform is a system and an architecture.
type Platform struct {
	OS   bundle.OS `json:"os"`
	Arch string    `json:"arch"`
}

// Enrol adds a device, unless it is there. via is api.ViaReceipt, api.ViaFile, or the id of a join token, which counts a use.
func (s *Store) Enrol(ctx context.Context, id bundle.DeviceID, receipt attest.Envelope, via string, now time.Time) error {
	_, err := s.edit(ctx, id, func(b *batch) (int64, error) {
		added, err := b.change(`INSERT INTO devices (id, receipt, receipt_sig, standing, left_fleet, heard, revision, via)
			VALUES ($1, $2, $3, $4, 0, $5, 1, $6) ON CONFLICT DO NOTHING`, id, receipt.Payload, receipt.Signatures[0].Sig, api.Active, millis(now), via)
		if err != nil || !added {
			return 0, err
		}
		if via == "" || via == api.ViaReceipt || via == api.ViaFile {
			return 1, nil
		}
		counted, err := b.change(`UPDATE tokens SET uses = uses + 1 WHERE id = $1 AND (max_uses = 0 OR uses < max_uses)`, via)
		if err == nil && !counted {
			err = ErrUsedUp
		}
		return 1, err
	})
	return err
}

// EnrolledVia lists the devices that came in one way.
func (s *Store) EnrolledVia(ctx context.Context, via string) ([]bundle.DeviceID, error) {
	return list(ctx, s, scanValue[bundle.DeviceID], `SELECT id FROM devices WHERE via = $1 ORDER BY id`, via)
}

// SetStanding changes devices' standing, and returns those that it changed. A revoked device stays revoked.
func (s *Store) SetStanding(ctx context.Context, actor string, change api.StandingChange) ([]bundle.DeviceID, error) {
	left, changed := time.Time{}, []bundle.DeviceID{}
	if change.Standing != api.Active {
		left = time.Now()
	}
	action := map[api.Standing]string{api.Active: "reinstate device", api.Revoked: "revoke device", api.Retired: "retire device"}[change.Standing]
	err := s.write(ctx, func(tx *sql.Tx) error {
		revisions := Revisions{}
		for _, id := range slices.Sorted(slices.Values(change.Devices)) {
			revision, err := scanValue[int64](tx.QueryRowContext(ctx, `UPDATE devices SET standing = $1, left_fleet = $2, revision = revision + 1
				WHERE id = $3 AND standing <> $1 AND standing <> $4 RETURNING revision`, change.Standing, millis(left), id, api.Revoked))
			if errors.Is(err, ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
			if err := record(ctx, tx, actor, action, string(id)); err != nil {
				return err
			}
			changed, revisions[id] = append(changed, id), revision
		}
		return journal(ctx, tx, revisions)
	})
	return changed, err
}

const deviceColumns = `id, receipt, receipt_sig, standing, left_fleet, heard, summary, revision`

func scanDevice(row scanner) (d Device, err error) {
	var receipt, sig, summary []byte
	err = row.Scan(&d.ID, &receipt, &sig, &d.Standing, (*millis)(&d.Left), (*millis)(&d.Heard), &summary, &d.Revision)
	if err == nil && summary != nil {
		err = jsonv2.Unmarshal(summary, &d.Summary)
	}
	d.Receipt = attest.NewEnvelope(receipt, sig)
	return d, err
}

// Device returns one device, or ErrNotFound.
func (s *Store) Device(ctx context.Context, id bundle.DeviceID) (Device, error) {
	return scanDevice(s.db.QueryRowContext(ctx, `SELECT `+deviceColumns+` FROM devices WHERE id = $1`, id))
}

// Devices visits some devices.
func (s *Store) Devices(ctx context.Context, ids []bundle.DeviceID, visit func(Device) error) error {
	const size = 100
	for chunk := range slices.Chunk(ids, size) {
		args := make([]any, size) // padded with nulls, so that PostgreSQL plans one query
		for i, id := range chunk {
			args[i] = id
		}
		if err := s.eachDevice(ctx, visit, `id IN (`+places(0, size)+`)`, args...); err != nil {
			return err
		}
	}
	return nil
}

// AllDevices visits every device, several at once.
func (s *Store) AllDevices(ctx context.Context, visit func(Device) error) error {
	const bounds = "048cg" // of ids, which are hexadecimal
	parts, ctx := errgroup.WithContext(ctx)
	for i := range len(bounds) - 1 {
		parts.Go(func() error { return s.eachDevice(ctx, visit, `id >= $1 AND id < $2`, bounds[i:i+1], bounds[i+1:i+2]) })
	}
	return parts.Wait()
}

func (s *Store) eachDevice(ctx context.Context, visit func(Device) error, where string, args ...any) error {
	return each(ctx, s, func(row scanner) error {
		device, err := scanDevice(row)
		if err != nil {
			return err
		}
		return visit(device)
	}, `SELECT `+deviceColumns+` FROM devices WHERE `+where, args...)
}
