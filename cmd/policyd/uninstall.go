package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/policyd/internal/cli"
)

func init() {
	var purge bool
	cmd := &cobra.Command{
		Use: "uninstall", Short: "Remove the policy that policyd installed, and leave the fleet", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			agent, err := agentOf(cmd)
			if err == nil {
				err = agent.Uninstall(cmd.Context(), purge)
			}
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The policy is removed, and this machine has left its fleet.")
			if !purge {
				fmt.Fprintln(cmd.OutOrStdout(), "Open Copilot sessions keep their hooks, so the scripts stay. Once those have ended, --purge removes them.")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "remove the scripts too, which blocks Copilot sessions that are still open")
	root.AddCommand(cmd)
}
