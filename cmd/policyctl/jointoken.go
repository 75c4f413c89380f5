package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

func init() {
	var request api.Token
	var address string
	var offline bool
	lifetime := cli.Duration(90 * 24 * time.Hour)
	cmd := &cobra.Command{
		Use: "join-token", Short: "Print a token that enrols devices", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, repo, err := openRepository(cmd)
			if err != nil {
				return err
			}
			if repo.Static() && (cmd.Flags().Changed("uses") || cmd.Flags().Changed("expires")) {
				return problem.New("usage", "limit access at the host instead", "a static host cannot count uses, or end a token")
			}
			request.Expires = time.Now().Add(time.Duration(lifetime))
			token, err := repo.JoinToken(cmd.Context(), request, address, offline)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), token.Encode())
			switch notes, group := cmd.ErrOrStderr(), display.Text(token.Group); {
			case !token.Static:
				fmt.Fprintf(notes, "Enrols devices in group %s at %s until %s.\n", group, display.Text(token.Server), request.Expires.Format(time.DateOnly))
			case token.Server != "":
				fmt.Fprintf(notes, "Joins devices to group %s at %s. It only pins the trust root: it has no secret, and does not expire.\n", group, display.Text(token.Server))
			case offline:
				fmt.Fprintf(notes, "Joins devices to group %s, with policyd apply RELEASE --token-file FILE. It has no secret, and does not expire.\n", group)
			default:
				fmt.Fprintf(notes, "Joins devices to group %s for policyd apply only. Devices with a network need a token with --url.\n", group)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&request.Group, "group", bundle.DefaultGroup, "the group that devices join")
	cmd.Flags().StringVar(&request.Name, "name", "join token", "what to call it in lists")
	cmd.Flags().Int64Var(&request.MaxUses, "uses", 0, "enrol at most this many devices (default no limit)")
	cmd.Flags().Var(&lifetime, "expires", "stop enrolling after this long")
	cmd.Flags().StringVar(&address, "url", "", "the `ADDRESS` at which devices find the server, or the static host")
	cmd.Flags().BoolVar(&offline, "offline", false, "for policyd apply on machines with no network; the token holds no secret")
	for _, other := range []string{"url", "uses", "expires"} {
		cli.Exclusive(cmd, "offline", other)
	}
	root.AddCommand(toFlag(cmd))
}
