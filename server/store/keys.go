package store

import (
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"database/sql"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// MakeServerKey makes the server's key of one generation, from 1, unless it exists.
func (s *Store) MakeServerKey(ctx context.Context, generation int) error {
	_, der, err := newServerKey()
	if err == nil {
		_, err = s.writer.ExecContext(ctx, `INSERT INTO server_keys (generation, private_key) VALUES ($1, $2) ON CONFLICT DO NOTHING`, generation, der)
	}
	return err
}

// AddServerKey makes the next generation.
func (s *Store) AddServerKey(ctx context.Context, actor string) (*ecdsa.PrivateKey, error) {
	key, der, err := newServerKey()
	if err != nil {
		return nil, err
	}
	return key, s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO server_keys (generation, private_key) VALUES ((SELECT max(generation) + 1 FROM server_keys), $1)`, der)
		if err != nil {
			return err
		}
		return record(ctx, tx, actor, "make server key", "")
	})
}

func newServerKey() (key *ecdsa.PrivateKey, der []byte, err error) {
	if key, err = attest.NewKey(); err == nil {
		der, err = x509.MarshalECPrivateKey(key)
	}
	return key, der, err
}

// ReissueReceipts replaces every receipt with what reissue makes of it, once for each key.
func (s *Store) ReissueReceipts(ctx context.Context, key *ecdsa.PrivateKey, reissue func(attest.Envelope) (attest.Envelope, error)) error {
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	if done, err := scanValue[int64](s.db.QueryRowContext(ctx, `SELECT reissued FROM server_keys WHERE private_key = $1`, der)); err != nil || done > 0 {
		return err
	}
	for after := bundle.DeviceID(""); ; {
		page, err := list(ctx, s, scanDevice, `SELECT `+deviceColumns+` FROM devices WHERE id > $1 ORDER BY id LIMIT 1000`, after)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			_, err = s.writer.ExecContext(ctx, `UPDATE server_keys SET reissued = $1 WHERE private_key = $2`, millis(time.Now()), der)
			return err
		}
		if err := s.replaceReceipts(ctx, page, reissue); err != nil {
			return err
		}
		after = page[len(page)-1].ID
	}
}

func (s *Store) replaceReceipts(ctx context.Context, devices []Device, reissue func(attest.Envelope) (attest.Envelope, error)) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, device := range devices {
			receipt, err := reissue(device.Receipt)
			if err == nil {
				_, err = tx.ExecContext(ctx, `UPDATE devices SET receipt = $1, receipt_sig = $2 WHERE id = $3`, receipt.Payload, receipt.Signatures[0].Sig, device.ID)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// ServerKeys returns the server's keys, newest first.
func (s *Store) ServerKeys(ctx context.Context) ([]*ecdsa.PrivateKey, error) {
	return list(ctx, s, func(row scanner) (*ecdsa.PrivateKey, error) {
		der, err := scanValue[[]byte](row)
		if err != nil {
			return nil, err
		}
		return x509.ParseECPrivateKey(der)
	}, `SELECT private_key FROM server_keys ORDER BY generation DESC`)
}
