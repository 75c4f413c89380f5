package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/server/api"
)

func init() {
	var request api.Token
	lifetime := cli.Duration(90 * 24 * time.Hour)
	cmd := &cobra.Command{
		Use: "join-token", Short: "Print a token that enrols devices", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, repo, err := openRepository(cmd)
			if err != nil {
				return err
			}
			request.Expires = time.Now().Add(time.Duration(lifetime))
			token, err := repo.JoinToken(cmd.Context(), request)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), token.Encode())
			fmt.Fprintf(cmd.ErrOrStderr(), "Enrols devices in group %s at %s until %s.\n",
				cli.Text(token.Group), cli.Text(token.Server), request.Expires.Format(time.DateOnly))
			return nil
		},
	}
	cmd.Flags().StringVar(&request.Group, "group", bundle.DefaultGroup, "the group that devices join")
	cmd.Flags().StringVar(&request.Name, "name", "join token", "what to call it in lists")
	cmd.Flags().Int64Var(&request.MaxUses, "uses", 0, "enrol at most this many devices (default no limit)")
	cmd.Flags().Var(&lifetime, "expires", "stop enrolling after this long")
	root.AddCommand(cmd)
}
