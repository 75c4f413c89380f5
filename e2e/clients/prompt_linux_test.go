package clients

import (
	"strings"
	"testing"

	"example.com/policyd/client/copilot/realcli"
	"example.com/policyd/client/copilot/realcli/realclitest"
	"example.com/policyd/testkit/agents"
)

func TestATokenInAPromptReachesTheModelOnlyInLogMode(t *testing.T) {
	const token, told = "ghp_R4nd0mM4d3UpV4lu3N0tIssu3d", "The prompt was not sent"
	rootIn := func(mode string) string {
		return install(push(t, mode, files{"guard.yaml": "packs: [secrets]\nmode: " + mode})).Root
	}
	denying, logging := rootIn("deny"), rootIn("log")
	forEachAgent(t, func(t *testing.T, agent *agents.Agent) {
		// Codex shows a blocked prompt's reason only at a terminal.
		if got, _ := agent.Try(t, agents.Session{Root: denying, Says: token}); got.ModelSaw(token) || agent != agents.Codex && !strings.Contains(got.Stdout+got.Stderr, told) {
			t.Errorf("the model saw the token: %t; the user saw:\n%s\n%s", got.ModelSaw(token), got.Stdout, got.Stderr)
		}
		if !agent.Run(t, agents.Session{Root: logging, Says: token}).ModelSaw(token) {
			t.Error("log mode stopped the prompt")
		}
	})
	t.Run("copilot", func(t *testing.T) {
		if !realclitest.Run(t, realcli.Session{Sandbox: realcli.Sandbox{Root: logging}, Prompt: token}).ModelSaw(token) {
			t.Error("log mode stopped the prompt")
		}
		if _, err := realcli.Run(t.Context(), realcli.Session{Sandbox: realcli.Sandbox{Root: denying}, Prompt: token}); err == nil || !strings.Contains(err.Error(), told) {
			t.Errorf("want a session that never calls the model, and says why: %v", err)
		}
	})
}
