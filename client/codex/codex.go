// Package codex lints and compiles for the Codex CLI.
package codex

import (
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
)

// Client is the Codex CLI.
type Client struct{}

// Info implements [compile.Client].
func (Client) Info() compile.Info {
	info := compile.InfoOf(client.CodexRequirements, "requirements.toml")
	info.Strict, info.NoSecrets = true, []string{"token"} // a word of a command
	info.Lockouts = []string{"allowed_login_methods", "allowed_chatgpt_workspaces", "cli_auth_credentials_store", "permissions.filesystem"}
	return info
}

// Compile implements [compile.Client].
func (Client) Compile(system bundle.OS, guard compile.Guard, settings compile.Object) (bundle.Documents, []string) {
	ours := compile.Object{"features": compile.Object{"hooks": true}} // or a user or a repository could turn all hooks off
	ours["hooks"] = guard.ByEvent(compile.ClaudeEvents, func(hook compile.Hook) compile.Object {
		return compile.ForAllTools(hook.ClaudeEntry(system))
	})
	if guard.ManagedHooksOnly {
		ours["allow_managed_hooks_only"] = true
	}
	return bundle.Documents{client.CodexRequirements: compile.TOML(compile.Merge(settings, ours))}, nil
}

// Payload implements [compile.Client]. Codex reads files through the shell, and writes them with patches.
func (Client) Payload(call compile.Call) compile.Object {
	args := compile.Tool{}.Input(call)
	text := func(name string) string {
		value, _ := args[name].(string)
		return value
	}
	tool := "apply_patch"
	switch server, name, isMCP := call.MCP(); {
	case call.Tool == "":
		return call.PromptPayload("UserPromptSubmit")
	case isMCP:
		tool = "mcp__" + server + "__" + name
	case call.Tool == "bash" || call.Tool == "powershell":
		tool = "Bash"
	case call.Tool == "view":
		tool = "view_image"
	case call.Tool == "apply_patch":
		args = compile.Object{"command": call.Args}
	case call.Tool == "create":
		args = patch("Add File: " + text("path") + "\n" + marked("+", text("file_text")))
	case call.Tool == "edit":
		args = patch("Update File: " + text("path") + "\n@@\n" + marked("-", text("old_str")) + marked("+", text("new_str")))
	default:
		return nil
	}
	return call.ToolPayload("PreToolUse", tool, args)
}

func patch(change string) compile.Object {
	return compile.Object{"command": "*** Begin Patch\n*** " + change + "*** End Patch"}
}

// marked starts each line of text with a mark.
func marked(mark, text string) string {
	return mark + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+mark) + "\n"
}
