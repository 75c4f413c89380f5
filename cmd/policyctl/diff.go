package main

import (
	"github.com/spf13/cobra"

	"example.com/policyd/internal/cli"
	"example.com/policyd/policy/diff"
)

func init() {
	var exitCode bool
	cmd := &cobra.Command{
		Use: "diff [FROM] TO", Short: "Compare a policy folder with the published release, or any two folders or releases", Args: cli.Args(1, 2),
		Example: `  policyctl diff acme        # what a push would change
  policyctl diff 7           # what release 7 changed
  policyctl diff 4 7
  policyctl diff old/ acme   # needs no server`,
		RunE: func(cmd *cobra.Command, args []string) error {
			before, after, err := (&policySource{cmd: cmd}).pair(args)
			if err != nil {
				return err
			}
			result := diff.Policies(before, after)
			if err := cli.Print(cmd, result, result.WriteText); err != nil || !exitCode || result.Empty() {
				return err
			}
			return cli.ErrFound
		},
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 1 if they differ")
	root.AddCommand(toFlag(cli.JSONFlag(cmd)))
}
