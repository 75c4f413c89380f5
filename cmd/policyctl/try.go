package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/workspace"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy/cases"
	"example.com/policyd/problem"
)

func init() {
	var device deviceFlags
	var client clientFlag
	var event, tool, branch, kubeContext string
	cmd := &cobra.Command{
		Use: "try DIR CALL", Short: "Put one call to a policy's hooks, and show which decided and why",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 2 {
				return nil
			}
			return problem.New("usage", "give the policy folder, then the whole call in quotes: policyctl try . 'sudo ls'", "wrong number of arguments: got %d", len(args))
		},
		Example: `  policyctl try acme 'sudo ls'
  policyctl try acme --client claude 'sudo ls'
  policyctl try acme --tool view '{"path": ".env"}'
  policyctl try acme --event userPromptSubmitted '{"prompt": "hello"}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			call, err := cases.ParseCall(event, tool, args[1])
			if err != nil {
				return err
			}
			call.Branch, call.Context = ownSetting()
			if cmd.Flags().Changed("branch") {
				call.Branch = branch
			}
			if cmd.Flags().Changed("context") {
				call.Context = kubeContext
			}
			compiled, err := compilePolicy(cmd, args[0])
			if err != nil {
				return err
			}
			choice, err := device.choose(cmd, sideOf(compiled))
			if err != nil {
				return err
			}
			result, err := cases.Try(cmd.Context(), underGrants(compiled.Bundles[choice.Bundle], device.directives(sideOf(compiled), choice)), bundle.OS(device.system), string(client), call)
			if err != nil {
				return err
			}
			writeText := func(w io.Writer) {
				if result.WriteText(w); call.Setting() != "" {
					fmt.Fprintf(w, "\nTried with %s.\n", display.Text(call.Setting()))
				}
			}
			if err := cli.Print(cmd, result, writeText); err != nil || result.Status != cases.Failed {
				return err
			}
			return cli.ErrFound
		},
	}
	device.add(cmd)
	client.add(cmd, "the client that makes the call, by default the first that the policy governs")
	cmd.Flags().StringVar(&tool, "tool", "", "the tool to call, with CALL as its arguments in JSON (default the shell, with CALL as the command)")
	cmd.Flags().StringVar(&event, "event", "preToolUse", "the hook event; if it is not about a tool, CALL is its fields in JSON")
	cmd.Flags().StringVar(&branch, "branch", "", "the git branch that is checked out (default that of the current folder)")
	cmd.Flags().StringVar(&kubeContext, "context", "", "the current Kubernetes context (default your own)")
	root.AddCommand(cli.JSONFlag(cmd))
}

// ownSetting returns the git branch and Kubernetes context that the guard would find for a call from the current folder.
func ownSetting() (branch, kubeContext string) {
	dir, _ := os.Getwd() // without either folder, there is none to find
	home, _ := os.UserHomeDir()
	own := workspace.New(dir, home)
	return own.Branch(dir), own.KubeContext(dir, "")
}

// underGrants returns a copy of a bundle without the rules that are lifted for every user.
func underGrants(b *bundle.Bundle, directives bundle.Directives) *bundle.Bundle {
	lifted := *b
	lifted.Files, lifted.Contents = slices.Clone(b.Files), slices.Clone(b.Contents)
	i := slices.IndexFunc(b.Files, func(f bundle.File) bool { return f.Path == live.RulesName })
	for _, d := range directives {
		if i >= 0 && d.Grant != nil && len(d.Grant.Users) == 0 {
			left := rules.Without(lifted.Contents[i], d.Grant.Rules)
			lifted.Contents[i], lifted.Files[i].Size, lifted.Files[i].SHA256 = left, int64(len(left)), bundle.Sum(left)
		}
	}
	return &lifted
}
