package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/policy"
	"example.com/policyd/policy/diff"
)

// manyGroups compiles some rules for all clients, and eight groups that each add one.
func manyGroups(t *testing.T, rules string) *policy.Compiled {
	t.Helper()
	folder := files{
		"policy.yaml": allClients, "managed-settings.json": `{"allowManagedHooksOnly": true}`,
		"guard.yaml": "mode: deny\nrules:\n  shared: {program: s, reason: R, instead: wait}\n" + rules,
	}
	for i := range 8 {
		folder[fmt.Sprintf("groups/g%d/guard.yaml", i)] = fmt.Sprintf("rules: {own%d: {program: o%d, reason: R}}", i, i)
	}
	return accepted(t, folder)
}

func diffText(before, after *policy.Compiled) string {
	var text strings.Builder
	diff.Policies(diff.Side{Policy: &before.Policy, Bundles: before.Bundles}, diff.Side{Policy: &after.Policy, Bundles: after.Bundles}).WriteText(&text)
	return text.String()
}

const addedRule = "  added: {program: a, reason: R}\n"

func TestARuleThatGroupsShareIsListedOnce(t *testing.T) {
	if got, want := diffText(manyGroups(t, ""), manyGroups(t, addedRule)), "All devices:\n  + guard rule added: deny, program=a, reason=R\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestCopiesThatDifferFromTheRulesAreListed(t *testing.T) {
	for name, edit := range map[string]func(bundle.Documents){
		"changed": func(d bundle.Documents) {
			d[client.GeminiPolicies] = strings.Replace(d[client.GeminiPolicies], "999", "1", 1)
		},
		"removed": func(d bundle.Documents) { delete(d, client.GeminiPolicies) },
	} {
		after := manyGroups(t, addedRule)
		edit(bundleOf(after, "g3").Targets[bundle.Linux].Documents)
		got := diffText(manyGroups(t, ""), after)
		if !strings.Contains(got, "Group g3 on linux:\n  + setting gemini:rules that differ from the guard's") || !strings.Contains(got, "-priority = 999") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestClientsThatCannotAskAreNotedOnce(t *testing.T) {
	const asks = "  asks: {program: q, action: ask, reason: R}\n"
	const note = "  + note: rules that ask deny in clients that cannot ask the user: Codex CLI, Gemini CLI\n"
	asking := manyGroups(t, asks)
	if len(asking.Findings) > 0 {
		t.Error(report(asking))
	}
	if got := diffText(manyGroups(t, ""), asking); strings.Count(got, note) != 1 {
		t.Errorf("when it becomes true:\n%s", got)
	}
	if got := diffText(asking, manyGroups(t, asks+addedRule)); strings.Contains(got, "note") {
		t.Errorf("when it was true already:\n%s", got)
	}
}
