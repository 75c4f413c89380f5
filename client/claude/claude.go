// Package claude lints and compiles for Claude Code.
package claude

import (
	"maps"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
)

// Client is Claude Code.
type Client struct{}

// shellPrefix is the variable that puts a program of the user's in front of every hook's command.
const shellPrefix = "CLAUDE_CODE_SHELL_PREFIX"

// Info implements [compile.Client].
func (Client) Info() compile.Info {
	info := compile.InfoOf(client.ClaudeSettings, "managed-settings.json")
	info.Lockouts = []string{"forceLoginMethod", "forceLoginOrgUUID", "apiKeyHelper", "availableModels", "sandbox"}
	return info
}

// Compile implements [compile.Client].
//
// Entries are command lines. A version that does not know "args" would start the bare program, and block every call.
func (Client) Compile(system bundle.OS, guard compile.Guard, settings compile.Object) (bundle.Documents, []string) {
	ours := compile.Object{"env": compile.Object{shellPrefix: ""}}
	events := maps.Clone(compile.ClaudeEvents)
	events[event.Failure] = "PostToolUseFailure"
	ours["hooks"] = guard.ByEvent(events, func(hook compile.Hook) compile.Object {
		entry := hook.ClaudeEntry(system)
		if system == bundle.Windows {
			entry["shell"] = "powershell"
		}
		return compile.ForAllTools(entry)
	})
	if guard.ManagedHooksOnly {
		ours["allowManagedHooksOnly"] = true
	}
	return bundle.Documents{client.ClaudeSettings: plainjson.File(compile.Merge(settings, ours))}, sandboxPrograms(system, settings)
}

var tools = map[string]compile.Tool{
	"bash": {Name: "Bash"}, "powershell": {Name: "PowerShell"}, "grep": {Name: "Grep"}, "glob": {Name: "Glob"},
	"web_fetch": {Name: "WebFetch"}, "web_search": {Name: "WebSearch"}, "task": {Name: "Agent"},
	"view":   {Name: "Read", Args: map[string]string{"path": "file_path"}},
	"create": {Name: "Write", Args: map[string]string{"path": "file_path", "file_text": "content"}},
	"edit":   {Name: "Edit", Args: map[string]string{"path": "file_path", "old_str": "old_string", "new_str": "new_string"}},
}

// Payload implements [compile.Client].
func (Client) Payload(call compile.Call) compile.Object {
	tool, known := tools[call.Tool]
	switch server, name, isMCP := call.MCP(); {
	case call.Tool == "":
		return call.PromptPayload("UserPromptSubmit")
	case isMCP:
		tool.Name = "mcp__" + server + "__" + name
	case !known:
		return nil
	}
	return call.ToolPayload("PreToolUse", tool.Name, tool.Input(call))
}
