package server

import (
	"context"
	"errors"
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

func init() {
	addRoutes(func(s *Server) []route {
		return []route{{"POST " + api.TokensPath, api.Admin, taking(4<<10, s.createToken)}}
	})
}

type callerKey struct{}

// caller returns who made a request to a route that needs a role.
func caller(r *http.Request) api.Caller { return r.Context().Value(callerKey{}).(api.Caller) }

// require lets through the requests whose API token has a role.
func (s *Server) require(role api.Role, serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		secret, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		token, err := s.checkToken(r, secret, role)
		if err != nil {
			return err
		}
		who := api.Caller{Name: token.Name, Role: token.Role}
		return serve(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
	}
}

// checkToken returns the token with this secret, if it is in force and has the role.
func (s *Server) checkToken(r *http.Request, secret string, role api.Role) (api.Token, error) {
	const remedy = "ask an admin for a new token"
	token, err := s.store.Token(r.Context(), secret)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return token, problem.New(wire.CodeUnauthorized, remedy, "the server does not know this token")
	case err != nil:
		return token, err
	case !token.Revoked.IsZero():
		return token, problem.New(wire.CodeUnauthorized, remedy, "the token was revoked on %s", token.Revoked.Format(time.DateOnly))
	case !token.Expires.IsZero() && time.Now().After(token.Expires):
		return token, problem.New(wire.CodeUnauthorized, remedy, "the token expired on %s", token.Expires.Format(time.DateOnly))
	case !token.Role.Allows(role):
		return token, problem.New(wire.CodeForbidden, remedy, "this needs the %s role, and the token has the %s role", role, token.Role)
	}
	return token, nil
}

func (s *Server) createToken(r *http.Request, token api.Token) (api.NewToken, error) {
	switch {
	case !slices.Contains([]api.Role{api.Admin, api.Publisher, api.Auditor, api.Joiner}, token.Role):
		return api.NewToken{}, badRequest("there is no role %q: choose admin, publisher or auditor", token.Role)
	case token.Name == "" || token.MaxUses < 0:
		return api.NewToken{}, badRequest("a token needs a name, and a number of uses that is not negative")
	case token.Role == api.Joiner && (token.Expires.IsZero() || token.Group == ""):
		return api.NewToken{}, badRequest("a join token needs a group and an expiry")
	}
	secret := store.NewSecret()
	token, err := s.store.CreateToken(r.Context(), caller(r).Name, token, secret)
	return api.NewToken{Token: token, Secret: secret}, err
}

// Bootstrap makes the first admin token, and writes its secret to a file, if there has never been a token.
func (s *Server) Bootstrap(ctx context.Context, file string) error {
	tokens, err := s.store.Tokens(ctx)
	if err != nil || len(tokens) > 0 {
		return err
	}
	secret := store.NewSecret()
	// The file comes first: a crash between the two must not leave a token that nobody has.
	if err := privatefile.Write(file, []byte(secret+"\n")); err != nil {
		return err
	}
	s.log.Info("wrote the first admin token", "file", file)
	_, err = s.store.CreateToken(ctx, "policy-server", api.Token{Name: "admin", Role: api.Admin}, secret)
	return err
}
