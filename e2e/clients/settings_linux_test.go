package clients

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/client/compilers"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/testkit/agents"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// words are right for some setting, or nearly so.
var words = append(strings.Fields(`a a-b a_b a.b é 😀 " ' \ $HOME * ** ( ) [ ] a( a|b ^a$ (?=a) (?i)a a{2} a{ \d+ \p [a-z]+ [[:alpha:]] (?:a|b) /a ~/a ./a /a/*.txt a/../b
	Bash bash Bash() Bash(a:*) Bash(a:*b) Bash(a Read(**/a) Read(a:*) WebFetch(a) WebFetch(domain:a.invalid) WebSearch(a) mcp__a mcp__a__b mcp__a(b) https://a.invalid/b
	command prompt block bash powershell disable default plan acceptEdits dontAsk auto bypassPermissions auto_edit latest stable
	untrusted on-request on-failure never user auto_review read-only workspace-write danger-full-access disabled cached live us eu forbidden allow local gcp grpc http`),
	"", " ", "a b", "Bash(git push *)", "a\nb", "\x7f", "\x00")

// blocks are well-formed values, which the generator then damages.
var blocks = []string{
	`[{"matcher": "a", "hooks": [{"type": "command", "command": "true", "timeout": 1000}]}]`,
	`[{"hooks": [{"type": "command", "command": "true", "statusMessage": "a"}]}]`,
	`[{"serverName": "a"}, {"serverUrl": "https://a.invalid/*"}, {"serverCommand": ["a", "b"]}]`,
	`[{"pattern": [{"token": "a"}, {"any_of": ["b", "c"]}], "decision": "forbidden", "justification": "a"}]`,
	`{"a": {"identity": {"command": "a"}}, "b": {"identity": {"url": "https://a.invalid"}}}`,
	`{"a": {"command": "true", "args": ["a"], "timeout": 200}}`, `{"A": "a"}`, `{"a@b": true}`, `{"apps": false}`, `["read-only", "workspace-write"]`,
	`[{"hostname_patterns": ["a*"], "allowed_sandbox_modes": ["read-only"]}]`, `{"a": {"enabled": false}}`, `["api"]`, `"file"`,
}

// needsMore matches the settings that ask for a login, a program or a service which the offline sandbox lacks.
var needsMore = regexp.MustCompile(`^(forceLogin|apiKeyHelper|availableModels|security\.auth|tools\.sandbox$|security\.toolSandboxing|telemetry\.enabled|sandbox\.enabled)`)

type generator struct{ *rand.Rand }

func (g generator) value() any {
	word := func() any { return words[g.IntN(len(words))] }
	switch g.IntN(8) {
	case 0:
		return []any{true, false, true, false, 0, -1, 1, 1.5, 500, 1e12, []any{}, object{}}[g.IntN(12)]
	case 1, 2:
		return word()
	case 3, 4:
		return []any{word()}
	}
	var block any
	_ = json.Unmarshal([]byte(blocks[g.IntN(len(blocks))]), &block) // a bad block would only be null
	return g.damage(block)
}

func (g generator) damage(value any) any {
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if g.IntN(12) == 0 {
				delete(value, key)
			} else if value[key] != "true" { // a hook's command must succeed
				value[key] = g.damage(value[key])
			}
		}
	case []any:
		for i := range value {
			value[i] = g.damage(value[i])
		}
	default:
		if g.IntN(2) == 0 {
			return g.value()
		}
	}
	return value
}

// settings gives most of a client's settings the first random value that lint accepts.
func (g generator) settings(c compile.Client) object {
	all := object{}
	for _, path := range c.Settings().Paths("") {
		if needsMore.MatchString(path) || g.IntN(5) == 0 {
			continue
		}
		for range 400 {
			setting := g.value()
			for _, key := range slices.Backward(strings.Split(path, ".")) {
				setting = object{key: setting}
			}
			if accepts(c, setting.(object)) && accepts(c, compile.Merge(all, setting.(object))) {
				all = compile.Merge(all, setting.(object))
				break
			}
		}
	}
	return all
}

func accepts(c compile.Client, settings object) bool {
	var found finding.List
	compile.Check(c, document.ReadJSON("settings", []byte(plainjson.Line(settings)), &found), &found)
	return len(found) == 0
}

// complaints matches what each client prints about a setting that it drops.
var complaints = regexp.MustCompile(`(?i).*(invalid (value|conf|perm|setting|field|entry|hook)|was (skipped|ignored)|expected \w+, received|unrecognized|failed to (load|parse)).*`)

// load starts a real client under the settings, and returns what shows that it did not take them whole.
func load(t *testing.T, agent *agents.Agent, settings object) string {
	t.Helper()
	c, root := compilers.For(agent.Name), testenv.PublicDir(t)
	reply := filepath.Join(root, "reply.json")
	guard := compile.Guard{Hooks: []compile.Hook{{Kind: event.SessionStart, Banner: reply}}}
	documents, _ := c.Compile(bundle.Linux, guard, settings)
	slot, _ := client.Lookup(c.Info().Slot)
	rig.WriteFiles(t, root, files{
		filepath.Join(slot.Folder.Linux, slot.File): documents[slot.Slot],
		"reply.json": `{"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "quinces"}}`,
	})
	transcript, err := agent.Try(t, agents.Session{Root: root, NoBypass: true})
	if err != nil {
		return err.Error()
	}
	if !transcript.ModelSaw("quinces") {
		return "the file's hook did not run: " + transcript.Stderr
	}
	return complaints.FindString(transcript.Stderr + transcript.Stdout)
}

// POLICYD_SETTINGS_SEEDS=N tries more files.
func TestWhatLintAcceptsTheRealClientLoads(t *testing.T) {
	testenv.Root(t)
	seeds, _ := strconv.Atoi(os.Getenv("POLICYD_SETTINGS_SEEDS"))
	wrong := map[string]object{"claude": {"cleanupPeriodDays": "a"}, "codex": {"allowed_sandbox_modes": "a"}, "gemini": {"privacy": object{"usageStatisticsEnabled": 3}}}
	forEachAgent(t, func(t *testing.T, agent *agents.Agent) {
		c := compilers.For(agent.Name)
		if accepts(c, wrong[agent.Name]) || load(t, agent, wrong[agent.Name]) == "" {
			t.Error("a wrong value goes unnoticed by lint, or by this test")
		}
		for seed := range max(seeds, 3) {
			settings := generator{rand.New(rand.NewPCG(uint64(seed), 0))}.settings(c)
			if fault := load(t, agent, settings); fault != "" || len(settings) < 4 {
				t.Errorf("seed %d: %s\n%s", seed, fault, plainjson.Line(settings))
			}
		}
	})
}
