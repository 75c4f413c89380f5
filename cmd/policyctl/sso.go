package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

const (
	ssoPatience = 5 * time.Minute
	ssoInterval = 2 * time.Second
)

// ssoToken makes a secret, and waits for its holder to approve it in a browser, which may be on another machine.
func ssoToken(cmd *cobra.Command, login admin.Login) (string, error) {
	login.Token = api.NewSecret()
	session, err := login.Connect("")
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), ssoPatience)
	defer cancel()
	for shown := false; ; shown = true {
		_, err := admin.Get[api.Server](cmd.Context(), session, api.ServerPath)
		if !problem.Is(err, wire.CodeUnauthorized) && !problem.Is(err, wire.CodeRateLimited) {
			return login.Token, err
		}
		if hash := bundle.Sum([]byte(login.Token)); !shown {
			fmt.Fprintf(cmd.ErrOrStderr(), "Open this page, sign in, and approve the code %s:\n\n  %s\n\nOn a server without single sign-on, pass --token-file instead.\n", api.LoginCode(hash), session.Address()+api.LoginPage+string(hash))
		}
		select {
		case <-ctx.Done():
			return "", problem.New("not-approved", "try again; on a server without single sign-on, pass --token-file FILE", "nobody approved the login")
		case <-time.After(ssoInterval):
		}
	}
}
