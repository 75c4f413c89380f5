package cases

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/internal/memo"
	"example.com/policyd/platform"
)

const host = bundle.OS(runtime.GOOS)

// workspace is a temporary folder that stands in for a device.
type workspace struct {
	dir      string
	guard    string // the one beside this program; empty if there is none
	path     []string
	forHooks memo.Map[bundle.Digest, *fileSet]
	fileSets map[bundle.Digest]*fileSet
	byList   map[*bundle.File]*fileSet // by the start of a bundle's list, which bundles may share
}

func newWorkspace() (*workspace, error) {
	dir, err := os.MkdirTemp("", "policyctl-test-")
	if err != nil {
		return nil, err
	}
	w := &workspace{dir: dir, path: filepath.SplitList(os.Getenv("PATH")), fileSets: map[bundle.Digest]*fileSet{}, byList: map[*bundle.File]*fileSet{}}
	w.guard, _ = exec.LookPath(platform.ShippedGuard())
	if _, err := exec.LookPath("pwsh"); err == nil && host != bundle.Windows {
		w.aliasPowerShell()
	}
	return w, nil
}

// aliasPowerShell lets pwsh answer to the names by which Windows hooks start a script.
func (w *workspace) aliasPowerShell() {
	dir := filepath.Join(w.dir, "aliases")
	_ = os.Mkdir(dir, 0o755)
	for _, name := range []string{"powershell", "powershell.exe", "pwsh.exe"} {
		_ = os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nexec pwsh \"$@\"\n"), 0o755) // without it, such a hook is reported as not run
	}
	w.path = append(w.path, dir)
}

func (w *workspace) close() { _ = os.RemoveAll(w.dir) }

// paths names no socket, so that the guard writes to no audit log.
func (w *workspace) paths(files *fileSet) bundle.Paths {
	return bundle.Paths{PolicyDir: files.dir, Guard: w.guard}
}

func (w *workspace) searchPath(on subject) []string {
	return slices.Concat(on.bundle.Targets[on.system].Path, w.path)
}

// runner has a HOME of its own, so that no case depends on another.
func (w *workspace) runner(on subject) (*hookrun.Runner, error) {
	root, err := os.MkdirTemp(w.dir, "run-")
	if err != nil {
		return nil, err
	}
	return hookrun.NewRunner(client.CopilotProtocol, root, on.bundle.Replacer(w.paths(on.files.forHooks)), w.searchPath(on))
}

// guardRunner is for calls that write nothing, and so can share one HOME.
func (w *workspace) guardRunner(on subject) (*hookrun.Runner, error) {
	on.files.once.Do(func() { on.files.runner, on.files.runnerErr = w.runner(on) })
	if on.files.runnerErr != nil {
		return nil, on.files.runnerErr
	}
	return new(*on.files.runner), nil
}
