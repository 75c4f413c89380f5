package main

import (
	"github.com/spf13/cobra"

	"example.com/policyd/internal/cli"
	"example.com/policyd/policy"
	"example.com/policyd/policy/cases"
)

func init() {
	var opts cases.Options
	cmd := &cobra.Command{
		Use: "test DIR", Short: "Put harmless calls and the cases in tests/ to a policy's hooks", Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			compiled, err := compilePolicy(cmd, args[0])
			if err != nil {
				return err
			}
			results, err := runCases(cmd, args[0], compiled, opts)
			if err != nil {
				return err
			}
			if err := cli.Print(cmd, results, results.WriteText); err != nil || !results.Failed() {
				return err
			}
			return cli.ErrFound
		},
	}
	cmd.Flags().BoolVar(&opts.Copilot, "copilot", false, "repeat the cases on the installed Copilot CLI, offline and isolated (Linux)")
	(*clientFlag)(&opts.Client).add(cmd, "test only with calls in this client's format, without starting it")
	root.AddCommand(cli.JSONFlag(cmd))
}

func runCases(cmd *cobra.Command, dir string, compiled *policy.Compiled, opts cases.Options) (*cases.Results, error) {
	bar := terminalBar(cmd, "tests")
	defer bar.Clear()
	opts.Progress = bar.Set
	return cases.Run(cmd.Context(), dir, &compiled.Policy, compiled.Bundles, opts)
}
