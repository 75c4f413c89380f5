package policy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/policy/cases"
	"example.com/policyd/policy/folder"
	"example.com/policyd/sync/object"
	"example.com/policyd/testkit/testenv"
)

var sharingTime = time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)

func hookRunning(matcher, command string) string {
	return `{"hooks": {"preToolUse": [{"matcher": "` + matcher + `", ` + command + `}]}}`
}

// sharedBase is a policy with every part, for groups to change.
var sharedBase = map[string]string{
	"guard.yaml": "mode: deny\nrules:\n  one: {program: one, reason: First}\n  two: {program: two, action: ask, reason: Second}\n" +
		"  files: {paths: ['**/secret.txt'], reason: Third}\n",
	"managed-settings.json":       `{"allowManagedHooksOnly": false, "model": "a"}`,
	"hooks/check.json":            hookRunning("tracker-x", `"bash": "${POLICY_DIR}/scripts/check.sh"`),
	"hooks/quiet.json":            hookRunning("tracker-y", `"bash": "true", "powershell": "exit 0"`),
	"scripts/check.sh":            "#!/bin/sh\nsh \"$(dirname \"$0\")/lib.sh\" 2>/dev/null || true\n",
	"instructions/a.md":           "Be careful.\n",
	"plugins/p/skills/s/SKILL.md": "---\nname: s\ndescription: A skill\n---\nDo it.\n",
	"tests/a.yaml": `- {command: one, expect: deny, reason: First}
- {command: two; one, expect: deny}
- {command: two, expect: ask, device: true, groups: [g0]}
- {command: three, expect: allow, device: true}
- {command: git push --force, branch: main, rule: one}
- {tool: view, args: {path: secret.txt}, expect: deny}
- {tool: tracker-x, expect: allow, os: [linux]}
- {event: sessionStart, output: careful}
`,
}

// soundChanges are files that a group may have. faultyChanges give findings.
var (
	soundChanges = [][2]string{
		{"guard.yaml", "rules: {three: {program: three, reason: Own}}\n"},
		{"guard.yaml", "rules: {four: {program: four, reason: Own}}\n"},
		{"guard.yaml", "rules: {one: off, two: {reason: Other}}\n"},
		{"guard.yaml", "rules: {one: {exempt: [{program: one, unless: [x]}]}}\n"},
		{"guard.yaml", "mode: log\n"},
		{"guard.yaml", "packs: [git]\nbanner: Hello\n"},
		{"guard.yaml", "audit: {enabled: false}\n"},
		{"managed-settings.json", `{"model": "b"}`},
		{"managed-settings.json", `{"allowManagedHooksOnly": true}`},
		{"hooks/check.json", hookRunning("tracker-x", `"bash": "true", "powershell": "exit 0"`)},
		{"hooks/own.json", hookRunning("tracker-z", `"bash": "true"`)},
		{"scripts/check.sh", "#!/bin/bash\necho '{\"permissionDecision\": \"deny\"}'\n"},
		{"scripts/lib.sh", "date >/dev/null\n"},
		{"scripts/other.txt", "unused\n"},
		{"instructions/a.md", "Be quick.\n"},
		{"plugins/p/skills/t/SKILL.md", "---\nname: t\ndescription: Another\n---\nDo that.\n"},
		{"plugins/q/commands/c.md", "Run it.\n"},
		{"tests/a.yaml", "- {command: one, expect: allow, device: true}\n"},
		{"tests/b.yaml", "skip: [check]\n"},
	}
	faultyChanges = [][2]string{
		{"guard.yaml", "rules: {one: {paths: [x]}, five: {reason: Nothing}}\n"},
		{"guard.yaml", "mode: sometimes\n"},
		{"guard.yaml", "rules: {git-force-push: log}\n"},
		{"hooks/lost.json", hookRunning("tracker-z", `"bash": "${POLICY_DIR}/scripts/lost.sh"`)},
		{"scripts/check.sh", "#!env sh\n./lib.sh\n"},
		{"scripts/CHECK.sh", "exit 0\n"},
		{"plugins/p/plugin.json", `{"name": "other"}`},
	}
)

// forRandomFolders gives each of a few seeded folders four groups with some of the changes. Each round compiles
// and runs hooks many times, so there are fewer than package property would make.
func forRandomFolders(t *testing.T, rounds uint64, changes [][2]string, check func(t *testing.T, dir string)) {
	for seed := range rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, randomFolder(t, rand.New(rand.NewPCG(seed, 0)), changes)) })
	}
}

