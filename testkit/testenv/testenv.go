// Package testenv gives tests the real programs that they drive.
//
// With go test -short, asking for a program, an outside tool or root skips the test, so tests need no mark of their own.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"example.com/policyd/bundle"
)

// FullRun skips the test under -short. Whatever provides something slow or external calls it.
func FullRun(t testing.TB, needs string) {
	t.Helper()
	if testing.Testing() && testing.Short() { // the benchmark program uses this package too
		t.Skipf("-short: needs %s", needs)
	}
}

// Missing skips a test that lacks something, except in CI, where it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI lacks %s", what)
	}
	t.Skipf("needs %s; see .ci/run", what)
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tool returns the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	FullRun(t, name)
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Env returns a variable that .ci/run sets, such as COPILOT_BIN.
func Env(t testing.TB, name string) string {
	t.Helper()
	FullRun(t, "$"+name)
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "$"+name)
	}
	return value
}

// Root requires the privileges for namespaces and other users' files.
func Root(t testing.TB) {
	t.Helper()
	FullRun(t, "root")
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// PublicDir returns a temporary folder that, unlike t.TempDir, every user can enter.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "policyd-test-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// ModuleDir returns the root of the checkout.
func ModuleDir(t testing.TB) string {
	t.Helper()
	dir, err := moduleDir()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var moduleDir = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

// Binaries builds the commands, and returns the folder that holds them.
// POLICYD_TEST_BIN names another build to test, such as an earlier release.
func Binaries(t testing.TB) string {
	t.Helper()
	FullRun(t, "the built programs")
	if dir := os.Getenv("POLICYD_TEST_BIN"); dir != "" {
		return dir
	}
	dir, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Test packages share one folder per checkout, so that each command is linked once.
var binaries = sync.OnceValues(func() (string, error) {
	module, err := moduleDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("policyd-bin-%d-%s", os.Geteuid(), bundle.Sum([]byte(module)).Short()))
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	build := buildCommands(dir)
	build.Dir = module
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the commands: %w\n%s", err, output)
	}
	return dir, nil
})

// buildCommands returns the command that builds a checkout's programs into a folder.
func buildCommands(into string) *exec.Cmd {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", into+string(filepath.Separator), "./cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return build
}
