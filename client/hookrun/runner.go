package hookrun

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/internal/plainjson"
)

// WorkDirVar stands for the session's directory in a hook's payload.
const WorkDirVar = "${POLICY_WORKDIR}"

// inherited are the variables that programs need and that hold no secret.
var inherited = []string{
	"LANG", "LC_ALL", "TZ",
	"SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS",
	"ProgramData", "ProgramFiles", "ProgramFiles(x86)", "ProgramW6432",
}

// Runner runs the hooks of one bundle in a temporary folder.
type Runner struct {
	// Root holds HOME, the working directory and the temporary folder.
	Root string
	// Prepare, if set, may change a command before it starts, to run it as someone else.
	Prepare func(*exec.Cmd)
	// Guard, if set, runs in this process in place of policy-guard, and returns the exit code.
	Guard func(args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) int

	protocol *client.HookProtocol
	paths    *strings.Replacer
	path     []string
}

// NewRunner fills the empty folder root. Hooks get paths for their placeholders, and path as PATH.
func NewRunner(protocol *client.HookProtocol, root string, paths *strings.Replacer, path []string) (*Runner, error) {
	r := &Runner{Root: root, protocol: protocol, paths: paths}
	for _, dir := range path {
		if dir = paths.Replace(dir); filepath.IsAbs(dir) {
			r.path = append(r.path, dir)
		}
	}
	var err error
	for _, dir := range r.Folders() {
		err = errors.Join(err, os.Mkdir(dir, 0o700))
	}
	return r, err
}

// protocolOf returns the protocol of the client that a hook names, or else the runner's own.
func (r *Runner) protocolOf(hook bundle.SmokeHook) *client.HookProtocol {
	if named, ok := client.Find(hook.Client); ok {
		return named.Protocol
	}
	return r.protocol
}

// Folders lists those in Root, which a hook's account must be able to write to.
func (r *Runner) Folders() []string { return []string{r.home(), r.workDir(), r.temp()} }

func (r *Runner) home() string    { return filepath.Join(r.Root, "home") }
func (r *Runner) workDir() string { return filepath.Join(r.Root, "project") }
func (r *Runner) temp() string    { return filepath.Join(r.Root, "tmp") }

// LookPath finds a program as a hook would.
func (r *Runner) LookPath(program string) (string, error) {
	program = r.paths.Replace(program)
	if filepath.IsAbs(program) {
		return exec.LookPath(program)
	}
	for _, dir := range r.path {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", program)
}

func (r *Runner) command(hook bundle.SmokeHook) (*exec.Cmd, error) {
	if len(hook.Argv) == 0 {
		return nil, errors.New("the hook names no program")
	}
	program, err := r.LookPath(hook.Argv[0])
	if err != nil && startsWith(hook, r.protocolOf(hook).PowerShell) && runtime.GOOS == "windows" {
		program, err = r.LookPath(r.protocolOf(hook).WindowsPowerShell)
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, r.arguments(hook)...)
	if cmd.Dir = r.paths.Replace(hook.Dir); !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(r.workDir(), cmd.Dir)
	}
	if _, err := os.Stat(cmd.Dir); err != nil {
		return nil, fmt.Errorf("its cwd %s does not exist", hook.Dir)
	}
	cmd.Env = r.environment(hook)
	if r.Prepare != nil {
		r.Prepare(cmd)
	}
	return cmd, nil
}

func (r *Runner) arguments(hook bundle.SmokeHook) (args []string) {
	for _, arg := range hook.Argv[1:] {
		args = append(args, r.paths.Replace(arg))
	}
	return args
}

// environment lists a hook's variables. The last of a name counts.
func (r *Runner) environment(hook bundle.SmokeHook) []string {
	env := []string{
		"PATH=" + strings.Join(r.path, string(filepath.ListSeparator)), "HOME=" + r.home(), "TMPDIR=" + r.temp(),
		"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "NO_COLOR=1",
	}
	env = append(env, r.protocolOf(hook).Env...)
	for _, name := range r.protocolOf(hook).WorkDirVariables {
		env = append(env, name+"="+r.workDir())
	}
	if runtime.GOOS == "windows" || startsWith(hook, r.protocolOf(hook).PowerShell) { // which is written for Windows, wherever it is tested
		env = append(env, "USERPROFILE="+r.home(), "APPDATA="+r.home(), "LOCALAPPDATA="+r.home(), "TEMP="+r.temp(), "TMP="+r.temp(), "USERNAME=developer")
	} else {
		env = append(env, "USER=developer", "LOGNAME=developer", "SHELL=/bin/bash") // a script under "set -u" counts on them
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range hook.Env {
		env = append(env, name+"="+r.paths.Replace(value))
	}
	return env
}

func (r *Runner) stdin(hook bundle.SmokeHook) string {
	return strings.ReplaceAll(hook.Stdin, WorkDirVar, plainjson.Escape(r.workDir()))
}
