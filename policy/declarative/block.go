package declarative

import (
	"time"

	"example.com/policyd/guard"
	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/script"
	"example.com/policyd/guard/workspace"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/problem"
)

// BlockSpec is what an admin wants blocked, written as in guard.yaml.
type BlockSpec struct{ Programs, MCP, URLs, Paths []string }

// Compile turns the names into the guard's patterns.
func (s BlockSpec) Compile() (live.Target, error) {
	var found finding.List
	convert := func(texts []string, convert converter) []string {
		var list patterns
		for _, text := range texts {
			list = append(list, document.Text{Value: text})
		}
		return list.convert(convert, &found)
	}
	wholeProgram := func(text string) (pattern, fix string) {
		if pattern, fix = programPattern(text); fix != "" {
			fix = "a block stops all uses of a program, so for some arguments only, add a rule to guard.yaml and push --now"
		}
		return pattern, fix
	}
	target := live.Target{
		Programs: convert(s.Programs, wholeProgram), Tools: withJoinedNames(convert(s.MCP, mcpPattern)),
		URLs: convert(s.URLs, urlPattern), Paths: convert(s.Paths, pathPattern),
	}
	if len(found) > 0 {
		return target, problem.New("usage", "give one name to each flag, and repeat the flag for more; "+found[0].Fix, "%s", found[0].Message)
	}
	return target, nil
}

// StoppedHarmlessCall names an everyday call that a block would deny, or returns "".
func StoppedHarmlessCall(target live.Target) string {
	calls := []struct {
		name string
		dialect.Call
	}{
		{"echo hi", dialect.Call{Tool: "bash", Command: "echo hi", Language: script.Bash}},
		{"ls", dialect.Call{Tool: "bash", Command: "ls", Language: script.Bash}},
		{"git status", dialect.Call{Tool: "bash", Command: "git status", Language: script.Bash}},
		{"viewing a file in a project", dialect.Call{Tool: "view", Files: []string{"notes.txt"}, Access: effect.Read}},
		{"fetching any page", dialect.Call{Tool: "web_fetch", URLs: []string{"https://any.invalid/"}}},
	}
	for _, home := range []string{"/home/user", "/Users/user", `C:\Users\user`} {
		for _, call := range calls {
			steps, _ := guard.Steps(call.Call, effect.NewPlace(home+"/project", home)) // these are readable
			if len(rules.MatchBlocks([]live.Block{{Target: target}}, time.Time{}, steps, workspace.New("", ""))) > 0 {
				return call.name
			}
		}
	}
	return ""
}
