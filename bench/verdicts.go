//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	liverules "example.com/policyd/guard/live"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

func init() {
	add("push", "from starting `policyctl push` to a changed verdict on a running device", pushToVerdict)
	add("block", "from starting `policyctl block` to the denial of an open session's next call, in mid-rollout", blockToDenial)
}

// call puts a command to a hook, which only reads it, and checks the verdict.
func (r *run) call(hook *exec.Cmd, command string, denied bool) {
	args := testfleet.Must(json.Marshal(map[string]string{"command": command}))
	hook.Stdin = strings.NewReader(fmt.Sprintf(`{"sessionId": "s", "cwd": "/home/dev/app", "toolName": "bash", "toolArgs": %q}`, args))
	if _, reply := r.measure(hook); strings.Contains(reply, `"deny"`) != denied {
		r.Fatalf("%s answered %q to %q", hook.Path, reply, command)
	}
}

// installedGuard returns the device's preToolUse hook, as Copilot would start it.
func (r *run) installedGuard(device *rig.Device) *exec.Cmd {
	return r.installedHook(device, "preToolUse")
}

func (r *run) installedHook(device *rig.Device, event string) *exec.Cmd {
	entry := rig.Decode[struct {
		Hooks map[string][]struct {
			Exec string
			Args []string
			Env  map[string]string
		}
	}](r, rig.ReadFile(r, device.HooksFile())).Hooks[event][0]
	cmd := exec.Command(entry.Exec, entry.Args...)
	cmd.Env = os.Environ()
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// denying returns a policy with the built-in rules, and count more that each deny one use of a program.
func denying(count int) map[string]string {
	rules := "mode: deny\nrules:\n  disk-write: {action: deny}\n"
	for i := range count {
		rules += fmt.Sprintf("  rule-%[1]d: {program: tool%[1]d, args: [deploy, --force], reason: Ask the release team}\n", i)
	}
	return map[string]string{"guard.yaml": rules, "managed-settings.json": `{"allowManagedHooksOnly": false}`}
}

func pushToVerdict(r *run) {
	cert, key := r.certificate()
	a := r.startAgent(cert, key, denying(0))
	var times []time.Duration
	for rule := range 11 {
		command := fmt.Sprintf("tool%d deploy --force", rule)
		r.call(r.installedGuard(a.device), command, false)
		settle()
		times = append(times, r.untilReplaced(liverules.Path(a.device.Store()), func() { a.company.Push(denying(rule+1), "--now").OK() }))
		r.call(r.installedGuard(a.device), command, true)
	}
	figure("median, with lint, tests, unlocking the key and smoke tests", percentile(times, 50))
	within("slowest of 11", percentile(times, 100), time.Second)
}

func blockToDenial(r *run) {
	cert, key := r.certificate()
	a := r.startAgent(cert, key, denying(0))
	staged := denying(1)
	staged["policy.yaml"] = "groups: {pilot: {}}\nrollout: {stages: [{groups: [pilot], soak: 1h}, {percent: 100}]}"
	a.company.Push(staged).OK()
	opened := r.installedGuard(a.device)
	hook := func() *exec.Cmd {
		cmd := exec.Command(opened.Path, opened.Args[1:]...)
		cmd.Env = append(slices.Clip(opened.Env), "XDG_CACHE_HOME="+r.TempDir())
		return cmd
	}
	var times []time.Duration
	for i := range 11 {
		program := fmt.Sprint("blocked", i)
		r.call(hook(), program, false)
		settle()
		took := r.untilReplaced(liverules.Path(a.device.Store()), func() { a.company.Ctl("block", "--program", program, "--reason", "An incident", "--yes").OK() })
		began := time.Now()
		r.call(hook(), program, true)
		times = append(times, took+time.Since(began))
	}
	a.company.Ctl("rollback", "--yes", "--wait").OK()
	r.call(hook(), "blocked0", true)
	figure("median, with unlocking the key and the denied call", percentile(times, 50))
	within("slowest of 11", percentile(times, 100), time.Second)
}
