package declarative

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/client/copilot"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
)

// BannerPath is where a bundle has the reply that shows the banner in clients besides Copilot.
const BannerPath = "guard/banner.json"

// Banner returns the content of [BannerPath], or nil if there is no banner.
func (s *Policy) Banner() []byte {
	if s.guard == nil || s.guard.banner == "" {
		return nil
	}
	return []byte(asciiJSON(map[string]string{"systemMessage": s.guard.banner}) + "\n")
}

// CannotAsk says in a sentence which of some clients deny where a rule asks. It returns "" if none does.
func CannotAsk(clients []string) string {
	var titles []string
	for _, c := range client.Table {
		if !c.CanAsk && slices.Contains(clients, c.Name) {
			titles = append(titles, c.Title)
		}
	}
	if len(titles) == 0 {
		return ""
	}
	return "rules that ask deny in clients that cannot ask the user: " + strings.Join(titles, ", ")
}

// Guard returns the guard of out for another client: the same command lines, with the client's name.
func (s *Policy) Guard(out Output, clientName string) compile.Guard {
	guard := compile.Guard{ManagedHooksOnly: out.Settings[copilot.ManagedHooksOnly] == true}
	for _, name := range slices.Sorted(maps.Keys(out.Hooks)) {
		for _, entry := range out.Hooks[name] {
			if entry.Exec == bundle.GuardVar {
				kind := event.Kind(entry.Args[1])
				guard.Hooks = append(guard.Hooks, compile.Hook{
					Kind: kind, Args: slices.Concat(entry.Args[:2], []string{"--client", clientName}, entry.Args[2:]), Env: entry.Env,
					FailClosed: kind == event.Tool && s.failsClosed(),
				})
			}
		}
	}
	if s.Banner() != nil {
		guard.Hooks = append(guard.Hooks, compile.Hook{Kind: event.SessionStart, Banner: inPolicyDir(BannerPath)})
	}
	if s.guard != nil {
		guard.Denials = s.guard.denials()
	}
	return guard
}

func (g *guardPolicy) findDenials() (denials []compile.Denial) {
	for _, rule := range g.listing {
		denials = append(denials, Denials(rule.compiled())...)
	}
	return denials
}

// Denials returns the part of a rule, given as its cases, that a client can enforce without the guard.
func Denials(cases []rules.Rule) []compile.Denial {
	if len(cases) == 0 || cases[0].Action != event.Deny {
		return nil
	}
	starts := prefixes(cases)
	if len(starts) == 0 {
		return nil
	}
	return []compile.Denial{{Rule: cases[0].Name, Reason: cases[0].Reason, Prefixes: starts}}
}

func (s *Policy) failsClosed() bool {
	return slices.ContainsFunc(s.Listing(), func(r RuleInfo) bool { return r.Name == rules.Unreadable && r.Action == event.Deny })
}

var plainWords = regexp.MustCompile(`^\w[\w.-]*( \w[\w.-]*)*$`)

// prefixes lists the starts of commands that a rule's cases match, whatever follows them.
func prefixes(cases []rules.Rule) (prefixes []string) {
	for _, c := range cases {
		if c.Exempts {
			return nil
		}
		bare := rules.Rule{Name: c.Name, Action: c.Action, Reason: c.Reason, Programs: c.Programs, Subcommands: c.Subcommands}
		if !bytes.Equal(rules.Encode([]rules.Rule{c}), rules.Encode([]rules.Rule{bare})) { // it has further conditions
			continue
		}
		for _, program := range c.Programs {
			if len(c.Subcommands) == 0 {
				prefixes = append(prefixes, program)
			}
			for _, subcommand := range c.Subcommands {
				prefixes = append(prefixes, program+" "+subcommand)
			}
		}
	}
	return slices.DeleteFunc(prefixes, func(prefix string) bool { return !plainWords.MatchString(prefix) })
}

// DescribeCommand is [DescribeEntry] for the command line of another client's hook.
func DescribeCommand(command string) string {
	if strings.Contains(command, inPolicyDir(BannerPath)) {
		return "shows the banner"
	}
	args := compile.GuardArgs(command)
	if len(args) < 4 || args[2] != "--client" {
		return ""
	}
	return DescribeEntry(guardEntry("", args[1], args[4:]...))
}
