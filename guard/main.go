// Package guard is the built-in hook: it judges tool calls, gives sessions
// their instructions, and tells policyd what happened.
//
// Copilot blocks a call if its hook exits non-zero, and lets it run if the hook
// is late. So a hook always exits 0, and always answers by its own deadline.
// It never prints "allow", which would skip the user's approval.
//
// It is a guardrail against an agent's mistakes, not a sandbox.
package guard

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/policyd/guard/event"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/redact"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/internal/version"
)

// deadline is well inside Copilot's 30 s.
const deadline = 5 * time.Second

const usage = `policy-guard applies guard.yaml to Copilot's sessions. policyd installs it, and Copilot runs it.
To try a rule, use "policyctl test".

  policy-guard version
  policy-guard hook tool|prompt|session-start|session-end|subagent-start [FLAGS] < PAYLOAD
`

// hook is one run, as the compiled entry describes it.
type hook struct {
	kind                                    event.Kind
	rules, instructions, socket, bundle     string
	failClosed, askLater, prompts, unlogged bool
}

// Main runs policy-guard and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	switch {
	case len(args) == 1 && (args[0] == "version" || args[0] == "--version"):
		fmt.Fprintf(stdout, "{\"version\":%q,\"level\":%d}\n", version.String(), level.Current)
	case len(args) == 1 && (args[0] == "help" || args[0] == "--help" || args[0] == "-h"):
		fmt.Fprint(stdout, usage)
	case len(args) > 1 && args[0] == "hook":
		newHook(event.Kind(args[1]), args[2:], stderr).run(stdin, stdout, stderr)
	default:
		fmt.Fprint(stderr, usage)
		return 2
	}
	return 0
}

func newHook(kind event.Kind, args []string, stderr io.Writer) *hook {
	h := &hook{kind: kind}
	flags := flag.NewFlagSet("hook", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&h.rules, "rules", "", "the compiled rules")
	flags.StringVar(&h.instructions, "instructions", "", "a file to give to the model")
	flags.StringVar(&h.socket, "socket", "", "where policyd listens")
	flags.StringVar(&h.bundle, "bundle", "", "the digest of the policy")
	flags.BoolVar(&h.failClosed, "fail-closed", false, "deny a call if the guard itself fails")
	flags.BoolVar(&h.askLater, "ask-later", false, "leave asking to a later hook")
	flags.BoolVar(&h.prompts, "prompts", false, "record the text of prompts")
	flags.BoolVar(&h.unlogged, "unlogged", false, "keep events out of the audit log")
	_ = flags.Parse(args) // it has told stderr, and the flags before the fault hold
	return h
}

// outcome is what to tell Copilot, if anything, and policyd.
type outcome struct {
	reply map[string]any
	event event.Event
	err   error
}

func (h *hook) run(stdin io.Reader, stdout, stderr io.Writer) {
	result := h.inTime(stdin)
	if result.err != nil {
		fmt.Fprintln(stderr, "policy-guard:", result.err)
	}
	if result.reply != nil {
		fmt.Fprintln(stdout, plainjson.Line(result.reply))
	}
	e := result.event
	e.Kind, e.Bundle, e.Copilot, e.Unlogged = h.kind, h.bundle, os.Getenv("COPILOT_CLI_BINARY_VERSION"), h.unlogged
	if h.unlogged {
		e = event.Event{Kind: e.Kind, Bundle: e.Bundle, Copilot: e.Copilot, Matches: e.Matches, Unlogged: true}
	}
	if h.socket == "" && h.bundle != "" { // under policyctl test
		for _, match := range e.Matches {
			fmt.Fprintln(stderr, event.MatchPrefix+match.Rule, match.Action)
		}
	}
	if h.socket != "" && (!h.unlogged || e.Kind == event.SessionStart || len(e.Matches) > 0) {
		_ = event.Send(h.socket, e) // a stopped policyd is no fault of the call
	}
}

// inTime turns a hang or a panic into an outcome.
func (h *hook) inTime(stdin io.Reader) outcome {
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- h.failed(event.Event{}, fmt.Errorf("internal error: %v", cause))
			}
		}()
		done <- h.handle(stdin)
	}()
	select {
	case result := <-done:
		return result
	case <-time.After(deadline):
		return h.failed(event.Event{}, errors.New("no answer within "+deadline.String()))
	}
}

func (h *hook) handle(stdin io.Reader) outcome {
	p, err := readPayload(stdin)
	result := outcome{err: err, event: event.Event{
		Session: p.text("sessionId", "session_id"),
		Agent:   p.text("agentType", "agent_type"),
		Dir:     p.text("cwd"),
	}}
	switch h.kind {
	case event.Tool:
		return h.judge(p, result)
	case event.Prompt:
		prompt := p.text("prompt")
		if result.event.PromptBytes = len(prompt); h.prompts {
			result.event.Prompt = redact.Text(prompt)
		}
	default:
		result.event.Cause = p.text("source", "reason")
	}
	if h.instructions != "" {
		text, err := os.ReadFile(h.instructions)
		if result.err = errors.Join(result.err, err); err == nil {
			result.reply = map[string]any{"additionalContext": string(text)}
		}
	}
	return result
}
