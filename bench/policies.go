//go:build linux

package main

import (
	"fmt"
	"maps"
	"strings"
	"time"
)

// company says how much of each part a policy has.
type company struct {
	groups, exceptions, rules, tests, hooks, skills, files int

	liftHooks  bool // each exception lifts a hook, and not a rule
	groupHooks bool // each group has a hook and a script of its own
	everything bool // every pack and every client is on
}

// usualCompany returns the usual size at scale 1.
func usualCompany(scale int) company {
	return company{groups: 5 * scale, exceptions: 10 * scale, rules: 20 * scale, tests: 20 * scale, hooks: 5 * scale, skills: 5 * scale}
}

// hooksWithScripts returns count hook files, each of which runs its own script for one tool.
func hooksWithScripts(count int) map[string]string {
	files := map[string]string{}
	for i := range count {
		addHook(files, "", i)
	}
	return files
}

func addHook(files map[string]string, layer string, i int) {
	files[fmt.Sprintf("%shooks/check%d.json", layer, i)] = fmt.Sprintf(
		`{"hooks": {"preToolUse": [{"matcher": "tracker-call%[1]d", "bash": "${POLICY_DIR}/scripts/check%[1]d.sh", "powershell": "exit 0"}]}}`, i)
	files[fmt.Sprintf("%sscripts/check%d.sh", layer, i)] = "#!/bin/sh\ncall=$(cat)\n" +
		strings.Repeat(fmt.Sprintf("case $call in *project-%d*) echo 'a protected project' >&2 ;; esac\n", i), 20)
}

// policy returns the folder. Each group has its own settings, and one in five its own rules.
// The exceptions are for devices of any group.
func (c company) policy() map[string]string {
	files := denying(c.rules)
	maps.Copy(files, hooksWithScripts(c.hooks))
	for i := range c.groups {
		layer := fmt.Sprintf("groups/team%d/", i)
		files[layer+"managed-settings.json"] = fmt.Sprintf(`{"model": "model-%d"}`, i)
		if i%5 == 0 {
			files[layer+"guard.yaml"] = fmt.Sprintf("rules: {team-rule: {program: team%d, reason: Not here}}\n", i)
		}
		if c.groupHooks {
			addHook(files, layer, c.hooks+i)
		}
	}
	files["plugins/company/plugin.json"] = `{"name": "company"}`
	for i := range c.skills {
		files[fmt.Sprintf("plugins/company/skills/skill%d/SKILL.md", i)] = fmt.Sprintf("---\nname: skill%d\ndescription: A way to work\n---\n%s", i, strings.Repeat("Do this.\n", 200))
	}
	for name, content := range (workload{count: c.files, each: 10_000}).files(1) {
		files["scripts/"+name] = content
	}
	files["policy.yaml"], files["tests/rules.yaml"] = "exceptions:\n", "cases:\n"
	for i := range c.exceptions {
		lift := fmt.Sprintf("rules: [rule-%d]", i%4)
		if c.liftHooks {
			lift = fmt.Sprintf("hooks: [check%d]", i%c.hooks)
		}
		files["policy.yaml"] += fmt.Sprintf("  - {devices: [%s], lift: {%s}, reason: A migration, until: %s}\n", exceptedDevice(i), lift, time.Now().AddDate(0, 0, 10+i).Format(time.DateOnly))
	}
	for i := range c.tests {
		files["tests/rules.yaml"] += fmt.Sprintf("  - {command: tool%d deploy --force, expect: deny}\n", i)
	}
	files["guard.yaml"] += "audit: {upload: all}\n"
	if c.everything {
		files["guard.yaml"] += "packs: [git, infrastructure, databases, publishing, secrets, persistence]\n"
		files["policy.yaml"] += "clients: [copilot, claude, codex, gemini, cursor]\n"
	}
	return files
}

func exceptedDevice(i int) string { return fmt.Sprintf("a%031x", i) }
