package server

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/policyd/internal/privatefile"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// tokenService makes and revokes tokens, and serves the audit trail.
type tokenService struct {
	store   *store.Store
	replica *replica
}

func (s *tokenService) createToken(r *http.Request, token api.Token) (api.NewToken, error) {
	switch {
	case !slices.Contains([]api.Role{api.Admin, api.Publisher, api.Auditor, api.Joiner}, token.Role):
		return api.NewToken{}, badRequest("there is no role %q: choose admin, publisher or auditor", token.Role)
	case token.Name == "" || token.MaxUses < 0:
		return api.NewToken{}, badRequest("a token needs a name, and a number of uses that is not negative")
	case strings.EqualFold(strings.TrimSpace(token.Name), store.Operator):
		return api.NewToken{}, badRequest("the audit trail calls the server itself %s: choose another name", store.Operator)
	case token.Role == api.Joiner && (token.Expires.IsZero() || token.Group == ""):
		return api.NewToken{}, badRequest("a join token needs a group and an expiry")
	}
	secret := api.NewSecret()
	made, err := s.store.CreateTokenIf(r.Context(), caller(r).Name, token, secret, func(other api.Token) error { return checkNamesDiffer(token, other) })
	return api.NewToken{Token: made, Secret: secret}, err
}

// checkNamesDiffer keeps the actors of the audit trail apart. A join token is never one.
func checkNamesDiffer(token, other api.Token) error {
	if token.Role == api.Joiner || other.Role == api.Joiner || !other.InForce(time.Now()) ||
		!strings.EqualFold(strings.TrimSpace(other.Name), strings.TrimSpace(token.Name)) {
		return nil
	}
	return problem.New(wire.CodeConflict, "choose another name, or run policyctl tokens revoke "+other.ID,
		"a token is called %s already, and the audit trail could not tell them apart", other.Name)
}

func (s *tokenService) revokeToken(r *http.Request) (api.Token, error) {
	token, err := s.store.RevokeToken(r.Context(), caller(r).Name, r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		err = problem.New(wire.CodeNotFound, "policyctl tokens lists the ids", "there is no such token, or it is revoked already")
	}
	return token, err
}

func (s *tokenService) auditTrail(r *http.Request) ([]api.AuditEntry, error) {
	limit, err := number(r, "limit", 50, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return s.store.AuditTrail(r.Context(), time.UnixMilli(math.MaxInt64/1_000_000), int(limit))
}

// Bootstrap makes the first admin token, and writes its secret to a file, if there has never been a token.
func Bootstrap(ctx context.Context, data *store.Store, file string, log *slog.Logger) error {
	// Of replicas that start together, one does.
	return data.CreateFirstToken(ctx, adminToken, func() (string, error) {
		log.Info("writing the first admin token", "file", file)
		return writeSecret(file)
	})
}

var adminToken = api.Token{Name: "admin", Role: api.Admin}

// WriteAdminToken makes an admin token, and writes its secret to a file.
func WriteAdminToken(ctx context.Context, data *store.Store, file string) error {
	secret, err := writeSecret(file)
	if err == nil {
		_, err = data.CreateToken(ctx, store.Operator, adminToken, secret)
	}
	return err
}

// writeSecret comes before the token is stored: a crash between the two must not leave a token that nobody has.
func writeSecret(file string) (string, error) {
	secret := api.NewSecret()
	return secret, privatefile.Write(file, []byte(secret+"\n"))
}

// confirmTokens takes a signature, because the caller's own token is among those in doubt.
func (s *tokenService) confirmTokens(r *http.Request) (api.Restore, error) {
	repo := s.replica.repository.Load()
	if restore := repo.head.Restore; !restore.AwaitsConfirmation() {
		return restore, nil
	}
	if err := repo.roots.Latest().VerifyOrder(repo.head.Restore.Order(), r.URL.Query().Get("signature")); err != nil {
		return api.Restore{}, err
	}
	err := s.store.ConfirmTokens(r.Context(), caller(r).Name, repo.head.Restore.Noticed)
	if errors.Is(err, store.ErrConflict) {
		err = problem.New(wire.CodeConflict, "run policyctl recover again", "the server was restored again")
	} else if err == nil {
		err = s.replica.catchUp(r.Context())
	}
	return s.replica.repository.Load().head.Restore, err
}
