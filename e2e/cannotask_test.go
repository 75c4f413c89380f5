package e2e

import (
	"testing"

	"example.com/policyd/testkit/rig"
)

func TestRulesSaysWhichClientsCannotAsk(t *testing.T) {
	c := rig.New(t)
	rig.WriteFiles(t, c.Policy, map[string]string{"policy.yaml": "clients: [claude, codex]", "guard.yaml": "mode: log\npacks: [git]"})
	c.Ctl("rules", c.Policy).Expect(0, "note: rules that ask deny in clients that cannot ask the user: Codex CLI\n")
}
