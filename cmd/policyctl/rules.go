package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/client/compilers"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

// actionOff is the action of a shipped rule that a policy does not turn on.
const actionOff = "off"

func init() {
	var group, only string
	command := cli.JSONFlag(&cobra.Command{
		Use:     "rules [DIR]",
		Short:   "List the guard's rules and packs with examples; with DIR, as that policy sets them",
		Example: "  policyctl rules --only git\n  policyctl rules acme --group lab",
		Args:    cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			list, clients, err := declarative.ShippedRules(), compilers.Names(), error(nil)
			if len(args) > 0 {
				list, clients, err = rulesOfPolicy(cmd, args[0], group)
			}
			if err == nil && only != "" {
				list, err = selectRules(list, only)
			}
			if err != nil {
				return err
			}
			result := struct {
				Packs []declarative.Pack     `json:"packs"`
				Rules []declarative.RuleInfo `json:"rules"`
				Note  string                 `json:"note,omitempty"`
			}{Packs: declarative.Packs(), Rules: list}
			if slices.ContainsFunc(list, func(r declarative.RuleInfo) bool { return r.Action == event.Ask || r.InDenyMode == event.Ask }) {
				result.Note = declarative.CannotAsk(clients)
			}
			return cli.Print(cmd, result, func(w io.Writer) {
				printRuleList(w, list, only != "")
				if result.Note != "" {
					fmt.Fprintln(w, "note:", result.Note)
				}
			})
		},
	})
	command.Flags().StringVar(&group, "group", bundle.DefaultGroup, "with DIR, the group whose rules to list")
	command.Flags().StringVar(&only, "only", "", "one rule or pack, with all its conditions and examples")
	root.AddCommand(command)
}

// rulesOfPolicy returns every shipped rule, on or off, and then the policy's own. It also returns the policy's clients.
func rulesOfPolicy(cmd *cobra.Command, dir, group string) ([]declarative.RuleInfo, []string, error) {
	compiled, err := compilePolicy(cmd, dir)
	if err != nil {
		return nil, nil, err
	}
	on, known := compiled.Rules[group]
	if !known {
		return nil, nil, problem.New("usage", finding.Suggest(group, slices.Sorted(maps.Keys(compiled.Rules))), "%s has no group %q", dir, group)
	}
	list := declarative.ShippedRules()
	for i := range list {
		list[i].Action = actionOff
	}
	shipped := len(list)
	for _, rule := range on {
		if i := slices.IndexFunc(list[:shipped], func(r declarative.RuleInfo) bool { return r.Name == rule.Name && r.Source == rule.Source }); i >= 0 {
			list[i] = rule
		} else {
			list = append(list, rule)
		}
	}
	return list, diff.Clients(compiled.Bundles[compiled.Policy.Plain(group)]), nil
}

func selectRules(list []declarative.RuleInfo, name string) (selected []declarative.RuleInfo, err error) {
	var names []string
	for _, rule := range list {
		if names = append(names, rule.Name, rule.Source); rule.Name == name || rule.Source == name {
			selected = append(selected, rule)
		}
	}
	if selected == nil {
		slices.Sort(names)
		return nil, problem.New("usage", finding.Suggest(name, slices.Compact(names)), "there is no rule or pack %q", name)
	}
	return selected, nil
}

func printRuleList(w io.Writer, list []declarative.RuleInfo, inFull bool) {
	shipped := map[string][]string{}
	for _, rule := range declarative.ShippedRules() {
		shipped[rule.Name] = rule.Conditions
	}
	about := map[string]string{}
	for _, pack := range declarative.Packs() {
		about[pack.Name] = " pack: " + pack.About
	}
	for i, rule := range list {
		if i == 0 || list[i-1].Source != rule.Source {
			fmt.Fprintf(w, "%s%s\n\n", rule.Source, about[rule.Source])
		}
		action := string(rule.Action)
		if rule.InDenyMode != "" {
			action += "; " + string(rule.InDenyMode) + " in deny mode"
		}
		fmt.Fprintf(w, "  %s (%s)\n", rule.Name, action)
		if !inFull {
			if slices.Equal(rule.Conditions, shipped[rule.Name]) { // the examples say it in fewer words
				rule.Conditions = nil
			}
			rule.Matches, rule.Passes = rule.Matches[:min(1, len(rule.Matches))], rule.Passes[:min(1, len(rule.Passes))]
		}
		for _, row := range []struct {
			label string
			texts []string
		}{
			{"reason", []string{rule.Reason}}, {"instead", []string{rule.Instead}}, {"when", rule.Conditions}, {"exempt", rule.Exemptions},
			{"matches", rule.Matches}, {"passes", rule.Passes},
		} {
			for _, text := range row.texts {
				if text != "" {
					fmt.Fprintf(w, "    %-8s %s\n", row.label, display.Text(strings.ReplaceAll(strings.TrimSpace(text), "\n", "⏎")))
				}
			}
		}
		fmt.Fprintln(w)
	}
}
