package main

import (
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/policy"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

// compileAt is [policy.Compile], and has the server complete the ids that policy.yaml gives as 12 digits.
// Without a login they stay stand-ins, which will do for all but a push.
func compileAt(cmd *cobra.Command, dir string, at time.Time) (*policy.Compiled, error) {
	compiled, err := compileWith(cmd, dir, at, nil)
	if err != nil || len(compiled.ShortIDs) == 0 {
		return compiled, err
	}
	ids, err := wholeIDs(cmd, compiled.ShortIDs)
	if problem.Is(err, admin.CodeNotLoggedIn) {
		return compiled, nil
	} else if err != nil {
		return nil, err
	}
	return compileWith(cmd, dir, at, ids)
}

func compileWith(cmd *cobra.Command, dir string, at time.Time, ids map[string]bundle.DeviceID) (*policy.Compiled, error) {
	bar := terminalBar(cmd, "groups")
	defer bar.Clear()
	return policy.Options{IDs: ids, Progress: bar.Set}.Compile(dir, at)
}

// compileFolder compiles a policy folder, and prints its findings. It fails if they include errors.
func compileFolder(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	compiled, err := compileAt(cmd, dir, time.Now())
	if err != nil {
		return nil, err
	}
	compiled.Findings.In(dir).WriteText(cmd.ErrOrStderr())
	if compiled.Findings.HasErrors() {
		return nil, cli.Found(problem.New("refused", "fix what is listed above", "the policy has errors"))
	}
	return compiled, nil
}

// compilePolicy is compileFolder, but refuses a folder with no policy, which is probably the wrong one.
func compilePolicy(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	compiled, err := compileFolder(cmd, dir)
	if err == nil && compiled.Empty {
		return nil, problem.New("usage", "name the folder that holds guard.yaml, hooks or managed-settings.json; usage: "+cmd.UseLine(), "%s has no policy in it", dir)
	}
	return compiled, err
}

func sideOf(compiled *policy.Compiled) diff.Side {
	return diff.Side{Policy: &compiled.Policy, Bundles: compiled.Bundles, Directives: compiled.Exceptions}
}
