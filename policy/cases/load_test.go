package cases

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/finding"
)

func TestBadCasesAreFindings(t *testing.T) {
	for source, want := range map[string]string{
		"{command: ls}":                                         "expects nothing",
		"{expect: deny}":                                        "makes no call",
		"{command: ls, expect: denied}":                         "deny",
		"{command: ls, expcet: deny}":                           `"expect"`,
		"{command: ls, expect: block}":                          "cannot give the verdict block",
		"{command: ls, event: pretooluse, expect: deny}":        "reToolUse",
		"{command: ls, event: sessionStart}":                    "not about a tool",
		"{command: ls, tool: view, expect: deny}":               "whole call",
		"{tool: Read, args: {path: a}, expect: deny}":           "write view",
		`{tool: bash, args: '{"command": "ls"}', expect: deny}`: "must be an object",
	} {
		var found finding.List
		f := parseFile("tests/a.yaml", []byte("cases:\n- "+source), &found)
		if len(found) != 1 || found[0].Line != 2 || !strings.Contains(found[0].Message+found[0].Fix, want) || len(f.Cases) > 0 {
			t.Errorf("%s: got %+v, want %q", source, found, want)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("skip: a\ncases:\n- {command: ls, expect: deny, device: true}\n- {event: Stop, input: {timestamp: 1, toolResult: {}}}")
	f.Add("- {tool: apply_patch, args: text, expect: allow, os: windows}")
	hooks := copilot.Hooks{}
	for _, event := range copilot.Events() {
		hooks[event] = []copilot.Entry{{Type: copilot.Command, Bash: "true"}}
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, p := range parseFile("a.yaml", []byte(source), new(finding.List)).plan(bundle.Linux, hooks, false) {
			if len(p.Hooks) == 0 || !json.Valid([]byte(p.Hooks[len(p.Hooks)-1].Stdin)) {
				t.Errorf("%s: planned %+v", p.title(), p.Hooks)
			}
		}
	})
}
