package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/live"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/finding"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

type grantFlags struct {
	directiveFlags
	users, devices, groups []string
	event                  string
}

func init() {
	var flags grantFlags
	cmd := &cobra.Command{
		Use: "grant [RULE]", Short: "Lift a guard rule for a user, device or group, for a time, at once", Args: cli.Args(0, 1), RunE: flags.grant,
		Example: `  policyctl grant sql-drop --user dev --for 2d --reason "Schema migration"
  policyctl grant --event 7k2m9x4qd1vb --for 4h --reason "Ticket 4411"`,
	}
	flags.add(cmd, "how long the grant lasts")
	cmd.Flags().StringSliceVar(&flags.users, "user", nil, "an `ACCOUNT`, as the system names it; on every device, unless --device or --group narrows that")
	cmd.Flags().StringArrayVar(&flags.devices, "device", nil, "a `DEVICE`, by its id, the 12 digits that status prints, its name or its serial number")
	cmd.Flags().StringSliceVar(&flags.groups, "group", nil, "a `GROUP` of devices")
	cmd.Flags().StringVar(&flags.event, "event", "", "take the rule, the user and the device from the denial with this `ID`")
	root.AddCommand(toFlag(yesFlag(cmd)))
}

func (f *grantFlags) grant(cmd *cobra.Command, args []string) error {
	named := len(f.users)+len(f.devices)+len(f.groups) > 0
	switch {
	case f.event == "" && (len(args) == 0 || !named), f.event != "" && named:
		return problem.New("usage", "give a rule with --user, --device or --group; or give --event, which names all of these", "say which rule to lift, and for whom, in one way")
	case f.lasts == 0:
		return problem.New("usage", "pass --for, as in --for 2d", "a grant must have an end")
	}
	if cmd.Flags().Changed("user") && len(f.users) == 0 || cmd.Flags().Changed("group") && len(f.groups) == 0 {
		return problem.New("usage", "give a name, or leave the flag out", "--user or --group is empty")
	}
	r, err := f.start(cmd)
	if err != nil {
		return err
	}
	grant := bundle.Grant{Rules: args, Groups: f.groups}
	for _, user := range f.users {
		if user = strings.TrimSpace(user); !live.IsAccountName(user) {
			return problem.New("usage", "policyd why, run by the user, prints the name; for every user, pass only --device or --group", "--user %q is not one account's name", user)
		}
		grant.Users = append(grant.Users, user)
	}
	for _, text := range f.devices {
		id, err := r.session.DeviceID(cmd.Context(), text)
		if err != nil {
			return err
		}
		grant.Devices = append(grant.Devices, id)
	}
	if f.event != "" {
		if grant, err = r.grantForDenial(strings.ToLower(strings.TrimSpace(f.event)), args); err != nil {
			return err
		}
	}
	if err := r.checkGrant(grant); err != nil {
		return err
	}
	r.noteGeminiRules(grant.Rules)
	return f.publish(r, bundle.Directive{Grant: &grant})
}

// grantForDenial lifts, for the user and the device of an event, the given rules or else all that denied it.
func (r *release) grantForDenial(id string, rules []string) (bundle.Grant, error) {
	const remedy = "ask the user for the command that policyd why prints"
	var found []api.Event
	if !r.repo.Static() {
		for page, err := range r.session.EventPages(r.cmd.Context(), api.EventQuery{EventFilter: api.EventFilter{ID: id, Verdict: event.Deny}}) {
			if err != nil {
				return bundle.Grant{}, err
			}
			found = append(found, page.Events...)
		}
	}
	if len(found) == 0 || !event.ValidID(id) {
		return bundle.Grant{}, problem.New("no-event", remedy, "the server has no denial with the id %q; a device uploads events only if audit.upload in guard.yaml says so", id)
	}
	denial := found[0]
	if slices.ContainsFunc(found, func(e api.Event) bool { return e.Device != denial.Device || e.UID != denial.UID }) {
		return bundle.Grant{}, problem.New("ambiguous", remedy, "several users have reported a denial with the id %s", id)
	}
	r.say("%s on %s was denied: %s", denial.Person(), denial.DeviceName, denial.Subject())
	grant := bundle.Grant{Rules: rules, Users: []string{denial.Person()}, Devices: []bundle.DeviceID{bundle.DeviceID(denial.Device)}}
	for _, match := range denial.Matches {
		if len(rules) == 0 && match.Action == event.Deny {
			grant.Rules = append(grant.Rules, match.Rule)
		}
	}
	return grant, nil
}

// noteGeminiRules names the rules that Gemini also has as its own, and reads only when it starts.
func (r *release) noteGeminiRules(rules []string) {
	bundles := slices.Collect(maps.Values(r.bundles))
	for _, rule := range rules {
		if slices.ContainsFunc(bundles, func(b *bundle.Bundle) bool {
			return strings.Contains(b.Targets[bundle.Linux].Documents[client.GeminiPolicies], "rule "+rule+":")
		}) {
			r.say("Gemini has %s among its own rules too, so a Gemini session that is open must be restarted.", rule)
		}
	}
}

// checkGrant refuses a grant that would lift nothing.
func (r *release) checkGrant(grant bundle.Grant) error {
	known := ruleNames(r.bundles)
	for _, rule := range grant.Rules {
		if slices.ContainsFunc(r.draft.Directives.Blocks(), func(d bundle.Directive) bool { return d.Name == rule }) {
			return problem.New("usage", "policyctl directives end "+rule+" ends it for everyone", "%s is a block, which no grant lifts", rule)
		}
		if !known[rule] {
			return problem.New("usage", finding.Suggest(rule, slices.Sorted(maps.Keys(known))), "the published policy has no rule %q", rule)
		}
	}
	groups := r.draft.Newest().Groups
	for _, group := range grant.Groups {
		if _, has := groups[group]; !has {
			return problem.New("usage", finding.Suggest(group, slices.Sorted(maps.Keys(groups))), "the published policy has no group %q", group)
		}
	}
	return nil
}
