//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/policyd/guard/audit"
	"example.com/policyd/guard/packs"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/testkit/rig"
)

func init() {
	add("guard", "CPU to judge one tool call with every pack on, with policyd's for the audit line", guardCalls)
}

const safetyNet = "cc-safety-net"

// dialect is how one client calls a hook.
type dialect struct{ client, title, peerFlag, event, shellTool string }

var dialects = []dialect{
	{"copilot", "Copilot", "--copilot-cli", "", ""},
	{"claude", "Claude Code", "--coding-cli", "PreToolUse", "Bash"},
	{"codex", "Codex", "--codex", "PreToolUse", "Bash"},
	{"gemini", "Gemini", "--gemini-cli", "BeforeTool", "run_shell_command"},
	{"cursor", "Cursor", "--cursor", "preToolUse", "Shell"},
}

func (d dialect) payload(dir string, row labelled) string {
	args := map[string]string{"command": row.Command}
	if d.client == "copilot" {
		return plainjson.Line(map[string]any{"sessionId": "s", "timestamp": 1, "cwd": dir, "toolName": row.Shell, "toolArgs": plainjson.Line(args)})
	}
	return plainjson.Line(map[string]any{
		"session_id": "s", "cwd": dir, "workspace_roots": []string{dir}, "hook_event_name": d.event, "tool_name": d.shellTool, "tool_input": args,
	})
}

// guardPair is the guard with every pack on and its peer, for a user with an empty home but for one repository.
type guardPair struct {
	*run
	agent         *agent
	home, project string
}

func (r *run) newGuardPair() *guardPair {
	files := denying(0)
	files["guard.yaml"] += "packs: [" + strings.Join(packs.Names(), ", ") + "]\n"
	cert, key := r.certificate()
	cache, err := os.UserCacheDir() // not the temporary folder, where a guard may allow more
	r.check(err)
	r.check(os.MkdirAll(cache, 0o700))
	home, err := os.MkdirTemp(cache, "policyd-bench-")
	r.check(err)
	r.Cleanup(func() { _ = os.RemoveAll(home) })
	c := &guardPair{r, r.startAgent(cert, key, files), home, filepath.Join(home, "project")}
	r.measure(r.tool("git", "init", "--quiet", "--initial-branch=feature", c.project))
	return c
}

// guard returns the hook that is installed for one of Copilot's events, speaking a dialect.
func (c *guardPair) guard(event string, d dialect) *exec.Cmd {
	cmd := c.installedHook(c.agent.device, event)
	cmd.Args, cmd.Env = append(cmd.Args, "--client", d.client), append(cmd.Env, "HOME="+c.home, "KUBECONFIG=")
	return cmd
}

func (c *guardPair) peer(d dialect) *exec.Cmd {
	cmd := c.tool(safetyNet, "hook", d.peerFlag)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.home}
	return cmd
}

// refusal finds a denial or a question in any dialect's reply.
var refusal = regexp.MustCompile(`"(permissionDecision|permission|decision)":\s*"(deny|block|ask)"`)

// stops puts a command to a hook that has no network, and reports whether it denies or asks.
func (c *guardPair) stops(hook *exec.Cmd, d dialect, row labelled) (bool, cost) {
	hook.Dir, hook.Stdin = c.project, strings.NewReader(d.payload(c.project, row))
	hook.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET} // made by this process, so that the hook's CPU leaves it out
	reply, err := hook.Output()
	stopped := refusal.Match(reply)
	if !stopped { // in some dialects a denial exits with 2
		c.check(err)
	}
	return stopped, cost{cpu: hook.ProcessState.UserTime() + hook.ProcessState.SystemTime()}
}

// bareProgram builds a Go program that does nothing.
func (r *run) bareProgram() string {
	dir := r.TempDir()
	rig.WriteFiles(r, dir, map[string]string{"go.mod": "module bare\n", "main.go": "package main\n\nfunc main() {}\n"})
	build := r.tool("go", "build", "-trimpath", "-ldflags=-s -w", "-o", "bare")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	r.measure(build)
	return filepath.Join(dir, "bare")
}

// guardCalls gives each dialect every bash command of the labelled file, and the peer one in three of them.
func guardCalls(r *run) {
	c, bare := r.newGuardPair(), r.bareProgram()
	rows := slices.DeleteFunc(r.readLabelled(), func(row labelled) bool { return row.Shell != "bash" })
	policyd, log := c.agent.Cmd.Process.Pid, filepath.Join(c.agent.device.LogDir, audit.LogName)
	var floor, results []time.Duration
	for turn, d := range dialects {
		settle()
		var ours, theirs []time.Duration
		wrong, peerStops, before := 0, 0, r.cpu(policyd)
		for i, row := range rows {
			stopped, spent := c.stops(c.guard("preToolUse", d), d, row)
			if ours = append(ours, spent.cpu); stopped != row.Harmful {
				wrong++
			}
			if i%3 != turn%3 {
				continue
			}
			stopped, spent = c.stops(c.peer(d), d, row)
			if theirs = append(theirs, spent.cpu); stopped {
				peerStops++
			}
			_, spent = c.stops(exec.Command(bare), d, row)
			floor = append(floor, spent.cpu)
		}
		if wrong > len(rows)/20 || peerStops == 0 || peerStops == len(theirs) {
			r.Fatalf("%s: the guard was wrong about %d of %d calls, and the peer stopped %d of %d", d.title, wrong, len(rows), peerStops, len(theirs))
		}
		rig.Eventually(r, "every audit line", func() bool { return strings.Count(rig.ReadFile(r, log), `"event":"tool"`) == (turn+1)*len(rows) })
		logging := (r.cpu(policyd) - before) / time.Duration(len(rows))
		beside(d.title+": median", percentile(ours, 50)+logging, safetyNet, percentile(theirs, 50), 0.05)
		beside(d.title+": 99th percentile", percentile(ours, 99)+logging, safetyNet, percentile(theirs, 99), 0)
	}
	for _, row := range rows {
		_, spent := c.stops(c.guard("postToolUse", dialects[0]), dialects[0], row)
		results = append(results, spent.cpu)
	}
	for _, p := range []int{50, 99} {
		figure(fmt.Sprintf("a Go program that does nothing: percentile %d", p), percentile(floor, p))
	}
	figure("a second run of the guard, to record that the call ran", percentile(results, 50))
}
