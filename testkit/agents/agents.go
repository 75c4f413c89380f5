// Package agents runs the real Claude Code, Codex CLI and Gemini CLI in tests: offline in a [sandbox.Process], with a
// made-up key, and a mock model that asks for one call a turn. It finds their npm packages through NODE_PATH.
package agents

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/policyd/client/sandbox"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/testenv"
)

const (
	prompt   = "the-main-task"
	key      = "made-up-key"
	modelURL = "http://" + sandbox.ModelAddress
	limit    = 5 * time.Minute
)

var npmPlatform = "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

type object = map[string]any

// Agent is a real client.
type Agent struct {
	Name string // as in policy.yaml
	Etc  string // where it reads machine policy

	interpreter  string
	program      string // a pattern below NODE_PATH
	args, env    []string
	terminalArgs []string // in place of args
	bypass       string   // the flag that skips approvals
	home         map[string]string
	shell        func(command string) Call
	// results returns what a request tells the model about each call so far.
	results func(request []byte) []Outcome
	// reply answers a request with a call, or with the end of the turn for nil.
	reply func(w http.ResponseWriter, path string, id string, call *Call)
}

// All lists the agents.
func All() []*Agent { return []*Agent{Claude, Codex, Gemini} }

// Call is a tool call that the mock model asks for.
type Call struct {
	Tool string // for Codex, NAMESPACE.NAME if the tool has a namespace
	Args any    // an object, or the text of a patch
}

// Shell returns a call of the agent's shell tool for each command.
func (a *Agent) Shell(commands ...string) (calls []Call) {
	for _, command := range commands {
		calls = append(calls, a.shell(command))
	}
	return calls
}

// Session is one run, by default non-interactive and in the mode that skips approvals.
type Session struct {
	Root   string            // a tree that "policyd --root" wrote. It is mounted, so a later change shows at once
	Mounts map[string]string // by the path that the agent sees, the file or folder to show there
	Home   map[string]string // content of files in HOME, by relative path; "#!" makes one executable
	Repo   map[string]string // the same, for the working directory
	Env    []string          // NAME=value, over the defaults
	Flags  []string
	Says   string // what the user adds to the prompt
	// NoBypass leaves out the flag that skips approvals.
	NoBypass bool
	// Terminal runs Gemini as a user at a terminal does, until the last call has a verdict.
	Terminal bool

	Calls []Call
	// Before, if set, runs on another goroutine ahead of each call, while the session waits.
	Before func(call int)
}

// Outcome is what became of one call.
type Outcome struct {
	Ran  bool   // the tool ran; a command may still have exited non-zero
	Text string // what the model was told: the output, or the denial
}

// Transcript is what happened in a session.
type Transcript struct {
	Outcomes       []Outcome // one for each call
	Requests       []string  // the JSON bodies that the model received
	Stdout, Stderr string
}

// ModelSaw reports whether text was in any request to the model.
func (t *Transcript) ModelSaw(text string) bool {
	return slices.ContainsFunc(t.Requests, func(request string) bool { return strings.Contains(request, plainjson.Escape(text)) })
}

// Run runs a session, and ends the test unless every call got a verdict.
func (a *Agent) Run(t testing.TB, s Session) *Transcript {
	t.Helper()
	transcript, err := a.Try(t, s)
	testenv.Check(t, err)
	return transcript
}

// Try runs a session. It fails if the agent did not start, or ended before every call got a verdict.
func (a *Agent) Try(t testing.TB, s Session) (*Transcript, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	p, err := sandbox.Start(ctx, a.spec(t, s))
	if problem.Is(err, sandbox.CodeUnavailable) {
		testenv.Missing(t, "a sandbox ("+err.Error()+")")
	}
	testenv.Check(t, err)
	defer p.Remove()
	m := &model{agent: a, session: s, done: func() {}}
	if s.Terminal {
		m.done = cancel
	} else {
		_ = p.Stdin.Close()
	}
	server := &http.Server{Handler: m}
	go func() { _ = server.Serve(p.Model) }()
	stdout, _ := io.ReadAll(p.Stdout) // a session that is cut short is reported below
	stderr := p.Stop()
	_ = server.Close()

	m.mu.Lock()
	defer m.mu.Unlock()
	transcript := &Transcript{Outcomes: m.outcomes, Requests: m.requests, Stdout: string(stdout), Stderr: stderr}
	if len(m.requests) == 0 || len(m.outcomes) < len(s.Calls) {
		return transcript, fmt.Errorf("%s ended after %d of %d calls: %s\n%s", a.Name, len(m.outcomes), len(s.Calls), stderr, stdout[max(0, len(stdout)-1500):])
	}
	return transcript, nil
}

func (a *Agent) spec(t testing.TB, s Session) sandbox.Spec {
	t.Helper()
	modules := testenv.Env(t, "NODE_PATH")
	argv, _ := filepath.Glob(filepath.Join(modules, a.program))
	if len(argv) != 1 {
		testenv.Missing(t, a.program+" under NODE_PATH")
	}
	mounts := map[string]string{modules: modules, a.Etc: sandbox.Below(s.Root, a.Etc)}
	if a.interpreter != "" {
		interpreter, err := filepath.EvalSymlinks(testenv.Tool(t, a.interpreter))
		testenv.Check(t, err)
		argv, mounts[interpreter] = []string{interpreter, argv[0]}, interpreter
	}
	if s.Root != "" {
		mounts[s.Root] = s.Root
	}
	maps.Copy(mounts, s.Mounts)
	args := a.args
	if s.Terminal {
		args = a.terminalArgs
	}
	argv = slices.Concat(argv, args, s.Flags)
	if s.Says != "" {
		argv[slices.Index(argv, prompt)] += " " + s.Says
	}
	if !s.NoBypass {
		argv = append(argv, a.bypass)
	}
	if s.Terminal {
		argv = []string{testenv.Tool(t, "script"), "-qc", "stty rows 40 cols 120; '" + strings.Join(argv, "' '") + "'", "/dev/null"}
	}
	home := maps.Clone(a.home)
	maps.Copy(home, s.Home)
	env := []string{"SHELL=/bin/bash", "AWS_EC2_METADATA_DISABLED=true", "METADATA_SERVER_DETECTION=none"}
	return sandbox.Spec{Argv: argv, Env: slices.Concat(env, a.env, s.Env), Mounts: mounts, Home: home, Repo: s.Repo}
}
