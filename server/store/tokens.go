package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
)

const tokenColumns = `id, name, role, join_group, max_uses, uses, created, expires, revoked`

func scanToken(row scanner) (t api.Token, err error) {
	err = row.Scan(&t.ID, &t.Name, &t.Role, &t.Group, &t.MaxUses, &t.Uses, (*millis)(&t.Created), (*millis)(&t.Expires), (*millis)(&t.Revoked))
	return t, err
}

// CreateToken stores a token with the hash of its secret.
func (s *Store) CreateToken(ctx context.Context, actor string, t api.Token, secret string) (api.Token, error) {
	return s.CreateHashedToken(ctx, actor, t, bundle.Sum([]byte(secret)))
}

// CreateHashedToken stores a token whose secret the server never sees.
func (s *Store) CreateHashedToken(ctx context.Context, actor string, t api.Token, hash bundle.Digest) (api.Token, error) {
	err := s.write(ctx, func(tx *sql.Tx) error { return insertToken(ctx, tx, actor, &t, hash) })
	return t, err
}

// CreateTokenIf is [Store.CreateToken], unless check objects to one of the tokens that are not revoked. No other call comes between.
func (s *Store) CreateTokenIf(ctx context.Context, actor string, t api.Token, secret string, check func(other api.Token) error) (api.Token, error) {
	err := s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE head SET newest = newest`); err != nil { // other replicas wait here
			return err
		}
		rows, err := tx.QueryContext(ctx, `SELECT `+tokenColumns+` FROM tokens WHERE revoked = 0`)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			other, err := scanToken(rows)
			if err == nil {
				err = check(other)
			}
			if err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return insertToken(ctx, tx, actor, &t, bundle.Sum([]byte(secret)))
	})
	return t, err
}

// CreateFirstToken stores a token, and calls secret for it, only if there has never been one.
func (s *Store) CreateFirstToken(ctx context.Context, t api.Token, secret func() (string, error)) error {
	if tokens, err := s.Tokens(ctx); err != nil || len(tokens) > 0 { // a server must start on a full disk
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE head SET newest = newest`); err != nil { // other replicas wait here
			return err
		}
		if count, err := scanValue[int64](tx.QueryRowContext(ctx, `SELECT count(*) FROM tokens`)); err != nil || count > 0 {
			return err
		}
		text, err := secret()
		if err != nil {
			return err
		}
		return insertToken(ctx, tx, Operator, &t, bundle.Sum([]byte(text)))
	})
}

func insertToken(ctx context.Context, tx *sql.Tx, actor string, t *api.Token, hash bundle.Digest) error {
	t.ID, t.Created, t.Uses, t.Revoked = strings.ToLower(rand.Text()[:10]), time.Now().UTC(), 0, time.Time{}
	_, err := tx.ExecContext(ctx, `INSERT INTO tokens (`+tokenColumns+`, hash) VALUES ($1, $2, $3, $4, $5, 0, $6, $7, 0, $8)`,
		t.ID, t.Name, t.Role, t.Group, t.MaxUses, millis(t.Created), millis(t.Expires), hash)
	if err != nil {
		return err
	}
	return record(ctx, tx, actor, "create token", fmt.Sprintf("%s token %s (%s)", t.Role, t.ID, t.Name))
}

// Token finds a token by its secret, with or without a fingerprint after it, or returns ErrNotFound.
func (s *Store) Token(ctx context.Context, token string) (api.Token, error) {
	secret, _, _ := api.SplitToken(token)
	return scanToken(s.db.QueryRowContext(ctx, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1`, bundle.Sum([]byte(secret))))
}

// Tokens lists every token, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]api.Token, error) {
	return list(ctx, s, scanToken, `SELECT `+tokenColumns+` FROM tokens ORDER BY created`)
}

// RevokeToken ends a token, or returns ErrNotFound if it is unknown or revoked already.
func (s *Store) RevokeToken(ctx context.Context, actor, id string) (revoked api.Token, err error) {
	err = s.write(ctx, func(tx *sql.Tx) (err error) {
		revoked, err = scanToken(tx.QueryRowContext(ctx, `UPDATE tokens SET revoked = $1 WHERE id = $2 AND revoked = 0 RETURNING `+tokenColumns, millis(time.Now()), id))
		if err != nil {
			return err
		}
		if err := addCheckpoint(ctx, tx); err != nil {
			return err
		}
		return record(ctx, tx, actor, "revoke token", fmt.Sprintf("%s token %s (%s)", revoked.Role, id, revoked.Name))
	})
	return revoked, err
}
