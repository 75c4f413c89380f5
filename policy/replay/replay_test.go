package replay_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/policyd/bundle"
	"example.com/policyd/guard"
	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/workspace"
	"example.com/policyd/policy"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/diff"
	"example.com/policyd/policy/replay"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testenv/property"
)

// denying compiles a policy in deny mode. more has further files, as name and content.
func denying(t testing.TB, guardYAML string, more ...string) diff.Side {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{"guard.yaml": "mode: deny\n" + guardYAML, "managed-settings.json": `{"allowManagedHooksOnly": true}`}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	rig.WriteFiles(t, dir, files)
	compiled, err := policy.Compile(dir, time.Now())
	if err != nil || compiled.Findings.HasErrors() {
		t.Fatal(err, compiled.Findings)
	}
	return diff.Side{Policy: &compiled.Policy, Bundles: compiled.Bundles}
}

func tool(e event.Event) api.Event {
	e.Kind, e.Dir = event.Tool, "/work/app"
	return api.Event{Group: bundle.DefaultGroup, Record: event.Record{User: "dev", Event: e}}
}

func bash(command string) event.Event { return event.Event{Tool: "bash", Command: command} }

func run(t *testing.T, draft, baseline diff.Side, events ...api.Event) *replay.Summary {
	t.Helper()
	prepared, err := replay.New(draft, baseline, time.Now())
	testenv.Check(t, err)
	summary, err := prepared.Run(func(yield func([]api.Event, error) bool) { yield(events, nil) }, 2)
	testenv.Check(t, err)
	return summary
}

// outcome names the changes with their rules, and then the doubts.
func outcome(s *replay.Summary) string {
	var words []string
	for change, changed := range map[string]replay.Changed{"deny": s.Deny, "ask": s.Ask, "allow": s.Allow} {
		for _, rule := range changed.Rules {
			words = append(words, change, rule.Name)
		}
	}
	for doubt := range s.Doubts {
		words = append(words, string(doubt))
	}
	return strings.Join(words, " ")
}

func TestVerdictsAndDoubts(t *testing.T) {
	baseline := denying(t, "rules: {no-curl: {program: curl, reason: No}}")
	draft := denying(t, `rules:
  no-make: {program: make, reason: No}
  deploys: {program: deploy, action: ask, reason: Sure}
  watched: {program: go, mode: log, reason: Seen}
  main: {program: git, subcommand: push, branch: main, reason: No}
  locks: {paths: "**/*.lock", access: write, reason: No}
  todo: {tools: [create, apply_patch, "wiki-*"], text: do not ship, reason: No}`)
	onBranch := func(branch string) event.Event {
		e := bash("git push")
		e.Context = event.Context{Shell: event.Bash, WorkingTree: "/work/app", Branches: map[string]string{"/work/app": branch}}
		return e
	}
	for _, c := range []struct {
		call event.Event
		want string
	}{
		{bash("cd src && make -j4"), "deny no-make"},
		{bash("echo make"), ""},
		{bash("go test"), ""},
		{bash("sudo make"), ""}, // it is denied already
		{bash("curl https://example.com"), "allow no-curl"},
		{bash("deploy"), "ask deploys"},
		{event.Event{Client: "codex", Tool: "bash", Command: "deploy"}, "deny deploys"},
		{event.Event{Tool: "powershell", Command: "if ($x) { & make.exe }"}, "deny no-make"},
		{event.Event{Tool: "view", Paths: []string{"yarn.lock"}}, ""},
		{event.Event{Tool: "apply_patch", Paths: []string{"yarn.lock"}}, "deny locks text-omitted"},
		{event.Event{Tool: "create", Paths: []string{"notes.md"}}, "text-omitted"},
		{event.Event{Tool: "wiki-post", Args: `{"body": ["do not\nship"]}`, Context: event.Context{Access: effect.Read}}, "deny todo"},
		{bash("git push"), "no-workspace"},
		{bash("git push origin main"), "deny main"},
		{onBranch("main"), "deny main"},
		{onBranch("fix"), ""},
		{bash("TOKEN=[REDACTED] make"), "deny no-make redacted"},
		{bash("TOKEN=[REDACTED] sudo ls"), ""},
		{event.Event{Tool: "bash", Command: `echo "cut sh`, Truncated: true}, "truncated"},
	} {
		if got := outcome(run(t, draft, baseline, tool(c.call))); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.call, got, c.want)
		}
	}
}

