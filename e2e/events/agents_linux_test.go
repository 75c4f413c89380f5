package events

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/client/copilot/realcli"
	"example.com/policyd/client/copilot/realcli/realclitest"
	"example.com/policyd/guard/event"
	"example.com/policyd/testkit/agents"
	"example.com/policyd/testkit/rig"
)

// Every command in this file is harmless, should the guard let it run.

const refusesPlums = `#!/bin/sh
if grep -q plums; then echo '{"permissionDecision": "deny", "permissionDecisionReason": "No plums"}'; fi
`

func TestTheIncidentQuestionIsOneCommand(t *testing.T) {
	company := rig.New(t)
	device, _ := running(t, company, map[string]string{
		"policy.yaml":           "clients: [copilot, claude, codex, gemini]\nwindows: {unguarded: [plums]}\n",
		"managed-settings.json": `{"allowManagedHooksOnly": true}`,
		"guard.yaml":            "mode: deny\naudit: {upload: all}\nrules:\n  no-pears: {program: touch, args: [pears], reason: Use apples}\n",
		"hooks/plums.json":      `{"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": "sh ${POLICY_DIR}/scripts/plums.sh"}]}}`,
		"scripts/plums.sh":      refusesPlums,
	})
	commands := []string{"touch pears", "API_TOKEN=hunter2hunter2 touch apples", "touch plums", "touch missing/figs"}
	realclitest.Run(t, realcli.Session{Sandbox: realcli.Sandbox{Root: device.Root}, Calls: append(realcli.Bash(commands...), realcli.Call{Tool: "view", Args: `{"path": "absent.txt"}`})})
	for _, agent := range agents.All() {
		agent.Run(t, agents.Session{Root: device.Root, Calls: agent.Shell(commands...)})
	}
	rig.Eventually(t, "the last result", func() bool {
		found := search(t, company, "--client", "gemini", "--text", "figs").Events
		return len(found) > 0 && found[0].Outcome != event.Unknown
	})

	outcomes := map[string][]event.Outcome{}
	for _, e := range search(t, company, "--kind", "tool").Events {
		outcomes[e.Client] = append(outcomes[e.Client], e.Outcome)
	}
	want := map[string][]event.Outcome{ // only Copilot has the admin's own hook
		"copilot": {event.Denied, event.Ran, event.Unknown, event.Ran, event.Failed},
		"claude":  {event.Denied, event.Ran, event.Ran, event.Failed},
		"codex":   {event.Denied, event.Ran, event.Ran, event.Ran},
		"gemini":  {event.Denied, event.Ran, event.Ran, event.Ran},
	}
	if diff := cmp.Diff(want, outcomes); diff != "" {
		t.Error(diff)
	}

	host, _ := os.Hostname()
	answer := company.Ctl("events", "--since", "7d", "--text", "touch apples").Expect(0, "from 1 active device: 1 every call").Stdout
	for client := range want {
		if !strings.Contains(strings.Join(strings.Fields(answer), " "), "nobody "+host+" "+client+" - ran - API_TOKEN=[REDACTED] touch apples") {
			t.Errorf("the answer does not name %s", client)
		}
	}
	if text := company.Ctl("events").OK(); strings.Contains(text, "(result)") {
		t.Errorf("a result has no call:\n%s", text)
	}
	if e := await(t, company, 1, "--rule", "no-pears")[0]; e.Context.Shell != event.Bash || e.Context.WorkingTree == "" || e.OS != "linux" {
		t.Errorf("a replay lacks its context: %+v", e)
	}
}
