package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/internal/cli"
	"example.com/policyd/policy"
	"example.com/policyd/policy/cases"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

type pushFlags struct {
	waitFlags
	message    string
	allowEmpty bool
}

func init() {
	var flags pushFlags
	cmd := &cobra.Command{
		Use: "push DIR", Short: "Lint and test a policy folder, show the difference, then sign and publish it", Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.push(cmd, args[0]) },
	}
	flags.add(cmd)
	cmd.Flags().StringVarP(&flags.message, "message", "m", "", "say why (default the subject of the folder's git commit)")
	cmd.Flags().BoolVar(&flags.allowEmpty, "allow-empty", false, "publish a policy with nothing in it, which lifts all policy from every device")
	root.AddCommand(yesFlag(cmd))
}

func (f *pushFlags) push(cmd *cobra.Command, dir string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	session, repo, err := openRepository(cmd)
	if err != nil {
		return err
	}
	if err := session.Home.CheckOutside(dir); err != nil {
		return err
	}
	compiled, err := f.check(cmd, dir)
	if err != nil {
		return err
	}
	if repo.Serves(compiled.Policy) {
		fmt.Fprintf(out, "No change: release %d already has this policy.\n", repo.Server.Release)
		return f.converge(cmd, session)
	}

	var before diff.Side
	if repo.Latest != nil {
		before.Policy = repo.Latest.Manifest.Newest()
		if before.Bundles, err = repo.Bundles(ctx, repo.Latest, compiled.Bundles); err != nil {
			return err
		}
	}
	diff.Policies(before, diff.Side{Policy: &compiled.Policy, Bundles: compiled.Bundles}).WriteText(out)

	draft := repo.Draft(f.message)
	admin.NoteGitCommit(ctx, draft, dir)
	draft.Current, draft.Rollout = compiled.Policy, nil
	draft.Current.Version = draft.Version
	if err := confirm(cmd, fmt.Sprintf("Publish release %d?", draft.Version)); err != nil {
		return err
	}
	if err := repo.Publish(ctx, draft, compiled.Bundles, passphrase); err != nil {
		return err
	}
	fmt.Fprintf(out, "Published release %d. Copilot sessions that are open keep their hooks until they restart.\n", draft.Version)
	return f.converge(cmd, session)
}

// check compiles and tests a folder. No key is unlocked yet, so the hooks under test cannot reach one.
func (f *pushFlags) check(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	refused := func(what string) error {
		return cli.Found(problem.New("refused", "fix what is listed above, and push again", "%s; nothing was published", what))
	}
	compiled, err := policy.Compile(dir, time.Now())
	if err != nil {
		return nil, err
	}
	compiled.Findings.WriteText(cmd.ErrOrStderr())
	if compiled.Findings.HasErrors() {
		return nil, refused("the policy has errors")
	}
	if compiled.Empty && !f.allowEmpty {
		return nil, cli.Found(problem.New("empty-policy", "check the folder's name; pass --allow-empty if you mean it",
			"%s has no policy in it, so publishing it would lift all policy from every device", dir))
	}
	results, err := cases.Run(cmd.Context(), dir, &compiled.Policy, compiled.Bundles, cases.Options{})
	if err != nil {
		return nil, err
	}
	results.WriteText(cmd.ErrOrStderr())
	if results.Failed() {
		return nil, refused("the policy fails its tests")
	}
	return compiled, nil
}
