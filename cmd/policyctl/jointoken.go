package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

func init() {
	var request api.Token
	var address string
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
			token, err := repo.JoinToken(cmd.Context(), request, address)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), token.Encode())
			switch notes, group := cmd.ErrOrStderr(), cli.Text(token.Group); {
			case !token.Static:
				fmt.Fprintf(notes, "Enrols devices in group %s at %s until %s.\n", group, cli.Text(token.Server), request.Expires.Format(time.DateOnly))
			case token.Server != "":
				fmt.Fprintf(notes, "Joins devices to group %s at %s. It only pins the trust root: it has no secret, and does not expire.\n", group, cli.Text(token.Server))
			default:
				fmt.Fprintf(notes, "Joins devices to group %s for policyd apply only. For devices that poll the host, pass --url.\n", group)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&request.Group, "group", bundle.DefaultGroup, "the group that devices join")
	cmd.Flags().StringVar(&request.Name, "name", "join token", "what to call it in lists")
	cmd.Flags().Int64Var(&request.MaxUses, "uses", 0, "enrol at most this many devices (default no limit)")
	cmd.Flags().Var(&lifetime, "expires", "stop enrolling after this long")
	cmd.Flags().StringVar(&address, "url", "", "the `ADDRESS` at which devices find the server, or the static host")
	root.AddCommand(toFlag(cmd))
}
