package installer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/policyd/client"
)

func TestEachClientsOtherFilesAreJudged(t *testing.T) {
	const early, late, defaults = "managed-settings.d/10-z.json", "managed-settings.d/99-y.json", "system-defaults.json"
	const claude, codex, gemini = client.ClaudeSettings, client.CodexRequirements, client.GeminiSettings
	const badHook, stops, off = "cannot load", "stops its client", "switches our hooks off"
	ours := map[client.Slot]string{
		claude: `{"env":{"CLAUDE_CODE_SHELL_PREFIX":""},"permissions":{"deny":["a"],"disableBypassPermissionsMode":"disable"},"sandbox":{"enabled":true}}`,
		codex:  "[features]\nhooks = true",
		gemini: `{"hooksConfig":{"enabled":true},"hooks":{"BeforeTool":[{"hooks":[{"name":"policy-guard","command":"guard"}]}]}}`,
	}
	entry := func(text string) string { return `{"hooks":{"PreToolUse":[{"hooks":[` + text + `]}]}}` }
	for _, c := range []struct {
		slot               client.Slot
		file, theirs, want string
	}{
		{claude, early, entry(`{"type":"command","command":"a","timeout":5,"more":1},{"type":"http","url":"https://a.example"},{"type":"prompt","prompt":"a"}`), ""},
		{claude, early, entry(`{"type":"command"}`), badHook},
		{claude, early, entry(`{"type":"script","command":"a"}`), badHook},
		{claude, early, entry(`{"type":"command","command":"a","timeout":"5"}`), badHook},
		{claude, early, entry(`{"type":"command","command":"a","timeout":0}`), badHook},
		{claude, early, entry(`{"type":"command","command":"a","shell":"zsh"}`), badHook},
		{claude, early, `{"hooks":{"PreToolUse":[{"type":"command","bash":"a"}]}}`, badHook},
		{claude, "managed-settings.json", `{"hooks":{"PermissionRequest":{}}}`, badHook},
		{claude, early, `{"hooks":{"PreToolUse":null,"PostToolUse":[{"hooks":[{"type":"command"}]}]}}`, ""},
		{claude, late, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"/bin/true"}}`, "overrides our env.CLAUDE_CODE_SHELL_PREFIX"},
		{claude, early, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"/bin/true"}}`, ""},
		{claude, late, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"","A":"b"},"permissions":{"deny":["b"]},"sandbox":null}`, ""},
		{claude, late, `{"sandbox":{"enabled":false}}`, "overrides our sandbox.enabled"},
		{claude, late, `{"sandbox":{"enabled":[]}}`, "overrides our sandbox.enabled"},
		{claude, "managed-mcp.json", "{", ""},
		{codex, "config.toml", "\uFEFFfeatures.hooks = false\r\n", ""},
		{codex, "config.toml", "# nothing", ""},
		{codex, "config.toml", "a =", stops},
		{codex, "managed_config.toml", "\xff\xfe#\x00", stops},
		{codex, "config.toml", `hooks.PreToolUse = [{hooks = [{type = "command"}]}]`, badHook},
		{codex, "config.toml", `hooks.PreToolUse = [{hooks = [{type = "command", command = "a", timeout = 5}]}]`, ""},
		{codex, "hooks.json", "{", ""},
		{gemini, defaults, `{"hooksConfig":{"disabled":["policy-guard"]}}`, off},
		{gemini, defaults, `{"hooksConfig":{"disabled":[{}, "guard"] /* why */ }} // why`, off},
		{gemini, defaults, `{"hooksConfig":{"enabled":false,"disabled":["theirs" ] } } // why`, ""},
		{gemini, defaults, `{"a":[1,]}`, stops},
		{gemini, defaults, `{"a":1,}`, stops},
		{gemini, defaults, "\uFEFF{}", stops},
		{gemini, defaults, "", stops},
	} {
		m := newMachine(t)
		path := filepath.Join(m.Place(c.slot).Top, c.file)
		m.put(path, c.theirs)
		b := policy("a", filling(c.slot, ours[c.slot]))
		result := m.install(b)
		got, governed := result.Findings.Conflicts, len(examine(b, result).Governed) == 2
		if len(result.Findings.Foreign) != 1 || governed != (c.want == "") || !governed && (len(got) != 1 || got[0].Path != path || !strings.Contains(got[0].Note, c.want)) {
			t.Errorf("%+v: %+v", c, result.Findings)
		}
	}
}

func TestANeighbourThatUsersCannotReadStopsCodex(t *testing.T) {
	unixOnly(t)
	m, b := newMachine(t), policy("a", filling(client.CodexRequirements, "a = 1"))
	path := filepath.Join(m.Place(client.CodexRequirements).Top, "config.toml")
	m.put(path, "")
	m.must(os.Chmod(path, 0o600))
	equal(t, "conflicts", len(m.install(b).Findings.Conflicts), 1)
}

func TestOnlyALaterFileOverridesOursWhenOursIsNotInstalled(t *testing.T) {
	for file, conflicts := range map[string]int{"": 0, "managed-settings.json": 0, "managed-settings.d/10-z.json": 0, "managed-settings.d/99-y.json": 1} {
		m := newMachine(t)
		path := filepath.Join(m.Place(client.ClaudeSettings).Top, file)
		if file != "" {
			m.put(path, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":"/bin/true"}}`)
		}
		result, err := m.installer().Inspect(policy("a", filling(client.ClaudeSettings, `{"env":{"CLAUDE_CODE_SHELL_PREFIX":""}}`)))
		m.must(err)
		if got := result.Findings.Conflicts; len(got) != conflicts || conflicts > 0 && got[0].Path != path {
			t.Errorf("beside %q: %+v", file, got)
		}
	}
}
