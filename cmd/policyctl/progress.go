package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/policyd/internal/progress"
)

// terminalBar returns a bar that shows only on a terminal, and never with --json.
func terminalBar(cmd *cobra.Command, what string) *progress.Bar {
	asJSON, _ := cmd.Flags().GetBool("json") // not every command has the flag
	if out, isFile := cmd.ErrOrStderr().(*os.File); isFile && !asJSON && term.IsTerminal(int(out.Fd())) {
		return progress.New(out, what)
	}
	return progress.New(io.Discard, what)
}
