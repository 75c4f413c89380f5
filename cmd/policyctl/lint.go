package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy"
)

func init() {
	var sarif, strict bool
	lint := cli.JSONFlag(&cobra.Command{
		Use:   "lint [DIR]",
		Short: "Find what a coding agent would skip, reject or fail on, for every OS",
		Args:  cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := append(args, ".")[0]
			compiled, err := compileWith(cmd, dir, time.Now(), nil)
			if err != nil {
				return err
			}
			if sarif {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(compiled.Findings.SARIF(fromWorkingDir(dir)))
			} else {
				err = printFindings(cmd, dir, compiled)
			}
			if err == nil && (compiled.Findings.HasErrors() || strict && len(compiled.Findings) > 0) {
				return cli.ErrFound
			}
			return err
		},
	})
	lint.Flags().BoolVar(&sarif, "sarif", false, "print SARIF 2.1.0, for code scanning")
	lint.Flags().BoolVar(&strict, "strict", false, "exit with 1 on warnings too")
	cli.Exclusive(lint, "json", "sarif")
	root.AddCommand(lint)
}

func printFindings(cmd *cobra.Command, dir string, compiled *policy.Compiled) error {
	result := struct {
		Errors   int          `json:"errors"`
		Warnings int          `json:"warnings"`
		Empty    bool         `json:"empty"`
		Findings finding.List `json:"findings"`
	}{compiled.Findings.Count(finding.Error), compiled.Findings.Count(finding.Warning), compiled.Empty, append(finding.List{}, compiled.Findings...)}
	return cli.Print(cmd, result, func(w io.Writer) {
		result.Findings.In(dir).WriteText(w)
		fmt.Fprintf(w, "%s, %s\n", display.Count(result.Errors, "error"), display.Count(result.Warnings, "warning"))
		if result.Empty {
			fmt.Fprintf(w, "%s has no policy in it.\n", display.Text(dir))
		}
	})
}

// fromWorkingDir returns dir with slashes, and relative if it can be.
func fromWorkingDir(dir string) string {
	working, _ := os.Getwd()
	if relative, err := filepath.Rel(working, dir); err == nil {
		dir = relative
	}
	return filepath.ToSlash(dir)
}
