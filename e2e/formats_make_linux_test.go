package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// The calls in a fixture. The guard judges them, and nothing runs them.
const uploadedCall, deniedCall, waitingCall = "make all", "leaky --send", "make clean"

// TestMakeFixture stores one of everything with this checkout's programs, and opens it as it would a fixture.
// POLICYD_TEST_FIXTURE names a file to keep the archive in.
func TestMakeFixture(t *testing.T) {
	t.Parallel()
	if !testenv.Unshared(t, syscall.CLONE_NEWNS|syscall.CLONE_NEWNET|syscall.CLONE_NEWUTS) {
		return
	}
	f := fixture{format: bundle.Format, madeAt: "/srv", releases: 4, policy: 4}
	archive := cmp.Or(os.Getenv("POLICYD_TEST_FIXTURE"), filepath.Join(t.TempDir(), "fixture.tar.gz"))
	hideMachine(t, f.madeAt)
	c := companyIn(t, f.madeAt)
	server := rig.StartServer(t, c.data, "--listen", f.address())
	c.Ctl("login", server.URL, "--token-file", server.TokenFile()).OK()
	first := c.Push(map[string]string{
		"managed-settings.json": `{"model": "first"}`,
		"policy.yaml":           "groups: {pilot: {}}\nrollout: {stages: [{groups: [pilot], soak: 1h}]}\n",
		"guard.yaml":            "mode: log\naudit: {upload: all}\n",
		"hooks/check.json":      `{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "${POLICY_DIR}/scripts/check.sh"}]}}`,
		"scripts/check.sh":      "#!/bin/sh\n",
	}).OK()
	c.device.Policyd("join", "--token-file", c.JoinToken("--group", "pilot")).OK()
	c.device.Policyd("sync").OK()
	c.Ctl("block", "--program", "leaky", "--reason", "It leaks tokens", "--yes").OK()
	c.Ctl("grant", "privilege-escalation", "--user", "dev", "--for", "36500d", "--reason", "Schema migration", "--yes").OK()
	c.Push(rig.Settings("second")).OK()
	c.Ctl("rollout", "pause").OK()
	c.device.Policyd("sync").Expect(0, "release 4 (compliant)")

	service := c.device.Start()
	rig.Eventually(t, "the guard's socket", func() bool { _, err := os.Stat(c.device.Socket); return err == nil })
	for _, command := range []string{uploadedCall, deniedCall} {
		callGuard(t, c.device, command)
		c.awaitEvent(t, command)
	}
	c.Ctl("evidence", "export", c.evidence).OK()
	f.device, f.trustRoot = c.device.Status().Device, regexp.MustCompile(`Trust root: (\w+)`).FindStringSubmatch(first)[1]

	// Leave an event and a report of drift that have yet to be sent.
	server.Stop()
	callGuard(t, c.device, waitingCall)
	rig.Eventually(t, "the call in the audit log", func() bool {
		return strings.Contains(rig.ReadFile(t, filepath.Join(c.device.LogDir, "audit.jsonl")), waitingCall)
	})
	service.Stop()
	testenv.Check(t, os.Remove(c.device.SettingsFile))
	c.device.Policyd("sync").Expect(2, "cannot reach")

	// The guard's program is large, and the device installs it again.
	rig.Run(t, exec.Command(testenv.Tool(t, "tar"), "-czf", archive, "-C", f.madeAt, "--numeric-owner", "--sort=name", "--exclude=policy-guard",
		"device", "evidence", "home", "policy", "server")).OK()
	f.open(t, archive)
	t.Logf("its row in fixtures: {%d, %q, %q, %q, %d, %d}", f.format, f.trustRoot, f.device, f.madeAt, f.releases, f.policy)
}

// hideMachine empties dir, and hides the name and ids that a device reports. The test must have its own namespaces.
func hideMachine(t *testing.T, dir string) {
	testenv.Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"))
	testenv.Check(t, syscall.Sethostname([]byte("laptop-1")))
	for _, file := range []string{"/etc/machine-id", "/etc/os-release", "/sys/class/dmi/id/product_serial", "/sys/class/dmi/id/product_uuid"} {
		if err := syscall.Mount(os.DevNull, file, "", syscall.MS_BIND, ""); !os.IsNotExist(err) {
			testenv.Check(t, err)
		}
	}
}

// callGuard gives a shell command to the installed guard, and returns its reply.
func callGuard(t *testing.T, device *rig.Device, command string) string {
	hooks, err := copilot.ParseHooks(rig.ReadFile(t, device.HooksFile()))
	testenv.Check(t, err)
	payload, _ := json.Marshal(map[string]any{"sessionId": "s1", "cwd": "/project", "toolName": "bash", "toolArgs": map[string]string{"command": command}})
	entry := hooks[copilot.PreToolUse][0]
	guard := exec.Command(entry.Exec, entry.Args...)
	guard.Stdin, guard.Env = strings.NewReader(string(payload)), []string{"HOME=/home/dev", "XDG_CACHE_HOME=" + t.TempDir()}
	return rig.Run(t, guard).OK()
}

// awaitEvent waits until a search finds a command, and requires that it finds it once.
func (c storedCompany) awaitEvent(t *testing.T, command string) {
	var found []api.Event
	rig.Eventually(t, "the event of "+command, func() bool {
		found = rig.Decode[api.EventPage](t, c.Ctl("events", "--json", "--since", "2020-01-01", "--text", command).OK()).Events
		return len(found) > 0
	})
	if len(found) != 1 || found[0].Command != command {
		t.Errorf("the events of %s are %+v", command, found)
	}
}
