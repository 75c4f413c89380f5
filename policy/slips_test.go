package policy_test

import (
	"strings"
	"testing"
)

func TestSlipsInGuardYAMLAreNamedWhereTheyAre(t *testing.T) {
	const rule, misfit = "mode: log\nrules:\n  a:\n    program: x\n", "error: the line's indentation does not fit"
	for text, want := range map[string]string{
		rule + "   reason: R\n  b: off\n":                  "guard.yaml:5:4: " + misfit,
		"mode: log\rpacks:\r  - git\r - secrets":           "guard.yaml:4:2: " + misfit,
		rule + " reason: R":                                "guard.yaml:5:2: " + misfit,
		rule + "     reason: R\n":                          "guard.yaml:5:6: " + misfit,
		rule + "\r\n# note\r\n   reason: R\r\n":            "guard.yaml:7:4: " + misfit,
		"mode: log\npacks:\n  - git\n - secrets\n":         "guard.yaml:4:2: " + misfit,
		"  mode: log\npacks: [git]\n":                      "guard.yaml:2:1: " + misfit,
		"packs: [git,\n  secrets]\n" + rule + " reason: R": "guard.yaml:7:2: " + misfit,
		rule + "  reason: Ask IT\n":                        "guard.yaml:5:3: error: reason is a key of a rule, but is indented like a rule's name",
		rule + "reason: Ask IT\n":                          "move it inside rules",
		rule + "\treason: R\n":                             "guard.yaml:5:2: error: the line is indented with a tab",
		rule + "    reason: 'Don't'\n  b: off\n":           "guard.yaml:5:5: error: the file is not valid YAML",
		rule + "    reason: Note: ask\n  b: off\n":         "guard.yaml:5:5: error: the file is not valid YAML",
		"banner: \"open\n" + rule:                          "guard.yaml:1:1: error: the file is not valid YAML",
		"```yaml\nmode: log\n```\n":                        "guard.yaml:1:1: error: the file has a Markdown code fence",
		"  ```yaml\n  mode: log\n  ```\n":                  "guard.yaml:1:3: error: the file has a Markdown code fence",
		"":                                                 "the file is empty",
	} {
		compiled := compileDir(t, write(t, files{"guard.yaml": text}))
		if got := report(compiled); !strings.Contains(got, want) || len(compiled.Findings) != 1 {
			t.Errorf("%q: want only %q, got:\n%s", text, want, got)
		}
	}
}
