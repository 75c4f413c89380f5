package admin

import (
	"cmp"
	"context"
	"os/exec"
	"strings"

	"example.com/policyd/bundle"
)

// NoteGitCommit records the commit that a policy folder is at, if it is in git. Its subject is the default message.
func NoteGitCommit(ctx context.Context, draft *bundle.Manifest, dir string) {
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
		cmd.Dir = dir
		output, _ := cmd.Output() // no git, or no repository, is no commit
		return strings.TrimSpace(string(output))
	}
	commit, subject, _ := strings.Cut(git("log", "-1", "--no-show-signature", "--format=%H %s"), " ")
	switch {
	case commit == "":
	case git("status", "--porcelain", ".") != "":
		draft.GitCommit = commit + "-dirty"
	default:
		draft.GitCommit, draft.Message = commit, cmp.Or(draft.Message, subject)
	}
}