func randomFolder(t *testing.T, random *rand.Rand, changes [][2]string) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	content, dir := maps.Clone(sharedBase), t.TempDir()
	config := oneOf("", "clients: [copilot, claude, codex]\n") + "groups:\n"
	for _, name := range sharingGroups[1:] {
		config += fmt.Sprintf("  %s: {requires: [%s]}\n", name, oneOf("", "", "pwsh"))
		for range random.IntN(4) {
			change := changes[random.IntN(len(changes))]
			content["groups/"+name+"/"+change[0]] = change[1]
		}
	}
	config += "exceptions:\n"
	for i := range random.IntN(3) {
		config += fmt.Sprintf("  - {devices: [a%031d], lift: {%s}, reason: Why, until: 2027-02-0%d}\n", 1, oneOf("hooks: [check]", "hooks: [quiet]", "settings: [model]", "rules: [two]"), i+1)
	}
	content[folder.ConfigFile] = config
	tree := fstest.MapFS{}
	for name, text := range content {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

// groupAlone reads a folder afresh, and checks one group with no earlier work to reuse.
func groupAlone(t *testing.T, dir, name string) *group {
	c := newCompiler()
	files, err := folder.Read(dir, &c.found)
	if err != nil {
		t.Fatal(err)
	}
	c.config, c.suite = readConfig(files.Base[folder.ConfigFile], &c.found), cases.Read(files, &c.found)
	return c.newGroup(name, files.Base, files.Groups[name])
}

var sharingGroups = []string{bundle.DefaultGroup, "g0", "g1", "g2", "g3"}

func TestSharedWorkGivesTheFindingsAndBundlesOfEachGroupAlone(t *testing.T) {
	forRandomFolders(t, 30, slices.Concat(soundChanges, soundChanges, faultyChanges), func(t *testing.T, dir string) {
		shared, err := Compile(dir, sharingTime)
		if err != nil {
			t.Fatal(err)
		}
		var found finding.List
		groups := map[string]*group{}
		for _, name := range sharingGroups {
			groups[name] = groupAlone(t, dir, name)
			found = append(found, groups[name].found...)
		}
		if found = found.Sorted(); !slices.Equal(found, shared.Findings) {
			t.Fatalf("shared findings:\n%v\nof each group alone:\n%v", shared.Findings, found)
		}
		if found.HasErrors() {
			return
		}
		exceptions := groups[bundle.DefaultGroup].exceptions(groups, nil, sharingTime)
		for name, scheduled := range shared.Policy.Groups {
			if !reflect.DeepEqual(shared.Rules[name], groups[name].declarative.Listing()) || !slices.Equal(shared.Origins[name], groups[name].origins()) {
				t.Fatalf("group %s has other rules or origins", name)
			}
			spans := scheduled.Timeline
			for _, special := range scheduled.Special {
				spans = append(spans, special.Timeline[:len(special.Timeline)-1]...)
			}
			for _, span := range spans {
				inForce := slices.DeleteFunc(slices.Clone(exceptions), func(e *exception) bool { return !slices.Contains(span.Exceptions, e.Name) })
				if alone := groupAlone(t, dir, name).build(inForce); alone != span.Bundle {
					t.Fatalf("group %s under %v has bundle %s, and alone %s", name, span.Exceptions, span.Bundle.Short(), alone.Short())
				}
			}
		}
		expectSameWhenRead(t, shared.Bundles)
	})
}

// expectSameWhenRead checks that a device, and an admin's cache, read from each bundle what was built.
func expectSameWhenRead(t *testing.T, built map[bundle.Digest]*bundle.Bundle) {
	var cache bundle.Cache
	fetch := object.SetOf(built).Fetch
	for digest, b := range built {
		onDevice, err := bundle.ParseWhole(digest, b.Whole())
		if err != nil {
			t.Fatal(err)
		}
		cached, err := cache.Open(b.Raw, fetch)
		if err == nil {
			err = cache.Load(cached, fetch)
		}
		if err != nil || !reflect.DeepEqual(cached, onDevice) || plainjson.Line(onDevice) != plainjson.Line(b) {
			t.Fatalf("bundle %s is read otherwise than it was built: %v", digest.Short(), err)
		}
	}
}

func TestSharedRunsGiveTheVerdictsOfEachGroupAlone(t *testing.T) {
	testenv.FullRun(t, "many runs of hooks")
	t.Setenv("PATH", "/bin:/usr/bin") // without PowerShell, which is slow to start
	forRandomFolders(t, 12, soundChanges, func(t *testing.T, dir string) {
		compiled, err := Compile(dir, sharingTime)
		if err != nil || compiled.Findings.HasErrors() {
			t.Fatal(err, compiled.Findings)
		}
		verdicts := func(p *bundle.Policy) (lines []string) {
			results, err := cases.Run(t.Context(), dir, p, compiled.Bundles, cases.Options{})
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range results.Cases {
				for _, name := range c.Groups {
					for _, system := range c.Systems {
						lines = append(lines, fmt.Sprintln(name, system, c.Client, c.Name, c.Source, c.Status, c.Problem, c.NotRun, c.Warnings, c.Rules, c.String()))
					}
				}
			}
			return lines
		}
		var alone []string
		for name, group := range compiled.Policy.Groups {
			alone = append(alone, verdicts(&bundle.Policy{Groups: map[string]bundle.Group{name: group}})...)
		}
		if difference := cmp.Diff(sortedSet(alone), sortedSet(verdicts(&compiled.Policy))); len(alone) == 0 || difference != "" {
			t.Fatalf("each group alone (-) and shared (+):\n%s", difference)
		}
	})
}
