package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/daemon"
	"example.com/policyd/guard/account"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/display"
)

// userRules is what the guard applies to the calls of the user who asks.
type userRules struct {
	Rules   map[event.Action][]string `json:"rules,omitempty"`
	Blocks  []live.Block              `json:"blocks,omitempty"`
	Grants  []live.Grant              `json:"grants,omitempty"`
	Contact string                    `json:"contact,omitempty"`
}

// readUserRules reads the live rules. If they are missing or damaged, the status says so.
func readUserRules(status *daemon.Status) userRules {
	i := slices.IndexFunc(status.Findings.Items, func(item attest.Item) bool { return item.Kind == attest.Live })
	if i < 0 {
		return userRules{}
	}
	data, _ := os.ReadFile(status.Findings.Items[i].Path)
	file, _ := live.Decode(data)
	now, user := time.Now(), sync.OnceValue(account.Current)
	own := userRules{
		Rules: map[event.Action][]string{}, Contact: file.Contact,
		Blocks: slices.DeleteFunc(file.Blocks, func(b live.Block) bool { return !b.Holds(now) }),
		Grants: slices.DeleteFunc(file.Grants, func(g live.Grant) bool { return !g.Holds(now, user) }),
	}
	compiled, _ := os.ReadFile(file.Rules)
	rules.Describe(compiled, nil, func(name, description string) {
		action, _, _ := strings.Cut(description, ",")
		own.Rules[event.Action(action)] = append(own.Rules[event.Action(action)], name)
	})
	return own
}

func (u userRules) write(table display.Table) {
	for _, b := range u.Blocks {
		table.Row("  blocked", fmt.Sprintf("%s: %s", b.Target, b.Reason))
	}
	for _, action := range []event.Action{event.Deny, event.Ask, event.Log} {
		if names := u.Rules[action]; len(names) > 0 {
			table.Row("  rules that "+string(action), strings.Join(names, ", "))
		}
	}
	for _, g := range u.Grants {
		table.Row("  granted", fmt.Sprintf("%s until %s (%s)", strings.Join(g.Rules, ", "), display.Time(g.Until), g.Name))
	}
	if u.Contact != "" {
		table.Row("  contact", u.Contact)
	}
}
