package realcli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/policyd/internal/plainjson"
)

// Call is a tool call that the mock model asks for.
type Call struct {
	Tool string
	Args string // as a model sends them: JSON, or a patch for apply_patch
}

// Bash returns a shell call for each command.
func Bash(commands ...string) []Call { return shellCalls("bash", commands) }

// PowerShell is [Bash] for the Windows build.
func PowerShell(commands ...string) []Call { return shellCalls("powershell", commands) }

func shellCalls(tool string, commands []string) []Call {
	calls := make([]Call, len(commands))
	for i, command := range commands {
		args, _ := json.Marshal(map[string]string{"command": command, "description": "test"})
		calls[i] = Call{Tool: tool, Args: string(args)}
	}
	return calls
}

// Session is one run of "copilot -p".
type Session struct {
	Sandbox
	Prompt     string // "go" if empty
	Calls      []Call
	Flags      []string // more arguments, such as --yolo
	NoAllowAll bool     // leave out --allow-all-tools
	// Before, if set, runs on another goroutine ahead of each call, while the session waits.
	Before func(call int)
}

// Outcome is what became of one call.
type Outcome struct {
	Ran  bool   // the tool reported success; a command may still have exited non-zero
	Text string // what the model was told: the output, or the denial
	Took time.Duration
}

// Transcript is what happened in a session.
type Transcript struct {
	Outcomes []Outcome         // one for each call
	Requests []string          // the JSON bodies that the model received
	Warnings []string          // the session's warning and error events
	Repo     map[string]string // the working directory's files afterwards
	Stdout   string            // the CLI's events, one JSON object a line
	Stderr   string
}

// ModelSaw reports whether text was in any request to the model.
func (t *Transcript) ModelSaw(text string) bool {
	inJSON := plainjson.Escape(text)
	return slices.ContainsFunc(t.Requests, func(request string) bool { return strings.Contains(request, inJSON) })
}

// Run puts the calls to the CLI in order. It fails unless each got a verdict.
func Run(ctx context.Context, s Session) (*Transcript, error) {
	p, err := s.start(ctx, s.Args()...)
	if err != nil {
		return nil, err
	}
	defer p.Remove()
	_ = p.Stdin.Close()
	t, err := s.Serve(p.Model, func() (string, string, error) {
		events, err := io.ReadAll(p.Stdout)
		return string(events), p.Stop(), errors.Join(err, ctx.Err())
	})
	if err == nil {
		t.Repo = readTree(p.Repo)
	}
	return t, err
}

// Args returns the CLI's arguments for the session.
func (s Session) Args() []string {
	args := []string{"-p", cmp.Or(s.Prompt, "go"), "--stream", "off", "--output-format", "json"}
	if !s.NoAllowAll {
		args = append(args, "--allow-all-tools")
	}
	return append(args, s.Flags...)
}

// Serve is the session's model until wait returns the output of a CLI that has ended. It fails unless each call got a verdict.
func (s Session) Serve(listener net.Listener, wait func() (stdout, stderr string, err error)) (*Transcript, error) {
	m := &model{calls: s.Calls, before: s.Before}
	server := &http.Server{Handler: m}
	go func() { _ = server.Serve(listener) }()
	events, stderr, err := wait()
	_ = server.Close()

	m.mu.Lock()
	defer m.mu.Unlock()
	t := &Transcript{Warnings: m.judge(events), Outcomes: m.outcomes, Requests: m.requests, Stdout: events, Stderr: stderr}
	if len(t.Requests) == 0 || len(t.Outcomes) < len(s.Calls) {
		ended := fmt.Errorf("the Copilot CLI ended after %d of %d calls: %s", len(t.Outcomes), len(s.Calls), strings.Join(append(t.Warnings, t.Stderr), "; "))
		return nil, errors.Join(ended, err)
	}
	return t, nil
}

func readTree(dir string) map[string]string {
	files, tree := map[string]string{}, os.DirFS(dir)
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := fs.ReadFile(tree, name)
			files[name] = string(content)
		}
		return nil
	})
	return files
}