func TestRecordedVerdictsAsTheBaseline(t *testing.T) {
	draft := denying(t, "rules: {disk-write: off}")
	met := func(command, rule string, action event.Action) event.Event {
		return event.Event{Tool: "bash", Command: command, Matches: []event.Match{{Rule: rule, Action: action}}}
	}
	for want, call := range map[string]event.Event{
		"deny privilege-escalation": met("sudo ls", "privilege-escalation", event.Log),
		"":                          met("sudo ls", "privilege-escalation", event.Deny),
		"allow disk-write":          met("dd if=a of=/dev/sda", "disk-write", event.Deny),
		"deny unreadable-call":      met(`echo "open`, "unreadable-call", event.Log),
	} {
		if got := outcome(run(t, draft, diff.Side{}, tool(call))); got != want {
			t.Errorf("%s: got %q, want %q", call.Command, got, want)
		}
	}
}

func TestTheSummaryGoesByGroupRuleAndPerson(t *testing.T) {
	var events []api.Event
	for i, command := range []string{"make", "make test", "make test", "make \x1b[2J", "ls", "make", "make test"} {
		e := tool(bash(command))
		e.User, e.Device, e.Group = fmt.Sprint("user", i%2), fmt.Sprint(i%3), "lab"
		events = append(events, e)
	}
	events[0].Group = "gone"
	draft, baseline := denying(t, "", "groups/lab/guard.yaml", "rules: {no-make: {program: make, reason: No}}"), denying(t, "")
	var text strings.Builder
	run(t, draft, baseline, events...).WriteText(&text, "release 1")
	if diff := cmp.Diff(`Replayed 7 calls by 2 people on 3 devices, from never to never, against release 1.
It would newly deny 5 calls by 2 people on 3 devices:
  no-make: 5 calls by 2 people on 3 devices
        3  make test
        1  make
        1  (other calls)
`, text.String()); diff != "" {
		t.Error(diff)
	}
	for want, other := range map[bool]diff.Side{true: draft, false: denying(t, "rules: {seen: {program: make, mode: log, reason: No}}")} {
		if prepared, err := replay.New(other, baseline, time.Now()); err != nil || prepared.Differs() != want {
			t.Errorf("want a difference: %v; %v", want, err)
		}
	}
}

func TestGrantsLiftRulesForTheirUsers(t *testing.T) {
	grant := func(until time.Duration, g bundle.Grant) bundle.Directives {
		g.Rules, g.Exception = []string{"no-make"}, true
		return bundle.Directives{{Until: time.Now().Add(until), Grant: &g}}
	}
	baseline, draft := denying(t, ""), denying(t, "rules: {no-make: {program: make, reason: No}}")
	call := tool(bash("make"))
	call.OS, call.User = "windows", `ACME\Dev`
	for _, c := range []struct {
		directives bundle.Directives
		want       string
	}{
		{grant(time.Hour, bundle.Grant{Users: []string{"dev"}}), ""},
		{grant(time.Hour, bundle.Grant{Groups: []string{bundle.DefaultGroup}}), ""},
		{grant(time.Hour, bundle.Grant{Users: []string{"dev"}, Groups: []string{"lab"}}), "deny no-make"},
		{grant(-time.Hour, bundle.Grant{Users: []string{"dev"}}), "deny no-make"},
	} {
		if got := outcome(run(t, diff.Side{Policy: draft.Policy, Bundles: draft.Bundles, Directives: c.directives}, baseline, call)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.directives, got, c.want)
		}
	}
	withdrawn := diff.Side{Policy: draft.Policy, Bundles: draft.Bundles, Directives: grant(time.Hour, bundle.Grant{Users: []string{"dev"}})}
	if got := outcome(run(t, draft, withdrawn, call)); got != "deny no-make" {
		t.Errorf("an exception that is withdrawn: %q", got)
	}
	baseline.Directives = withdrawn.Directives
	baseline.Directives[0].Grant.Exception = false
	if got := outcome(run(t, draft, baseline, call)); got != "" {
		t.Errorf("a grant that outlasts the push: %q", got)
	}
	call.Matches = []event.Match{{Rule: "no-make", Action: event.Log, Grant: "grant-2"}, {Rule: "block-3", Action: event.Deny, Block: true}}
	if got := outcome(run(t, draft, diff.Side{}, call)); got != "" {
		t.Errorf("a recorded grant and block: %q", got)
	}
}

