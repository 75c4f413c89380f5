package codex

import (
	"slices"
	"sync"

	"example.com/policyd/client/compile"
	"example.com/policyd/client/shape"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
)

type keys = compile.Keys

const events = "PreToolUse PostToolUse PermissionRequest UserPromptSubmit Stop SubagentStart SubagentStop PreCompact PostCompact SessionStart SessionEnd"

// Settings implements [compile.Client].
func (Client) Settings() *shape.Shape { return requirementsShape() }

var requirementsShape = sync.OnceValue(func() *shape.Shape {
	someOf := func(choices ...string) *shape.Shape { return shape.ListOf(shape.OneOf(choices...)).Filled() }
	sandboxModes := someOf("read-only", "workspace-write", "danger-full-access").Where(`a list that has "read-only"`, func(n *document.Node) bool {
		return slices.ContainsFunc(n.Items, func(mode *document.Node) bool { return mode.Text == "read-only" })
	})
	words := shape.ListOf(shape.Word()).Filled()
	return shape.Object(keys{
		"allow_managed_hooks_only": compile.ManagedHooksOnly(),
		"hooks": compile.Hooks(events, keys{
			"commandWindows": shape.Word(), "timeout": shape.Integer(86_400), "onFailure": shape.OneOf("block"), "statusMessage": shape.Text(),
		}),
		"features": shape.MapOf(shape.Flag()).With(func(n *document.Node, name string, found *finding.List) {
			for _, member := range n.Members {
				if member.Key == "hooks" || member.Key == "codex_hooks" {
					compile.KeepsHooksOn(true).Check(member.Value, "Codex", shape.Dotted(name, member.Key), found)
				}
			}
		}),
		"allowed_approval_policies":         someOf("untrusted", "on-request", "never"),
		"allowed_approvals_reviewers":       someOf("user", "auto_review"),
		"allowed_sandbox_modes":             sandboxModes,
		"remote_sandbox_config":             shape.ListOf(shape.Object(keys{"hostname_patterns": words, "allowed_sandbox_modes": sandboxModes}, "hostname_patterns", "allowed_sandbox_modes")),
		"allowed_login_methods":             someOf("chatgpt", "api"),
		"allowed_chatgpt_workspaces":        words,
		"cli_auth_credentials_store":        shape.OneOf("file", "keyring", "auto", "ephemeral"),
		"check_for_update_on_startup":       shape.Flag(),
		"allow_login_shell":                 shape.Flag(),
		"allow_appshots":                    shape.Flag(),
		"feedback":                          shape.Flags("enabled"),
		"otel":                              shape.Flags("log_user_prompt", "log_agent_responses", "log_guardian_assessments", "log_sse_deltas"),
		"apps":                              shape.MapOf(shape.Flags("enabled")),
		"guardian_policy_config":            shape.Text(),
		"guardian_extra_policy":             shape.Text(),
		"allowed_web_search_modes":          shape.ListOf(shape.OneOf("disabled", "cached", "live")),
		"allow_remote_control":              shape.Flag(),
		"allow_browser_and_computer_use":    shape.Flag(),
		"enforce_residency":                 shape.OneOf("us"),
		"additional_developer_instructions": shape.Text(),
		"mcp_servers":                       shape.MapOf(shape.Object(keys{"identity": shape.Object(keys{"command": shape.Word(), "url": shape.Word()}).OneKey()}, "identity")),
		"permissions":                       shape.Object(keys{"filesystem": shape.Object(keys{"deny_read": shape.ListOf(shape.Pattern(`^(/|~/|\./)`, "a path that starts with /, ~/ or ./"))})}),
		"rules":                             shape.Object(keys{"prefix_rules": shape.ListOf(prefixRuleShape()).Filled()}, "prefix_rules"),
	})
})

func prefixRuleShape() *shape.Shape {
	token := shape.Object(keys{"token": shape.Word(), "any_of": shape.ListOf(shape.Word()).Filled()}).OneKey()
	return shape.Object(keys{"pattern": shape.ListOf(token).Filled(), "decision": shape.OneOf("prompt", "forbidden"), "justification": shape.Word()}, "pattern", "decision")
}
