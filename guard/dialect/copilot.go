package dialect

import (
	"cmp"
	"os"
	"runtime"

	"example.com/policyd/guard/event"
	"example.com/policyd/internal/plainjson"
)

// copilot reads the payloads of both camelCase and PascalCase events.
type copilot struct{}

// Encode always exits 0, since Copilot blocks a call whose hook does not.
func (copilot) Encode(kind event.Kind, answer Answer) Reply {
	switch {
	case answer.Decision != "" && kind == event.Prompt:
		return Reply{Stdout: plainjson.Line(object{"decision": "block", "reason": answer.Reason}) + "\n"}
	case answer.Decision != "":
		return Reply{Stdout: plainjson.Line(object{"permissionDecision": answer.Decision, "permissionDecisionReason": answer.Reason}) + "\n"}
	case answer.Context != "":
		return Reply{Stdout: plainjson.Line(object{"additionalContext": answer.Context}) + "\n"}
	}
	return Reply{}
}

func (d copilot) Decode(kind event.Kind, payload []byte) (Input, error) {
	p, err := parseObject(payload)
	if err != nil {
		return Input{}, err
	}
	input := Input{Session: p.text("sessionId", "session_id"), Agent: p.text("agentType", "agent_type"), Dir: p.text("cwd")}
	input.Version = os.Getenv("COPILOT_CLI_BINARY_VERSION")
	switch kind {
	case event.Tool:
		input.Call, err = d.call(p)
	case event.Prompt:
		input.Prompt = p.text("prompt")
	default:
		input.Cause = p.text("source", "reason")
	}
	return input, err
}

func (d copilot) call(p object) (Call, error) {
	tool := d.toolName(p.text("toolName", "tool_name"))
	var args object
	var raw string // arguments that are not JSON
	switch given := p.get("toolArgs", "tool_input", "toolInput").(type) {
	case map[string]any:
		args = given
	case string:
		if args, _ = parseObject([]byte(given)); args == nil {
			raw = given
		}
	}
	if patch := cmp.Or(raw, args.text("input", "patch")); tool == "apply_patch" || tool == "edit" && patch != "" {
		return patchCall(patch)
	}
	return newCall(tool, args)
}

// toolName undoes the renaming of tools in PascalCase payloads.
func (copilot) toolName(sent string) string {
	if sent == "Bash" || sent == "shell" || sent == "run_in_terminal" {
		if runtime.GOOS == "windows" {
			return "powershell"
		}
		return "bash"
	}
	return fromClaudeName(sent)
}
