package rules_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/guard"
	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/script"
	"example.com/policyd/guard/workspace"
	"example.com/policyd/policy/declarative"
)

func TestASetAndAnIndexMatchAsTheFileDoesOnEveryShippedExample(t *testing.T) {
	shipped := declarative.StandardRules()
	for i := range shipped {
		shipped[i].Action = event.Deny
	}
	file := string(rules.Encode(shipped))
	split, err := rules.Split(file)
	if err != nil {
		t.Fatal(err)
	}
	set, index, matched := rules.NewSet(split), rules.NewIndex(file), 0
	for _, rule := range declarative.ShippedRules() {
		for _, example := range append(rule.Matches, rule.Passes...) {
			call := dialect.Call{Tool: "bash", Command: example}
			if command, ok := strings.CutPrefix(example, declarative.PowerShellPrompt); ok {
				call = dialect.Call{Tool: "powershell", Command: command, Language: script.PowerShell}
			}
			steps, _ := guard.Steps(call, effect.NewPlace("/work/app", "/home/dev"))
			hits, _ := rules.Match(file, steps, workspace.New("", ""))
			if indexed, err := index.Match(steps, workspace.New("", "")); err != nil || !cmp.Equal(indexed, hits) {
				t.Errorf("%s: the index gives %v, %v; want %v", example, indexed, err, hits)
			}
			want, got := map[event.Match]int{}, map[event.Match]int{}
			for _, hit := range hits {
				want[hit.Match]++
			}
			for _, match := range set.Match(steps, workspace.New("", "")) {
				got[match]++
			}
			if matched += len(hits); !cmp.Equal(want, got) {
				t.Errorf("%s: %v, want %v", example, got, want)
			}
		}
	}
	if matched < len(split) {
		t.Errorf("only %d matches for %d rules", matched, len(split))
	}
}
