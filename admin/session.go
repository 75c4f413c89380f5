package admin

import (
	"context"
	"io"
	"net/http"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/progress"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/transport"
)

const loginFile = "login.json"

// CodeNotLoggedIn is the problem of a home with no login and no static repository.
const CodeNotLoggedIn problem.Code = "not-logged-in"

// Login is how this admin reaches the server.
type Login struct {
	Server string `json:"server"`
	Token  string `json:"token"`
	CAFile string `json:"caFile,omitempty"`
}

// Session is an admin's connection to the server. Its client carries their token.
type Session struct {
	*transport.Client
	Home Home
	Pins []bundle.Digest // fingerprints that the trust roots must include
	// NewBar, if set, makes the progress bar for each long job.
	NewBar func(what string) *progress.Bar

	folder string // in place of a server
}

func (s *Session) bar(what string) *progress.Bar {
	if s.NewBar == nil {
		return progress.New(io.Discard, what)
	}
	return s.NewBar(what)
}

// Open starts a session with the saved login or, if there is none, with the static repository that was used last.
func Open() (*Session, error) {
	home, err := FindHome()
	if err != nil {
		return nil, err
	}
	login, found, err := load[Login](home, loginFile)
	if err != nil {
		return nil, err
	}
	if !found {
		if dir, used, _ := load[string](home, lastFolderFile); used {
			return OpenStatic(dir)
		}
		return nil, problem.New(CodeNotLoggedIn, "run policyctl login URL --token-file FILE; for a static host, pass --to DIR", "you are not logged in to a server")
	}
	return login.Connect(home)
}

// Static reports whether the session is with a folder for a static host.
func (s *Session) Static() bool { return s.folder != "" }

// Connect starts a session with this login.
func (l Login) Connect(home Home) (*Session, error) {
	via, err := transport.Network{CAFile: l.CAFile}.RoundTripper()
	if err != nil {
		return nil, err
	}
	client, err := transport.New(l.Server, via)
	if err != nil {
		return nil, err
	}
	session := &Session{Client: client, Home: home}
	secret, root, pinned := api.SplitToken(l.Token)
	if pinned && !root.Valid() {
		return nil, problem.New("bad-token", "copy the whole line that policyctl tokens create prints", "the token is cut short or altered")
	} else if pinned {
		session.Pins = []bundle.Digest{root}
	}
	client.Authorize = func(transport.Request) (string, error) { return "Bearer " + secret, nil }
	return session, nil
}

// Save keeps the login for later sessions.
func (l Login) Save(home Home) error { return save(home, loginFile, l) }

// Get returns the JSON reply of a route.
func Get[T any](ctx context.Context, s *Session, target string) (reply T, err error) {
	err = s.JSON(ctx, http.MethodGet, target, nil, &reply)
	return reply, err
}

// Status sums up the fleet.
func (s *Session) Status(ctx context.Context) (api.Status, error) {
	return Get[api.Status](ctx, s, api.StatusPath)
}
