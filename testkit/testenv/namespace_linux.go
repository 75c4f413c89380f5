package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const namespaceVariable = "POLICYD_TEST_NAMESPACE"

// InNamespace reports whether this process was started by [Unshared] with that flag.
func InNamespace(flag int) bool { return os.Getenv(namespaceVariable) == strconv.Itoa(flag) }

// Unshared reports whether a top-level test runs in namespaces of its own, such as CLONE_NEWNS, or CLONE_NEWNET with only loopback.
// If not, it runs the whole test again in them, with env added, and the caller returns.
func Unshared(t *testing.T, flag int, env ...string) bool {
	t.Helper()
	if InNamespace(flag) {
		if flag&syscall.CLONE_NEWNET != 0 {
			Check(t, exec.Command(Tool(t, "ip"), "link", "set", "lo", "up").Run())
		}
		return true
	}
	Root(t)
	env = append([]string{namespaceVariable + "=" + strconv.Itoa(flag), "POLICYD_TEST_BIN=" + Binaries(t)}, env...)
	output := Rerun(t, "^"+t.Name()+"$", &syscall.SysProcAttr{Unshareflags: uintptr(flag)}, env...)
	if strings.Contains(output, "--- SKIP") {
		t.Skipf("%s", output)
	}
	t.Logf("%s", output)
	return false
}

// Rerun runs the tests that match a pattern in a child process, with env added, and returns their output.
// It ends the test if one of them fails, or none matches.
func Rerun(t *testing.T, pattern string, attributes *syscall.SysProcAttr, env ...string) string {
	t.Helper()
	Root(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "output")) // Wine's server would hold a pipe open
	Check(t, err)
	defer log.Close()
	child := exec.Command("/proc/self/exe", "-test.run="+pattern, "-test.v", "-test.timeout=30m")
	child.Env, child.Stdout, child.Stderr, child.SysProcAttr = append(os.Environ(), env...), log, log, attributes
	err = child.Run()
	output, _ := os.ReadFile(log.Name())
	if err != nil || !strings.Contains(string(output), "=== RUN") {
		t.Fatalf("running %s again: %v\n%s", pattern, err, output)
	}
	return string(output)
}
