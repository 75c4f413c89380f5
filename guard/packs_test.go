package guard_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"example.com/policyd/client/copilot"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/packs"
	"example.com/policyd/policy/declarative"
)

var everyPack = "mode: deny\npacks: [" + strings.Join(packs.Names(), ", ") + "]\n"

func (g *compiled) example(t *testing.T, example string) reply {
	t.Helper()
	if command, ok := strings.CutPrefix(example, declarative.PowerShellPrompt); ok {
		return g.shell(t, "powershell", command)
	}
	return g.shell(t, "bash", example)
}

func TestEachRulesExamplesHold(t *testing.T) {
	g := compile(t, everyPack)
	docs, _ := os.ReadFile("../docs/packs.md")
	for _, rule := range declarative.ShippedRules() {
		if len(rule.Matches) == 0 || len(rule.Passes) == 0 {
			t.Errorf("%s lacks examples", rule.Name)
		}
		if rule.Source != "built-in" && (rule.Instead == "" || !strings.Contains(string(docs), "| `"+rule.Name+"` | "+string(rule.Action)+" |")) {
			t.Errorf("%s lacks a safer way, or its row in docs/packs.md", rule.Name)
		}
		for _, example := range rule.Matches {
			if got := g.example(t, example); !got.is(string(rule.Action), rule.Name) || !strings.Contains(got.Reason, rule.Instead) {
				t.Errorf("%s missed %q: %+v", rule.Name, example, got)
			}
		}
		for _, example := range rule.Passes {
			if got := g.example(t, example); got != (reply{}) {
				t.Errorf("%q should pass: %.60s", example, got.Reason)
			}
		}
	}
}

func TestPacksPassTheTablesHarmlessCommands(t *testing.T) {
	// These rows are harmless only to the built-in rules, since they delete the whole project.
	g := compile(t, everyPack+"rules: {git-delete-repository: off}")
	for _, r := range readTable(t) {
		if got := g.shell(t, r.shell, r.command); r.rule == harmless && got != (reply{}) {
			t.Errorf("%q: %.60s", r.command, got.Reason)
		}
	}
}

func TestAPolicyAdjustsAPacksRules(t *testing.T) {
	for yaml, decision := range map[string]string{
		"{mode: deny}":                                                                           "",
		"{mode: deny, packs: [databases]}":                                                       "",
		"{mode: deny, packs: Git}":                                                               "ask",
		"{mode: log, packs: [git]}":                                                              "",
		"{mode: log, packs: [git], rules: {git-clean: deny}}":                                    "ask",
		"{mode: deny, packs: [git], rules: {git-clean: off}}":                                    "",
		"{mode: deny, packs: [git], rules: {git-clean: {action: deny}}}":                         "deny",
		"{mode: deny, packs: [git], rules: {git-clean: {exempt: {args: -X}}}}":                   "",
		"{mode: deny, packs: [git], rules: {git-clean: {exempt: {args: -q}}}}":                   "ask",
		"{mode: deny, rules: {git-clean: {program: git, args: clean, reason: an older policy}}}": "deny",
	} {
		if got := compile(t, yaml).shell(t, "bash", "git clean -fX"); got.Decision != decision {
			t.Errorf("%s: got %+v, want %q", yaml, got, decision)
		}
	}
	g := compile(t, everyPack+"rules: {shell-profile: {paths: ~/.acmerc, except: ~/.zshrc, reason: Ask IT}}")
	if added, left := g.shell(t, "bash", "echo >> ~/.acmerc"), g.shell(t, "bash", "echo >> ~/.zshrc"); added.Reason != "Policy rule shell-profile: Ask IT" || left != (reply{}) {
		t.Errorf("added %+v, left %+v", added, left)
	}
}

func TestPacksJudgeOtherTools(t *testing.T) {
	const token = "ghp_" + "R4nd0mM4d3UpV4lu3N0tIssu3d"
	g := compile(t, everyPack)
	for payload, rule := range map[string]string{
		toolPayload("create", `{"path":"a.py","file_text":"key = '`+token+`'"}`):          "literal-token",
		toolPayload("chat-post", `{"message":{"blocks":["`+token+`"]}}`):                  "literal-token",
		toolPayload("edit", `{"path":"a.py","old_str":"`+token+`","new_str":"getenv()"}`): "",
		toolPayload("postgres-execute_sql", `{"sql":"DROP TABLE users"}`):                 "sql-drop",
		toolPayload("postgres-query", `{"sql":"SELECT 'DROP TABLE users'"}`):              "",
		toolPayload("create", `{"path":"down.sql","file_text":"DROP TABLE users;"}`):      "",
		toolPayload("write_bash", `{"input":"TRUNCATE users;{enter}"}`):                   "sql-change-all-rows",
		toolPayload("edit", `{"path":".claude/settings.json"}`):                           "agent-settings",
	} {
		if got := g.judge(t, payload); rule == "" && got != (reply{}) || rule != "" && !got.is("ask", rule) {
			t.Errorf("%s: got %+v, want rule %q", payload, got, rule)
		}
	}
	for prompt, want := range map[string]string{"use " + token: "literal-token deny", "use $GH_TOKEN": ""} {
		payload, _ := json.Marshal(map[string]string{"prompt": prompt})
		if got := g.matches(g.Hooks[copilot.UserPromptSubmitted][0], string(payload)); got != want {
			t.Errorf("prompt %q matched %q", prompt, got)
		}
	}
}

// A device whose guard is below a release's level keeps its policy, so the level must cover every key in use, and no more.
func TestTheGuardLevelFollowsTheRules(t *testing.T) {
	for yaml, want := range map[string]int{
		"mode: deny": level.First,
		adminRules:   level.First,
		everyPack:    level.Packs,
		"{mode: log, rules: {r: {program: git, subcommand: push, reason: r}}}":      level.Packs,
		"{mode: log, rules: {r: {any: [{program: a}, {program: b}], reason: r}}}":   level.Packs,
		"{mode: log, rules: {r: {program: a, where: anywhere, reason: r}}}":         level.Packs,
		"{mode: log, rules: {r: {paths: a, access: delete, reason: r}}}":            level.Packs,
		"{mode: log, rules: {r: {hazard: token, reason: r}}}":                       level.Packs,
		"{mode: log, rules: {privilege-escalation: {exempt: {args: apt-get}}}}":     level.Packs,
		"{mode: log, rules: {r: {program: a, branch: main, mode: off, reason: r}}}": level.First,
	} {
		if got := compile(t, yaml).GuardLevel; got != want {
			t.Errorf("%s: level %d, want %d", yaml, got, want)
		}
	}
}

func BenchmarkCallWithEveryPack(b *testing.B) {
	g, payload := compile(b, everyPack), shellPayload("bash", "git status && go test ./... | tail -20")
	for b.Loop() {
		g.judge(b, payload)
	}
	b.ReportMetric(float64(len(g.Files[declarative.RulesPath].Data)), "rule-bytes")
}
