// Package rules is the compiled form of guard.yaml, and its matching.
//
// [Encode] runs in policyctl and [Match] in policy-guard. The file has a rule on
// each line, as tab-separated KEY=VALUE fields, so that a diff shows it well and
// the guard matches it in one pass with nothing to build first.
package rules

import (
	"errors"
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
)

const (
	header = "policy-guard rules, format 1\n"
	footer = "end\n"
)

// Rule matches a step that meets all of its conditions. No value may hold a tab or a line break.
// Several rules may share a name, and then count as one.
type Rule struct {
	Name   string
	Action event.Action
	Reason string

	Hazard   effect.Hazard
	Programs []string
	Args     []string // each must match an argument; | separates alternatives
	Unless   []string // none may match an argument

	// A rule has at most one of these three lists. Except takes values out of it.
	Paths  []string // from [PathPattern]
	URLs   []string
	Tools  []string
	Except []string
	Access effect.Access // for Paths; empty for any
}

// Hit is a rule that matched.
type Hit struct {
	event.Match
	Reason string
}

var listKeys = [...]string{"program", "arg", "unless", "path", "url", "tool", "except"}

func (r *Rule) lists() [len(listKeys)]*[]string {
	return [...]*[]string{&r.Programs, &r.Args, &r.Unless, &r.Paths, &r.URLs, &r.Tools, &r.Except}
}

// Encode returns the file that [Match] reads.
func Encode(rules []Rule) []byte {
	file := []byte(header)
	add := func(key, value string) {
		if value != "" {
			file = append(file, "\t"+key+"="+value...)
		}
	}
	for _, r := range rules {
		file = append(file, r.Name...)
		add("action", string(r.Action))
		add("hazard", string(r.Hazard))
		add("access", string(r.Access))
		for i, list := range r.lists() {
			for _, value := range *list {
				add(listKeys[i], value)
			}
		}
		add("reason", r.Reason)
		file = append(file, '\n')
	}
	return append(file, footer...)
}

// ErrDamaged means that a file is not one that this guard can trust itself to read.
var ErrDamaged = errors.New("the rules file is damaged, or too new for this guard")

// Match returns the rules in an encoded file that any of the steps meets, in the file's order.
func Match(file string, steps []effect.Step) (hits []Hit, err error) {
	file, begins := strings.CutPrefix(file, header)
	file, ends := strings.CutSuffix(file, footer)
	if !begins || !ends {
		return nil, ErrDamaged
	}
	var r Rule // reused, so that a rule costs no allocation
	for line := range strings.Lines(file) {
		if !r.decode(strings.TrimSuffix(line, "\n")) {
			return nil, ErrDamaged
		}
		if len(hits) > 0 && hits[len(hits)-1].Rule == r.Name {
			continue
		}
		for i := range steps {
			if r.matches(&steps[i]) {
				hits = append(hits, Hit{event.Match{Rule: r.Name, Action: r.Action}, r.Reason})
				break
			}
		}
	}
	return hits, nil
}

func (r *Rule) decode(line string) bool {
	lists := r.lists()
	for _, list := range lists {
		*list = (*list)[:0]
	}
	r.Action, r.Reason, r.Hazard, r.Access = "", "", "", ""
	r.Name, line, _ = strings.Cut(line, "\t")
	for field := range strings.SplitSeq(line, "\t") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "action":
			r.Action = event.Action(value)
		case "reason":
			r.Reason = value
		case "hazard":
			r.Hazard = effect.Hazard(value)
		case "access":
			r.Access = effect.Access(value)
		default:
			i := slices.Index(listKeys[:], key)
			if i < 0 {
				return false
			}
			*lists[i] = append(*lists[i], value)
		}
	}
	return r.Action == event.Deny || r.Action == event.Ask || r.Action == event.Log
}
