package store

import (
	"context"
	"crypto/ecdsa"
	"crypto/x509"

	"example.com/policyd/attest"
)

// MakeServerKey makes the server's key of one generation, from 1, unless it exists.
func (s *Store) MakeServerKey(ctx context.Context, generation int) error {
	key, err := attest.NewKey()
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err == nil {
		_, err = s.writer.ExecContext(ctx, `INSERT INTO server_keys (generation, private_key) VALUES ($1, $2) ON CONFLICT DO NOTHING`, generation, der)
	}
	return err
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
