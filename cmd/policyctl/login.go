package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/progress"
	"example.com/policyd/problem"
)

func init() {
	var login admin.Login
	var tokenFile string
	cmd := &cobra.Command{
		Use: "login URL [--token-file FILE]", Short: "Connect to a policy server, with a token or by single sign-on", Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			login.Server = args[0]
			if tokenFile == "" {
				login.Token, err = ssoToken(cmd, login)
			} else {
				login.Token, err = cli.ReadToken(cmd, tokenFile)
			}
			if err != nil {
				return err
			}
			return logIn(cmd, login)
		},
	}
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the API token from `FILE`, or - for standard input")
	cmd.Flags().StringVar(&login.CAFile, "ca-file", "", "also trust the certificate authority in `FILE`")
	cmd.Flags().String("root", "", "require the trust root with this `FINGERPRINT`, which policyctl keys shows another admin (default the one in the token)")
	root.AddCommand(cmd)
}

func logIn(cmd *cobra.Command, login admin.Login) error {
	if strings.ContainsFunc(login.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return problem.New("bad-token", "give the server's admin.token, or a file with one token", "the token file holds more than a token")
	}
	home, err := admin.FindHome()
	if err != nil {
		return err
	}
	if login.CAFile != "" {
		if login.CAFile, err = filepath.Abs(login.CAFile); err != nil {
			return err
		}
	}
	session, err := login.Connect(home)
	if err != nil {
		return err
	}
	if pin, _ := cmd.Flags().GetString("root"); cmd.Flags().Changed("root") {
		fingerprint := bundle.Digest(strings.ToLower(strings.TrimSpace(pin)))
		if !fingerprint.Valid() {
			return problem.New("usage", "give all 64 digits that policyctl keys shows", "--root is not a fingerprint")
		}
		session.Pins = append(session.Pins, fingerprint)
	}
	repo, err := session.Repository(cmd.Context())
	if err != nil {
		return err
	}
	if err := login.Save(home); err != nil {
		return err
	}
	out, who := cmd.OutOrStdout(), repo.Server.Caller
	fmt.Fprintf(out, "Logged in to %s as %s (role %s).\n", session.Address(), display.Text(who.Name), display.Text(string(who.Role)))
	if trustRoot := repo.Roots.Latest(); trustRoot != nil {
		fmt.Fprintf(out, "Trust root: %s\n", trustRoot.Digest())
		if repo.FirstUse {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: this login names no trust root, so that is the server's word: compare it with what policyctl keys shows another admin")
		}
	}
	return nil
}

// openSession uses the folder that --to names, or else the saved login.
func openSession(cmd *cobra.Command) (*admin.Session, error) {
	if to := cmd.Flags().Lookup("to"); to != nil && to.Changed && to.Annotations[namesRepository] != nil {
		return admin.OpenStatic(to.Value.String())
	}
	return admin.Open()
}

// openRepository returns what has been published, verified.
func openRepository(cmd *cobra.Command) (*admin.Session, *admin.Repository, error) {
	session, err := openSession(cmd)
	if err != nil {
		return nil, nil, err
	}
	session.NewBar = func(what string) *progress.Bar { return terminalBar(cmd, what) }
	repo, err := session.Repository(cmd.Context())
	return session, repo, err
}
