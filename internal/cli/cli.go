// Package cli holds what the commands share: exit codes, errors and output.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/policyd/internal/display"
	"example.com/policyd/internal/version"
	"example.com/policyd/problem"
)

// ErrFound ends a command that did its job and has reported a problem: exit code 1.
var ErrFound = errors.New("a check found a problem")

type finding struct{ error }

func (f finding) Unwrap() []error { return []error{f.error, ErrFound} }

// Found marks err as the result of a check. It is printed, and the exit code is 1.
func Found(err error) error { return finding{err} }

const exitCodes = "\n\nExit codes: 0 fine, 1 a check found a problem, 2 could not do the job."

// Main runs a program's root command and returns its exit code.
func Main(root *cobra.Command) int {
	root.Version = version.String()
	root.Long = root.Short + exitCodes
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return problem.New("usage", fmt.Sprintf("run %q", cmd.CommandPath()+" --help"), "%w", err)
	})

	err := root.ExecuteContext(signalContext())
	if err == nil {
		return 0
	}
	if err != ErrFound { //nolint:errorlint // only the bare sentinel is silent
		summary := problem.Summarize(err)
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), display.Lines(summary.Cause))
		if summary.Remedy != "" {
			fmt.Fprintf(os.Stderr, "hint: %s\n", display.Lines(summary.Remedy))
		}
	}
	if errors.Is(err, ErrFound) {
		return 1
	}
	return 2
}

// Args requires exactly the arguments that the command's usage line names.
func Args(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := cobra.RangeArgs(least, most)(cmd, args); err != nil {
			return problem.New("usage", "usage: "+cmd.UseLine(), "wrong number of arguments: got %d", len(args))
		}
		return nil
	}
}

// Group returns a command that only holds others, and refuses an unknown one.
func Group(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// Exclusive refuses a command line that has both of two flags.
func Exclusive(cmd *cobra.Command, one, other string) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
			return problem.New("usage", "leave out one of them", "--%s and --%s cannot be used together", one, other)
		}
		if earlier == nil {
			return nil
		}
		return earlier(cmd, args)
	}
}