// Replay matches only the rules that differ. The guard matches each whole file.
func TestReplayAgreesWithTheGuard(t *testing.T) {
	sides := []diff.Side{
		denying(t, ""), denying(t, "packs: [git, infrastructure, secrets]"), denying(t, "packs: [git, publishing]\nrules: {credential-files: log}"),
		denying(t, "rules: {privilege-escalation: {action: ask}, git: {program: git, action: ask, reason: Sure}}"),
	}
	commands := []string{"ls", "sudo id", "git reset --hard", "git push --force origin main", "terraform destroy", "npm publish", "cat .env", "printenv"}
	verdict := func(side diff.Side, command string) (strongest event.Action) {
		file, _ := side.Bundles[side.Policy.Plain(bundle.DefaultGroup)].Content(declarative.RulesPath)
		steps, _ := guard.Steps(dialect.Call{Tool: "bash", Command: command}, effect.NewPlace("/work/app", ""))
		hits, err := rules.Match(string(file), steps, workspace.New("", ""))
		testenv.Check(t, err)
		for _, hit := range hits {
			if hit.Action != event.Log && strongest != event.Deny {
				strongest = hit.Action
			}
		}
		return strongest
	}
	property.Check(t, func(r *rapid.T) {
		draft, baseline := sides[rapid.IntRange(0, 3).Draw(r, "draft")], sides[rapid.IntRange(0, 3).Draw(r, "baseline")]
		command := strings.Join(rapid.SliceOfN(rapid.SampledFrom(commands), 1, 3).Draw(r, "commands"), " && ")
		want := map[event.Action]int{event.Deny: 0, event.Ask: 0, "": 0}
		if after := verdict(draft, command); after != verdict(baseline, command) {
			want[after] = 1
		}
		s := run(t, draft, baseline, tool(bash(command)))
		if diff := cmp.Diff(want, map[event.Action]int{event.Deny: s.Deny.Calls, event.Ask: s.Ask.Calls, "": s.Allow.Calls}); diff != "" {
			r.Fatal(diff)
		}
	})
}

const logLine = `{"time":"2030-01-07T09:00:00Z","user":"dev","uid":"1000","format":1,"event":"tool","tool":"bash","command":"make é"}`

func readLogs(t testing.TB, files map[string]string) (events, damaged int, err error) {
	dir := t.TempDir()
	rig.WriteFiles(t, dir, files)
	logs := replay.Logs{Paths: []string{dir, filepath.Join(dir, ".")}}
	for page, err := range logs.Pages() {
		if err != nil {
			return 0, 0, err
		}
		events += len(page)
	}
	return events, logs.Damaged, nil
}

func TestLogsAsPeopleCopyThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(logLine + "\r\n")
	testenv.Check(t, err)
	events, damaged, err := readLogs(t, map[string]string{
		"a/audit.jsonl": strings.Repeat(logLine+"\n", 4500), "a/audit-2030-01-01.jsonl": "\ufeff" + logLine + "\r\n\r\n", "a/policyd.log": "no event",
		"b/AUDIT.JSONL": utf16, "c/audit.jsonl": logLine[:50] + "\n" + logLine, "d/audit.jsonl": "",
	})
	if events != 4503 || damaged != 1 || err != nil {
		t.Errorf("%d events, %d damaged: %v", events, damaged, err)
	}
	for cause, files := range map[string]map[string]string{
		"no .jsonl file": {"audit.zip": "PK"},
		"no line of":     {"audit.jsonl": "[\n  {\n"},
		"has format 2":   {"audit.jsonl": strings.Replace(logLine, `"format":1`, `"format":2`, 1)},
		"too long":       {"audit.jsonl": strings.Repeat("x", 1<<20)},
	} {
		if _, _, err := readLogs(t, files); !problem.Is(err, replay.CodeBadLog) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", cause, err)
		}
	}
}

// FuzzLogs reads any line between two sound ones, and judges what it finds.
func FuzzLogs(f *testing.F) {
	for _, seed := range []string{logLine, logLine[:50], `{"event":"tool","command":"a $(b","context":{"shell":"powershell","token":true}}`, `{"event":"tool","args":"{"}`} {
		f.Add(seed)
	}
	prepared, err := replay.New(denying(f, ""), diff.Side{}, time.Now())
	testenv.Check(f, err)
	f.Fuzz(func(t *testing.T, line string) {
		dir := t.TempDir()
		rig.WriteFiles(t, dir, map[string]string{"audit.jsonl": logLine + "\n" + line + "\n" + logLine})
		logs := replay.Logs{Paths: []string{dir}, Group: bundle.DefaultGroup}
		summary, err := prepared.Run(logs.Pages(), 1)
		if problem.Is(err, replay.CodeBadLog) {
			return
		}
		if err != nil || summary.Calls < 2 || summary.Doubts[replay.Unreadable] > 0 {
			t.Fatalf("%+v, %v", summary, err)
		}
	})
}
