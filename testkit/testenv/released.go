package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// releasedCommit is the last release, from which an upgrade must work.
const releasedCommit = "c856bbf450752824f7b66f1ff923ebcaa3cbaa78"

// ReleasedBinaries builds the commands of the last release from git's history, once for each machine, and returns their folder.
func ReleasedBinaries(t testing.TB) string {
	t.Helper()
	FullRun(t, "the released programs")
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("policyd-released-%d-%.12s", os.Geteuid(), releasedCommit))
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	Check(t, err)
	defer unlock()
	if _, err := os.Stat(filepath.Join(dir, "policyd")); err == nil {
		return dir
	}
	building := dir + ".new" // so that an interrupted build is not taken for a whole one
	runIn(t, ReleasedSource(t), buildCommands(building))
	Check(t, os.RemoveAll(dir))
	Check(t, os.Rename(building, dir))
	return dir
}

// ReleasedSource returns a folder with the source of the last release, from git's history.
func ReleasedSource(t testing.TB) string {
	t.Helper()
	source := t.TempDir()
	archive := filepath.Join(source, "source.tar")
	if exec.Command(Tool(t, "git"), "-C", ModuleDir(t), "archive", "--output", archive, releasedCommit).Run() != nil {
		Missing(t, "a clone whose history has commit "+releasedCommit)
	}
	runIn(t, source, exec.Command(Tool(t, "tar"), "-xf", archive))
	return source
}

func runIn(t testing.TB, dir string, cmd *exec.Cmd) {
	t.Helper()
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
