package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// jobs groups the commands in the help, in the order that a new admin meets them.
var jobs = []struct{ title, commands string }{
	{"Write policy", "init import rules lint test try replay show diff schema"},
	{"Publish it", "login push approve rollout rollback log export"},
	{"Answer an incident, or a request", "block grant directives"},
	{"Enrol and watch devices", "join-token mdm status devices events"},
	{"Prove it to an auditor", "report inventory evidence verify audit"},
	{"Look after keys and the server", "keys tokens renew recover move"},
}

// examples has the arguments of a typical use, for each command that gives no example of its own.
var examples = map[string]string{
	"init": "acme", "import": ".github/hooks/audit.json --into acme", "lint": "acme", "test": "acme",
	"show": "acme --group lab --os windows", "schema": "policy > policy.schema.json",

	"login": "https://policy.example.com --token-file admin.token", "push": "acme --wait", "approve": "3f2a9c41d07b", "rollback": "7", "log": "--limit 5",
	"rollout status": "--wait", "rollout resume": "--excuse-failures", "rollout promote": "--all", "rollout abort": `--message "It blocks git push"`,
	"export release": "acme.release", "export cloud-agent": "acme ../website",

	"join-token": "--group lab --expires 30d > join.txt", "mdm intune": "--token-file join.txt", "mdm jamf": "--token-file join.txt", "status": "--state failed",
	"devices": "laptop-17", "devices list": "--group lab", "devices revoke": "laptop-17", "devices retire": "laptop-17", "devices reinstate": "laptop-17",
	"devices import": "laptop-17.attestations",

	"events": `--since 7d --text "terraform destroy"`, "events mcp-servers": "--since 30d", "events erase": "--user ann",

	"inventory add": "intune.csv", "inventory remove": "2026-10-01", "evidence export": "q4.evidence --from 2026-10-01 --to 2026-12-31",
	"verify": "q4.evidence --root 742a80e84f3fa3ca09762ffbcc1ea4b76187a988f97eefe80f4d3c2fd5acba53",

	"keys new": "--name ci > ci.pub", "keys add": "ci.pub", "keys rotate": "publisher", "keys revoke": "ci", "keys offboard": "second", "keys threshold": "publisher 2",
	"tokens create": "ci --role publisher > ci.token", "tokens revoke": "ID", "move": "https://new.example.com",
}

// arrangeHelp groups the commands by job, and gives each an example.
func arrangeHelp(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	commands := slices.Clone(root.Commands())
	for _, job := range jobs {
		root.AddGroup(&cobra.Group{ID: job.title, Title: job.title + ":"})
		for name := range strings.FieldsSeq(job.commands) {
			if i := slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == name }); i >= 0 {
				root.RemoveCommand(commands[i]) // adding it again puts it last
				commands[i].GroupID = job.title
				root.AddCommand(commands[i])
			}
		}
	}
	for _, cmd := range commands {
		addExample(cmd)
	}
}

// addExample gives a command that holds others their examples too.
func addExample(cmd *cobra.Command) {
	var lines []string
	_, path, _ := strings.Cut(cmd.CommandPath(), " ")
	if arguments, has := examples[path]; has || !cmd.HasSubCommands() {
		lines = append(lines, "  "+strings.TrimSpace(cmd.CommandPath()+" "+arguments))
	}
	for _, sub := range cmd.Commands() {
		addExample(sub)
		lines = append(lines, sub.Example)
	}
	if cmd.Example == "" {
		cmd.Example = strings.Join(lines, "\n")
	}
}
