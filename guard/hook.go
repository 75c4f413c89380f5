package guard

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"example.com/policyd/client"
	"example.com/policyd/guard/denials"
	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/redact"
)

// deadline is well inside the time that a hook entry allows.
const deadline = 5 * time.Second

// maxPayload leaves room for a call that creates a very large file.
const maxPayload = 64 << 20

// hook is one run, as the compiled entry describes it.
type hook struct {
	client                                  dialect.Dialect
	clientName                              string
	kind                                    event.Kind
	rules, instructions, socket, bundle     string
	failClosed, askLater, prompts, unlogged bool

	host     Host
	ended    event.Outcome // what a result hook reports
	noReport bool
	policy   atomic.Pointer[policy] // once it is read
}

// outcome is what to tell the client, if anything, and policyd.
type outcome struct {
	answer dialect.Answer
	event  event.Event
	denial *denials.Denial
	err    error
}

// denyInsteadOfAsking is for a client that would take a question for consent.
func (o *outcome) denyInsteadOfAsking() {
	if o.event.Decision != event.Ask {
		return
	}
	o.event.Decision, o.answer.Decision = event.Deny, event.Deny
	o.answer.Reason += "\nThis needs the user's approval, which this agent cannot ask for. If it is needed, ask the user to do it."
	for i, match := range o.event.Matches {
		if match.Action == event.Ask {
			o.event.Matches[i].Action = event.Deny
		}
	}
}

// run answers once, and returns the exit code. If the work hangs, it answers without it.
func (h *hook) run(stdin io.Reader, stdout, stderr io.Writer) int {
	done := make(chan outcome, 1)
	go func() { done <- h.handle(stdin) }()
	select {
	case result := <-done:
		return h.answer(result, stdout, stderr)
	case <-time.After(deadline):
		return h.answer(h.failed(event.Event{}, errors.New("no answer within "+deadline.String())), stdout, stderr)
	}
}

func (h *hook) answer(result outcome, stdout, stderr io.Writer) (exitCode int) {
	if result.err != nil {
		fmt.Fprintln(stderr, "policy-guard:", result.err)
	}
	if spec, _ := client.Find(h.clientName); !spec.CanAsk {
		result.denyInsteadOfAsking()
	}
	reply := h.client.Encode(h.kind, result.answer)
	fmt.Fprint(stdout, reply.Stdout)
	fmt.Fprint(stderr, reply.Stderr)
	if h.noReport {
		return reply.ExitCode
	}
	defer keepDenial(result.denial)
	e := result.event
	e.Kind, e.Bundle, e.Client, e.Unlogged = h.kind, h.bundle, h.clientName, h.unlogged
	if h.unlogged {
		e = event.Event{Kind: e.Kind, Bundle: e.Bundle, Client: e.Client, Version: e.Version, CallID: e.CallID, Matches: e.Matches, Unlogged: true}
	}
	if h.socket == "" && h.bundle != "" { // under policyctl test
		for _, match := range e.Matches {
			fmt.Fprintln(stderr, event.MatchPrefix+match.Rule, match.Action)
		}
	}
	if h.socket != "" && (!h.unlogged || e.Kind == event.SessionStart || e.Kind == event.Tool || len(e.Matches) > 0) {
		_ = event.Send(h.socket, e) // a stopped policyd is no fault of the call
	}
	return reply.ExitCode
}

// handle turns even a panic into an outcome.
func (h *hook) handle(stdin io.Reader) (result outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			result = h.failed(event.Event{}, fmt.Errorf("internal error: %v", cause))
		}
	}()
	if h.rules != "" {
		h.policy.Store(h.loadPolicy())
	}
	input, err := h.read(stdin)
	result = outcome{err: err, event: event.Event{
		Version: input.Version, Session: input.Session, Agent: input.Agent, Dir: input.Dir, Cause: input.Cause, CallID: input.CallID,
	}}
	if h.kind == event.Tool {
		return h.judge(input.Call, result)
	}
	if h.kind == event.Result {
		result.event, result.err = withCall(result.event, input.Call), nil // the tool hook has said what it could not read
		result.event.Outcome = h.ended
		return result
	}
	if result.event.PromptBytes = len(input.Prompt); h.prompts {
		result.event.Prompt = redact.Text(input.Prompt)
	}
	if h.kind == event.Prompt && h.rules != "" {
		return h.judgePrompt(input.Prompt, result)
	}
	if h.instructions != "" {
		text, err := h.host.ReadFile(h.instructions)
		if result.err = errors.Join(result.err, err); err == nil {
			result.answer.Context = text
		}
	}
	return result
}

func (h *hook) read(stdin io.Reader) (dialect.Input, error) {
	payload, err := io.ReadAll(io.LimitReader(stdin, maxPayload+1))
	switch {
	case err != nil:
		return dialect.Input{}, err
	case len(payload) > maxPayload:
		return dialect.Input{}, fmt.Errorf("the input is longer than %d bytes", maxPayload)
	}
	if h.kind == event.Result { // its payload is that of the call, with the output added
		return h.client.Decode(event.Tool, payload)
	}
	return h.client.Decode(h.kind, payload)
}
