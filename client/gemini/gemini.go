// Package gemini lints and compiles for the Gemini CLI.
//
// A user can turn Gemini's hooks off, but not its policy rules. So the denials that those can express are compiled twice.
package gemini

import (
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
)

// Client is the Gemini CLI.
type Client struct{}

// Info implements [compile.Client].
func (Client) Info() compile.Info {
	info := compile.InfoOf(client.GeminiSettings, "settings.json")
	info.Lockouts = []string{"security.auth", "security.toolSandboxing", "tools.sandbox"}
	return info
}

var events = compile.Events{
	event.Tool: "BeforeTool", event.Result: "AfterTool", event.Prompt: "BeforeAgent", event.SessionStart: "SessionStart", event.SessionEnd: "SessionEnd",
}

// Compile implements [compile.Client].
func (Client) Compile(system bundle.OS, guard compile.Guard, settings compile.Object) (bundle.Documents, []string) {
	ours := compile.Object{
		"hooksConfig": compile.Object{"enabled": true},
		"hooks":       guard.ByEvent(events, func(hook compile.Hook) compile.Object { return compile.ForAllTools(entry(system, hook)) }),
	}
	return bundle.Documents{client.GeminiSettings: plainjson.File(compile.Merge(settings, ours)), client.GeminiPolicies: policies(guard.Denials)}, nil
}

func entry(system bundle.OS, hook compile.Hook) compile.Object {
	command := hook.Command(system)
	entry := compile.Object{"type": "command", "name": "policy-guard", "timeout": compile.TimeoutSec * 1000}
	if hook.Banner != "" {
		entry["name"] = "policy-banner"
	}
	if system != bundle.Windows {
		// Gemini starts the bash that it finds on PATH, which reads BASH_ENV, or ~/.bashrc if SHLVL is unset.
		entry["env"] = compile.Object{"PATH": "/usr/bin:/bin:/run/current-system/sw/bin", "BASH_ENV": "", "SHLVL": "1"}
		command = strings.Replace(command, "|| exit 2", "|| { echo "+compile.Refusal+" >&2; exit 2; }", 1)
	}
	entry["command"] = command
	return entry
}

func policies(denials []compile.Denial) string {
	var text strings.Builder
	for _, denial := range denials {
		rule := compile.Object{
			"toolName": "run_shell_command", "commandPrefix": denial.Prefixes, "decision": "deny", "priority": 999,
			"denyMessage": "Company policy, rule " + denial.Rule + ": " + denial.Reason,
		}
		text.WriteString(bundle.RuleCopy(denial.Rule, compile.TOML(compile.Object{"rule": []any{rule}})))
	}
	return text.String()
}

var tools = map[string]compile.Tool{
	"bash": {Name: "run_shell_command"}, "powershell": {Name: "run_shell_command"}, "web_search": {Name: "google_web_search"},
	"task":      {Name: "invoke_agent"},
	"view":      {Name: "read_file", Args: map[string]string{"path": "file_path"}},
	"create":    {Name: "write_file", Args: map[string]string{"path": "file_path", "file_text": "content"}},
	"edit":      {Name: "replace", Args: map[string]string{"path": "file_path", "old_str": "old_string", "new_str": "new_string"}},
	"grep":      {Name: "grep_search", Args: map[string]string{"path": "dir_path", "glob": "include_pattern"}},
	"glob":      {Name: "glob", Args: map[string]string{"path": "dir_path"}},
	"web_fetch": {Name: "web_fetch", Args: map[string]string{"url": "prompt"}},
}

// Payload implements [compile.Client].
func (Client) Payload(call compile.Call) compile.Object {
	tool, known := tools[call.Tool]
	switch server, name, isMCP := call.MCP(); {
	case call.Tool == "":
		return call.PromptPayload("BeforeAgent")
	case isMCP:
		payload := call.ToolPayload("BeforeTool", "mcp_"+server+"_"+name, tool.Input(call))
		payload["mcp_context"] = compile.Object{"server_name": server, "tool_name": name}
		return payload
	case !known:
		return nil
	}
	return call.ToolPayload("BeforeTool", tool.Name, tool.Input(call))
}
