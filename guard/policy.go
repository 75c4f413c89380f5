package guard

import (
	"slices"
	"sync"
	"time"

	"example.com/policyd/guard/account"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/workspace"
)

// policy is what applies to one call.
type policy struct {
	live.File        // zero if there are no live rules
	rules     string // encoded
	err       error  // from reading them
	account   func() string
	host      Host
}

// loadPolicy reads the live rules. Without them, as after an uninstall, the session keeps the rules that it
// started with. So it does if the live ones are too new for this guard, though blocks and grants then apply.
// Tests of a bundle give no socket, and so meet only the bundle's own rules.
func (h *hook) loadPolicy() *policy {
	p := &policy{account: sync.OnceValue(account.Current), host: h.host}
	if path := live.PathFor(h.rules); path != "" && h.socket != "" {
		text, _ := h.host.ReadFile(path)
		p.File, _ = live.Decode([]byte(text))
	}
	switch {
	case p.Format == 0 || p.Level > level.Current:
	case p.Rules == "":
		p.rules = string(rules.Encode(nil))
	default:
		p.rules, _ = h.host.ReadFile(p.Rules)
	}
	if p.rules == "" {
		p.rules, p.err = h.host.ReadFile(h.rules)
	}
	return p
}

// match returns the blocks that the steps meet, and then the rules. A rule that a grant lifts only logs.
func (p *policy) match(steps []effect.Step, machine rules.Machine) ([]rules.Hit, error) {
	now := time.Now()
	blocked := rules.MatchBlocks(p.Blocks, now, steps, machine)
	hits, err := []rules.Hit(nil), p.err
	if err == nil {
		hits, err = p.host.Match(p.rules, steps, machine)
	}
	if err != nil && len(blocked) == 0 {
		return nil, err
	}
	for i, hit := range hits {
		lifts := func(g live.Grant) bool { return slices.Contains(g.Rules, hit.Rule) && g.Holds(now, p.account) }
		if at := slices.IndexFunc(p.Grants, lifts); at >= 0 && hit.Action != event.Log {
			hits[i].Action, hits[i].Grant = event.Log, p.Grants[at].Name
		}
	}
	return append(blocked, hits...), nil
}

// failsClosed reports whether a call that the guard cannot judge is denied: by the live rules if they were read.
func (h *hook) failsClosed() bool {
	p := h.policy.Load()
	if p == nil || p.Format == 0 {
		return h.failClosed
	}
	hits, err := p.match([]effect.Step{{Hazards: []effect.Hazard{effect.Unreadable}}}, workspace.New("", ""))
	if err != nil {
		return h.failClosed
	}
	return slices.ContainsFunc(hits, func(hit rules.Hit) bool { return hit.Rule == rules.Unreadable && hit.Action == event.Deny })
}
