package guard

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"example.com/policyd/guard/event"
	"example.com/policyd/guard/redact"
	"example.com/policyd/internal/plainjson"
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

// run answers once. If the work hangs, it answers without it and ends the process.
func (h *hook) run(stdin io.Reader, stdout, stderr io.Writer) {
	var once sync.Once
	done := make(chan struct{})
	go func() { // on one processor a quick call ends before this starts, and sets no timer
		select {
		case <-done:
		case <-time.After(deadline):
			once.Do(func() {
				h.answer(h.failed(event.Event{}, errors.New("no answer within "+deadline.String())), stdout, stderr)
				os.Exit(0)
			})
		}
	}()
	result := h.handle(stdin)
	close(done)
	once.Do(func() { h.answer(result, stdout, stderr) })
}

func (h *hook) answer(result outcome, stdout, stderr io.Writer) {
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

// handle turns even a panic into an outcome.
func (h *hook) handle(stdin io.Reader) (result outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			result = h.failed(event.Event{}, fmt.Errorf("internal error: %v", cause))
		}
	}()
	p, err := readPayload(stdin)
	result = outcome{err: err, event: event.Event{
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
		text, err := readFile(h.instructions)
		if result.err = errors.Join(result.err, err); err == nil {
			result.reply = map[string]any{"additionalContext": text}
		}
	}
	return result
}
