package policy_test

import (
	"slices"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/policy"
)

func TestEachClientsLoginCanLockUsersOut(t *testing.T) {
	plain := &bundleOf(accepted(t, files{"policy.yaml": allClients, "guard.yaml": "mode: log"}), bundle.DefaultGroup).Index
	locking := &bundleOf(accepted(t, files{
		"policy.yaml": allClients, "guard.yaml": "mode: log",
		"clients/claude/managed-settings.json": `{"forceLoginOrgUUID": "5f0c2a9e", "model": "opus"}`,
		"clients/codex/requirements.toml":      "allowed_login_methods = [\"chatgpt\"]\nallow_login_shell = false\n",
		"clients/gemini/settings.json":         `{"security": {"auth": {"enforcedType": "vertex-ai"}}}`,
	}), bundle.DefaultGroup).Index
	if got := policy.Lockouts(plain, locking); !slices.Equal(got, []string{"claude:forceLoginOrgUUID", "codex:allowed_login_methods", "gemini:security.auth"}) {
		t.Error(got)
	}
	if got := slices.Concat(policy.Lockouts(locking, locking), policy.Lockouts(locking, plain), policy.Lockouts(nil, plain)); got != nil {
		t.Error(got)
	}
}
