package cases

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/client/copilot/toolname"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/plainjson"
)

// Case is a call, and what must become of it.
type Case struct {
	At      finding.Position
	Name    string          `yaml:"name" doc:"What the case shows. By default, the call itself."`
	Event   copilot.Event   `yaml:"event" doc:"The hook event; preToolUse by default. Hooks under both of its spellings run."`
	Command string          `yaml:"command" doc:"A shell command: a call of the bash tool, or on Windows the powershell tool."`
	Tool    string          `yaml:"tool" doc:"Copilot's name of a tool, such as view, create or SERVER-TOOL."`
	Args    any             `yaml:"args" doc:"The tool's arguments: an object, or the text of the patch for apply_patch."`
	Input   map[string]any  `yaml:"input" doc:"Other fields of the payload, in camelCase, such as prompt."`
	Branch  string          `yaml:"branch" doc:"The git branch that is checked out; by default there is no repository."`
	Context string          `yaml:"context" doc:"The current Kubernetes context; by default there is none."`
	Expect  hookrun.Verdict `yaml:"expect" enum:"allow,ask,deny,block" doc:"The verdict. allow means that no hook stops the call; block is for userPromptSubmitted, postToolUse, agentStop and subagentStop."`
	Reason  string          `yaml:"reason" doc:"Text that the verdict's reason must contain."`
	Rule    string          `yaml:"rule" doc:"A rule of guard.yaml that must match, in any mode."`
	Output  string          `yaml:"output" doc:"Text that a hook must print."`
	Groups  []string        `yaml:"groups" doc:"The groups that the case is for; by default all."`
	OS      []string        `yaml:"os" enum:"linux,macos,darwin,windows" doc:"The systems that the case is for; by default all."`
	Clients []string        `yaml:"clients" doc:"The clients that the case is for; by default all that the policy governs."`
	Device  bool            `yaml:"device" doc:"Also run on each device, before it activates a release."`

	harmless bool
	client   string // the one that the case is planned for; empty for Copilot
}

func (c Case) event() copilot.Event { return cmp.Or(c.Event, copilot.PreToolUse).Camel() }

// fault says why the case cannot run, and how to fix it.
func (c Case) fault() (fault, fix string) {
	event := c.event()
	_, isObject := c.Args.(map[string]any)
	for _, name := range c.Clients {
		if !slices.Contains(compilers.Names(), name) {
			return fmt.Sprintf("there is no client %q", name), finding.Suggest(name, compilers.Names())
		}
	}
	switch {
	case event == "":
		return fmt.Sprintf("Copilot has no event %q", c.Event), finding.Suggest(string(c.Event), display.Strings(copilot.Events()))
	case !hookplan.IsToolEvent(event) && (c.Command != "" || c.Tool != "" || c.Args != nil):
		return fmt.Sprintf("%s is not about a tool", event), "remove command, tool and args; give the event's fields under input"
	case hookplan.IsToolEvent(event) && c.Command == "" && c.Tool == "":
		return "the case makes no call", "add command, or tool and args"
	case c.Command != "" && (c.Args != nil || c.Tool != "" && toolname.Claude(c.Tool) != "Bash"):
		return "command is a whole call of the shell tool", "remove tool and args, or remove command"
	case c.Args != nil && !isObject && c.Tool != "apply_patch":
		return fmt.Sprintf("the args of %s must be an object", c.Tool), "write them as names and values, such as {path: README.md}"
	case nativeName(c.Tool) != c.Tool:
		return fmt.Sprintf("%s is what PascalCase hooks call the tool", c.Tool), "write " + nativeName(c.Tool)
	case c.Device && c.Branch+c.Context != "":
		return "a device runs a case with no branch and no context", "remove device, or name them in the command"
	case c.Expect == hookrun.None && c.Rule == "" && event.Guards():
		return "the case expects nothing", "add expect: allow, ask or deny"
	case c.Expect != hookrun.None && !slices.Contains(hookrun.Verdicts(client.CopilotProtocol.Events[string(event)]), c.Expect):
		return fmt.Sprintf("%s hooks cannot give the verdict %s", event, c.Expect), fmt.Sprintf("expect one of %v", hookrun.Verdicts(client.CopilotProtocol.Events[string(event)]))
	}
	return "", ""
}

func nativeName(tool string) string {
	for _, native := range toolname.All() {
		if toolname.Claude(native) == tool {
			return native
		}
	}
	return tool
}

// appliesTo also leaves out the systems that do not have the shell tool that the case names.
func (c Case) appliesTo(system bundle.OS) bool {
	onSystem := slices.Contains(c.OS, string(system)) || system == bundle.MacOS && slices.Contains(c.OS, "macos")
	if len(c.OS) == 0 {
		onSystem = toolname.Claude(c.Tool) != "Bash" || c.Tool == copilot.ShellTool(system)
	}
	return onSystem
}

func (c Case) inGroup(group string) bool {
	return len(c.Groups) == 0 || slices.Contains(c.Groups, group)
}

func (c Case) call(system bundle.OS) hookplan.Call {
	call := hookplan.Call{Event: c.event(), Tool: c.Tool, Args: c.Args}
	if c.Command != "" {
		call = hookplan.Shell(call.Event, system, c.Command)
		call.Tool = cmp.Or(c.Tool, call.Tool)
	} else if c.Args == nil {
		call.Args = map[string]any{}
	}
	call.Input = c.Input
	return call
}

func (c Case) title() string {
	switch {
	case c.Name != "":
		return c.Name
	case c.Command != "" && c.Setting() != "":
		return c.Command + " [" + c.Setting() + "]"
	case c.Command != "":
		return c.Command
	case c.Args != nil:
		return fmt.Sprintf("%s %.60s", c.Tool, plainjson.Line(c.Args))
	}
	return cmp.Or(c.Tool, string(c.event()))
}

// check says how a decision falls short of the case, or returns nil.
func (c Case) check(d hookrun.Decision) error {
	if err := d.Check(c.Expect); err != nil {
		return err
	}
	if !strings.Contains(d.Reason, c.Reason) {
		return fmt.Errorf("expected a reason with %q, got %s", c.Reason, d)
	}
	if c.Rule != "" && !slices.ContainsFunc(guardMatches(d), func(m event.Match) bool { return m.Rule == c.Rule }) {
		return fmt.Errorf("the guard's rule %s did not match", c.Rule)
	}
	if c.Output != "" && !slices.ContainsFunc(d.Hooks, func(o hookrun.Outcome) bool { return strings.Contains(o.Stdout, c.Output) }) {
		return fmt.Errorf("no hook printed %q", c.Output)
	}
	return nil
}
