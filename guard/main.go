// Package guard is the built-in hook: it judges tool calls, gives sessions
// their instructions, and tells policyd what happened.
//
// Package dialect reads each client's payloads and writes its replies. A client
// lets a call run if its hook is late, so a hook answers by its own deadline.
// It never answers "allow", which would skip the user's approval.
//
// It is a guardrail against an agent's mistakes, not a sandbox.
package guard

import (
	"flag"
	"fmt"
	"io"
	"os"

	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/version"
)

const usage = `policy-guard applies guard.yaml to coding agents' sessions. policyd installs it, and each agent runs it.
To try a rule, use "policyctl test".

  policy-guard version
  policy-guard hook tool|result|failure|prompt|session-start|session-end|subagent-start [--client NAME] [FLAGS] < PAYLOAD
`

// Main runs policy-guard and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return Host{Getenv: os.Getenv, ReadFile: readFile, Match: rules.Match}.Main(args, stdin, stdout, stderr)
}

// Main is [Main] on a given host.
func (host Host) Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	switch {
	case len(args) == 1 && (args[0] == "version" || args[0] == "--version"):
		fmt.Fprintf(stdout, "{\"version\":%q,\"level\":%d}\n", version.String(), level.Current)
	case len(args) == 1 && (args[0] == "help" || args[0] == "--help" || args[0] == "-h"):
		fmt.Fprint(stdout, usage)
	case len(args) > 1 && args[0] == "hook":
		h, err := newHook(event.Kind(args[1]), args[2:], stderr)
		if err != nil {
			fmt.Fprintln(stderr, "policy-guard:", err)
			return 2
		}
		h.host = host
		return h.run(stdin, stdout, stderr)
	default:
		fmt.Fprint(stderr, usage)
		return 2
	}
	return 0
}

func newHook(kind event.Kind, args []string, stderr io.Writer) (*hook, error) {
	h := &hook{kind: kind, ended: event.Ran}
	if kind == event.Failure {
		h.kind, h.ended = event.Result, event.Failed
	}
	flags := flag.NewFlagSet("hook", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&h.clientName, "client", "copilot", "whose payloads and replies these are")
	flags.StringVar(&h.rules, "rules", "", "the compiled rules")
	flags.StringVar(&h.instructions, "instructions", "", "a file to give to the model")
	flags.StringVar(&h.socket, "socket", "", "where policyd listens")
	flags.StringVar(&h.bundle, "bundle", "", "the digest of the policy")
	flags.BoolVar(&h.failClosed, "fail-closed", false, "deny a call if the guard itself fails")
	flags.BoolVar(&h.noReport, "no-report", false, "leave reporting to an earlier hook")
	flags.BoolVar(&h.askLater, "ask-later", false, "leave asking to a later hook")
	flags.BoolVar(&h.prompts, "prompts", false, "record the text of prompts")
	flags.BoolVar(&h.unlogged, "unlogged", false, "keep events out of the audit log")
	_ = flags.Parse(args) // it has told stderr, and the flags before the fault hold
	var known bool
	if h.client, known = dialect.For(h.clientName); !known {
		return nil, fmt.Errorf("this version knows no client %q", h.clientName)
	}
	return h, nil
}
