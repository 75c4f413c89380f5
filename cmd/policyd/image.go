package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/policyd/internal/cli"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use: "prepare-image", Short: "Forget this machine's identity and keep its policy, so that each copy of it joins as itself", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			agent, err := agentOf(cmd)
			if err != nil {
				return err
			}
			if err := agent.PrepareImage(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "This machine has no identity now, and keeps its policy. Each copy needs a join token.")
			fmt.Fprintln(cmd.OutOrStdout(), "To leave one in the image, stop the service first, or this machine joins again.")
			return nil
		},
	})
}
