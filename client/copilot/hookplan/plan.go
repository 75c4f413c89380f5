// Package hookplan works out which hooks Copilot runs for a call, in what order, and what each is sent.
package hookplan

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
)

// Call is one firing of an event.
type Call struct {
	Event copilot.Event // in either spelling: hooks under both run
	Tool  string
	Args  any            // an object, or the text of a patch
	Input map[string]any // other fields of the payload, in camelCase, over the defaults
}

// Shell returns the call that runs a command on a system.
func Shell(event copilot.Event, system bundle.OS, command string) Call {
	return Call{Event: event, Tool: copilot.ShellTool(system), Args: map[string]any{"command": command, "description": "Run a command"}}
}

// Plan is the hooks that match a call.
type Plan struct {
	Hooks []bundle.SmokeHook // in the order they run
	HTTP  []string           // the names of entries that would call a server
}

// For plans a call. Copilot runs the entries under an event's camelCase name first.
func For(hooks copilot.Hooks, call Call) Plan {
	var plan Plan
	fields := call.payload()
	for _, event := range []copilot.Event{call.Event.Camel(), call.Event.Pascal()} {
		// Most calls reach no hook under most events.
		names := sync.OnceValue(func() []string { return Names(hooks[event]) })
		stdin, subject := sync.OnceValue(func() string { return fields.encode(event) }), fields.text(event.MatchField())
		for i, entry := range hooks[event] {
			matcher, err := copilot.CompileMatcher(event, entry.Matcher)
			switch {
			case err != nil || !matcher.Matches(subject) || entry.Type == copilot.Prompt:
			case entry.Type == copilot.HTTP:
				plan.HTTP = append(plan.HTTP, names()[i])
			default:
				plan.Hooks = append(plan.Hooks, bundle.SmokeHook{
					Name: names()[i], Event: string(event), Argv: argv(entry), Env: entry.Env, Dir: entry.Cwd,
					Stdin: stdin(), TimeoutSec: entry.Timeout().Seconds(),
				})
			}
		}
	}
	return plan
}

// Names gives each of an event's entries a name of its own: "audit", "audit#2".
func Names(entries []copilot.Entry) []string {
	names, seen := make([]string, len(entries)), make(map[string]int, len(entries))
	for i, entry := range entries {
		names[i] = cmp.Or(entry.Name, "hook")
		if seen[entry.Name]++; seen[entry.Name] > 1 {
			names[i] += fmt.Sprint("#", seen[entry.Name])
		}
	}
	return names
}

func argv(entry copilot.Entry) []string {
	switch {
	case entry.Exec != "":
		return slices.Concat([]string{entry.Exec}, entry.Args)
	case entry.Bash != "":
		return slices.Concat(client.CopilotProtocol.Bash, []string{entry.Bash})
	}
	return slices.Concat(client.CopilotProtocol.PowerShell, []string{entry.PowerShell})
}
