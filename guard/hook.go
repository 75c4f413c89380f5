package guard

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/policyd/guard/event"
	"example.com/policyd/guard/redact"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/internal/stack"
)

// deadline is well inside Copilot's 30 s.
const deadline = 5 * time.Second

// hook is one run, as the compiled entry describes it.
type hook struct {
	kind                                    event.Kind
	rules, instructions, socket, bundle     string
	failClosed, askLater, prompts, unlogged bool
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
		stack.Reserve()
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
