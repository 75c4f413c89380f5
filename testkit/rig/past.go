package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"example.com/policyd/admin"
	"example.com/policyd/testkit/pastfleet"
	"example.com/policyd/testkit/testenv"
)

// Past is a company whose history is scripted straight into the database, before its server starts.
type Past struct {
	*pastfleet.Company
	Admin *Admin
	Data  string

	t testing.TB
}

// NewPast makes the keys of a server and an admin.
func NewPast(t testing.TB) *Past {
	testenv.FullRun(t, "the built programs")
	p := &Past{Admin: NewAdmin(t), Data: t.TempDir(), t: t}
	p.Company = pastfleet.New(t, cmp.Or(os.Getenv("POLICY_SERVER_DATABASE"), filepath.Join(p.Data, "policy.db")), admin.Home(p.Admin.Home), Passphrase)
	t.Cleanup(func() { _ = p.Store.Close() })
	return p
}

// Serve starts the server, and logs the admin in.
func (p *Past) Serve(args ...string) *Server {
	testenv.Check(p.t, p.Store.Close())
	server := StartServer(p.t, p.Data, args...)
	p.Admin.Ctl("login", server.URL, "--token-file", server.TokenFile()).OK()
	return server
}
