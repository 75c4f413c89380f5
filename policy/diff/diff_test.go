package diff

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
)

// content is a bundle in brief. Its hooks are for Linux and macOS.
type content struct {
	hooks            []string // NAME=SCRIPT
	settings, script string
	smoke            string
}

func (c content) add(t *testing.T, to Side) bundle.Digest {
	hooks := copilot.Hooks{}
	for _, hook := range c.hooks {
		name, script, _ := strings.Cut(hook, "=")
		hooks[copilot.PreToolUse] = append(hooks[copilot.PreToolUse], copilot.Entry{Type: copilot.Command, Name: name, Bash: script})
	}
	posix := bundle.Target{Documents: bundle.Documents{client.CopilotHooks: hooks.Encode(), client.CopilotSettings: c.settings}, Smoke: []bundle.SmokeTest{{Name: c.smoke}}}
	var files []bundle.Source
	if c.script != "" {
		files = []bundle.Source{{Path: "scripts/a.sh", Data: []byte(c.script)}}
	}
	b, err := bundle.Build(bundle.Index{Targets: map[bundle.OS]bundle.Target{bundle.Linux: posix, bundle.MacOS: posix, bundle.Windows: {Documents: bundle.Documents{client.CopilotSettings: c.settings}}}}, files)
	if err != nil {
		t.Fatal(err)
	}
	to.Bundles[b.Digest] = b
	return b.Digest
}

func side(t *testing.T, groups map[string]content) Side {
	s := Side{Policy: &bundle.Policy{Groups: map[string]bundle.Group{}}, Bundles: map[bundle.Digest]*bundle.Bundle{}}
	for name, c := range groups {
		s.Policy.Groups[name] = bundle.Group{Timeline: bundle.Timeline{{Bundle: c.add(t, s)}}}
	}
	return s
}

func expect(t *testing.T, write func(io.Writer), want string) {
	t.Helper()
	var got strings.Builder
	write(&got)
	if difference := cmp.Diff(strings.TrimPrefix(want, "\n"), got.String()); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func TestSharedChangesAreListedOnce(t *testing.T) {
	old := content{hooks: []string{"a=one", "b=two"}, settings: `{"model":"x","permissions":{"deny":["A"]}}`, script: "echo 1\n"}
	base := content{hooks: []string{"b=two", "a=one"}, settings: `{"model":"y","permissions":{"deny":["A","B"]}}`, script: "echo \x1b[2J\n"}
	ops := base
	ops.hooks = []string{"b=2", "a=one", "c=three"}
	before := side(t, map[string]content{"default": old, "gone": old})
	after := side(t, map[string]content{"default": base, "ops": ops})
	expect(t, Policies(before, after).WriteText, `
Groups, assignments and exceptions:
  - group gone
  + group ops

All devices:
  ~ setting model: "x" -> "y"
  ~ setting permissions.deny
      @@ -1 +1,2 @@
       * "A"
      +* "B"
  ~ file scripts/a.sh
      @@ -1 +1 @@
      -echo 1
      +echo \x1b[2J

All devices on linux and darwin:
  ~ hook order
      @@ -1,2 +1,2 @@
      +b (preToolUse)
       a (preToolUse)
      -b (preToolUse)

Group ops on linux and darwin:
  ~ hook b (preToolUse): bash: two -> bash: 2
  + hook c (preToolUse): bash: three
`)
}

func TestFirstRelease(t *testing.T) {
	expect(t, Policies(Side{}, side(t, map[string]content{"default": {settings: `{"allowedMcpServers":[]}`}})).WriteText, "All devices:\n  + setting allowedMcpServers: []\n")
	expect(t, Policies(Side{}, Side{}).WriteText, "No difference.\n")
}

const device = bundle.DeviceID("0123456789abcdef0123456789abcdef")

var until = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)

func withException(t *testing.T) Side {
	s := side(t, map[string]content{
		"default": {hooks: []string{"a=one", "b=two"}, settings: `{"model":"x","autoTier":"balance"}`},
		"ops":     {hooks: []string{"a=one", "b=two"}, settings: `{"model":"y"}`},
	})
	ops := s.Policy.Groups["ops"]
	lifted := bundle.Span{Bundle: content{hooks: []string{"a=one"}, settings: `{"model":"y"}`}.add(t, s), Until: until, Exceptions: []string{"trial"}}
	ops.Special = []bundle.Override{{Devices: []bundle.DeviceID{device}, Timeline: append(bundle.Timeline{lifted}, ops.Timeline...)}}
	s.Policy.Groups["ops"] = ops
	s.Policy.Assignments = map[bundle.DeviceID]string{device: "ops"}
	s.Policy.Exceptions = []bundle.Exception{{Name: "trial", Lifts: []string{"b"}, Reason: "a trial", Until: until}}
	return s
}

func TestExceptionsAndAssignments(t *testing.T) {
	before := withException(t)
	before.Policy.Groups["ops"] = bundle.Group{Timeline: before.Policy.Groups["ops"].Timeline}
	before.Policy.Assignments, before.Policy.Exceptions = nil, nil
	expect(t, Policies(before, withException(t)).WriteText, `
Groups, assignments and exceptions:
  + assignment `+string(device)+`: ops
  + exception trial
      lifts: b
      reason: a trial
      until: 2030-01-02 00:00:00 UTC
      device: `+string(device)+"\n")
}

func TestShowSaysWhereEachValueCameFrom(t *testing.T) {
	s := withException(t)
	choice, err := s.Choose(bundle.Device{ID: device, Group: "default"}, until.Add(-time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, Show(s, choice, bundle.Linux).WriteText, "Group ops on linux gets bundle "+choice.Bundle.Short()+` until 2030-01-02 00:00 UTC, under exception trial:
  hook a (preToolUse) [base]: bash: one
  setting model [group ops]: "y"
  no hook b (preToolUse) [removed by exception trial]
  no setting autoTier [removed by group ops]
`)
	if _, err := s.Plain("opps"); err == nil {
		t.Error("an unknown group was given the base")
	}
}

func TestEmptyExactlyWhenTheBundlesAreEqual(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	mutate := func(c content) content {
		switch random.IntN(5) {
		case 0:
			c.hooks = strings.Fields(pick("", "a=1", "a=1 a=2", "a=2 a=1", "a=1 b=1", "b=1 a=1"))
		case 1:
			c.settings = pick("", "{}", `{"a":{}}`, `{"a":[]}`, `{"a":{"b":1}}`, `{"a.b":1}`, `{"a":[1]}`, `{"a":1}`)
		case 2:
			c.script = pick("", "a", "a\n", "\x00")
		case 3:
			c.smoke = pick("", "x")
		}
		return c
	}
	var c content
	before := side(t, map[string]content{"default": c})
	for range 500 {
		next := mutate(c)
		after := side(t, map[string]content{"default": next})
		same := fmt.Sprintf("%q", c) == fmt.Sprintf("%q", next)
		result := Policies(before, after)
		vague := slices.ContainsFunc(result.Sections, func(s Section) bool { return s.Changes[0].Kind == SmokeTest })
		if result.Empty() != same || vague && c.smoke == next.smoke && len(c.settings+next.settings) != len("{}") {
			t.Fatalf("%q to %q: %+v", c, next, result)
		}
		c, before = next, after
	}
}
