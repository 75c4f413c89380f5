package winetest

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/policyd/testkit/testenv"
)

const (
	loader = "/usr/lib/wine/wine64"
	server = "/usr/lib/wine/wineserver64"
)

// Wine starts a program without elevation, unless a manifest in or beside it asks.
const manifest = `<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0">
<trustInfo xmlns="urn:schemas-microsoft-com:asm.v3"><security><requestedPrivileges>
<requestedExecutionLevel level="requireAdministrator"/>
</requestedPrivileges></security></trustInfo></assembly>`

// installed returns a path in the folder that .ci/wine fills.
func installed(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("POLICYD_TOOLS"), "/var/cache/policyd-tools"), "wine", name)
}

func requireWine(t testing.TB) {
	t.Helper()
	testenv.Root(t)
	if _, err := os.Stat(installed("prefix")); err != nil {
		testenv.Missing(t, "Wine 10")
	}
}

// Prefix is a Windows of one test's own.
type Prefix struct {
	t   testing.TB
	dir string
}

// New boots Windows 10 under Wine. It ends with the test.
func New(t testing.TB) *Prefix {
	t.Helper()
	requireWine(t)
	p := &Prefix{t, filepath.Join(t.TempDir(), "prefix")}
	run(t, exec.Command("cp", "--archive", installed("prefix"), p.dir))
	t.Cleanup(func() {
		_ = p.host(nil, server, "--kill").Run() // ends this prefix only
		_ = p.host(nil, server, "--wait").Run()
	})
	// Wine's own processes outlive these commands, and must not be given pipes to hold open.
	testenv.Check(t, p.host(nil, server, "--persistent").Run())
	testenv.Check(t, p.host(nil, loader, "wineboot").Run())
	return p
}

// host returns a Linux command that sees the /usr of Wine's Debian tree, and all else as it is.
func (p *Prefix) host(env []string, args ...string) *exec.Cmd {
	// Debian's Wine has no preloader, so a randomly placed heap could take an address that Windows programs need.
	const script = `mount --bind "$0" /usr && exec setarch --addr-no-randomize "$@"`
	cmd := exec.Command("sh", append([]string{"-c", script, installed("debian/usr")}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	cmd.Env = slices.Concat(env, []string{
		"PATH=/usr/bin", "LANG=C.UTF-8", "DISPLAY=", "XDG_RUNTIME_DIR=" + filepath.Dir(p.dir),
		"WINEPREFIX=" + p.dir, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mshtml,winemenubuilder.exe,winedbg.exe=",
	})
	return cmd
}

// Elevate makes the program at a path on drive C, which need not exist yet, run as an administrator.
func (p *Prefix) Elevate(program string) {
	p.t.Helper()
	testenv.Check(p.t, os.MkdirAll(filepath.Dir(p.Path(program)), 0o755))
	testenv.Check(p.t, os.WriteFile(p.Path(program)+".manifest", []byte(manifest), 0o644))
}

// Command returns a Windows command, such as "reg", "query", KEY. A program on drive C, by either of its paths, runs elevated.
func (p *Prefix) Command(args ...string) *exec.Cmd {
	if program := strings.Replace(args[0], p.Path("C:"), "C:", 1); strings.HasPrefix(program, "C:") {
		p.Elevate(program)
	}
	return p.host(os.Environ(), append([]string{loader}, args...)...)
}

// Try runs a Windows command, and returns its stdout. The error holds its stderr.
func (p *Prefix) Try(args ...string) (string, error) {
	output, err := capture(p.Command(args...))
	return strings.ReplaceAll(output, "\r\n", "\n"), err
}

// Run is Try for a command that must succeed.
func (p *Prefix) Run(args ...string) string {
	p.t.Helper()
	output, err := p.Try(args...)
	testenv.Check(p.t, err)
	return output
}

// Path returns where this machine keeps a path on drive C.
func (p *Prefix) Path(windows string) string {
	return filepath.Join(p.dir, "drive_c", strings.ReplaceAll(strings.TrimPrefix(windows, "C:"), `\`, "/"))
}

// Go runs "go build" or "go test" in the checkout, for Windows and with the shim. Further -ldflags go in ldflags.
func Go(t testing.TB, verb, ldflags string, args ...string) {
	t.Helper()
	goIn(t, testenv.ModuleDir(t), verb, ldflags, args...)
}

// InstallAgent builds policyd.exe and the guard from a folder of source, and puts them where the MSI does.
func (p *Prefix) InstallAgent(source string) {
	p.t.Helper()
	goIn(p.t, source, "build", "", "-o", p.Path(`C:\Program Files\policyd`)+"/", "./cmd/policyd", "./cmd/policy-guard")
}

func goIn(t testing.TB, source, verb, ldflags string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", append([]string{verb, "-trimpath", "-tags=wine", "-ldflags=-s -w -checklinkname=0 " + ldflags}, args...)...)
	cmd.Dir, cmd.Env = source, append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	run(t, cmd)
}

// capture collects output in files: a service that the command starts would hold a pipe open, and Copilot crashes on one.
func capture(cmd *exec.Cmd) (string, error) {
	var files [2]*os.File
	for i := range files {
		file, err := os.CreateTemp("", "wine-output-")
		if err != nil {
			return "", err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		files[i] = file
	}
	cmd.Stdout, cmd.Stderr = files[0], files[1]
	err := cmd.Run()
	stdout, _ := os.ReadFile(files[0].Name())
	if stderr, _ := os.ReadFile(files[1].Name()); err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, bytes.TrimSpace(stderr))
	}
	return string(stdout), err
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	_, err := capture(cmd)
	testenv.Check(t, err)
}
