package rules

import (
	"slices"
	"strings"
	"sync"

	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
)

// Encoded is one named rule of an encoded file, with all of its cases and exemptions.
type Encoded struct {
	Name   string
	Action event.Action
	// Lines has the fields of each, but for the reason, so that two rules with the same Lines give the same verdicts.
	Lines string
	// ReadsToolText is set if it looks at the text given to a tool that runs no program.
	ReadsToolText bool
}

// Conditions is the same for two rules that match the same calls, whatever they then do.
func (e Encoded) Conditions() string {
	return strings.ReplaceAll(e.Lines, "action="+string(e.Action), "")
}

// Split returns the rules of an encoded file, each of which matches as it does in the whole.
func Split(file string) (all []Encoded, err error) {
	if _, err := Match(file, nil, nil); err != nil {
		return nil, err
	}
	for line := range strings.Lines(file[len(header) : len(file)-len(footer)]) {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\n"), "\treason=")
		name, fields, _ := strings.Cut(line, "\t")
		var r Rule
		if !r.decode(fields) {
			return nil, ErrDamaged
		}
		if len(all) == 0 || all[len(all)-1].Name != name {
			all = append(all, Encoded{Name: name})
		}
		rule := &all[len(all)-1]
		rule.Action, rule.Lines = r.Action, rule.Lines+fields+"\n"
		rule.ReadsToolText = rule.ReadsToolText || len(r.Programs) == 0 && len(slices.Concat(r.Text, r.SQL)) > 0
	}
	return all, nil
}

// Decode returns the cases of each rule that [Encode] wrote, leaving out any that it cannot read.
func Decode(file string) (all [][]Rule) {
	for line := range strings.SplitSeq(file, "\n") {
		name, fields, _ := strings.Cut(line, "\t")
		r := Rule{Name: name}
		if !r.decode(fields) {
			continue
		}
		_, r.Reason, _ = strings.Cut(fields, "\treason=")
		if len(all) == 0 || all[len(all)-1][0].Name != name {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], r)
	}
	return all
}

// maxIndexed bounds what a set remembers, since users choose the names of programs.
const maxIndexed = 10_000

// Set is some rules, decoded once for many calls. It is safe for concurrent use.
type Set struct {
	cases []decodedCase

	mu    sync.RWMutex
	index map[actor][]int // the cases that the names of a step do not rule out
}

type decodedCase struct {
	Rule
	exemptions []Rule
}

type actor struct{ tool, program, alias string }

// NewSet decodes rules from [Split].
func NewSet(some []Encoded) *Set {
	set := &Set{index: map[actor][]int{}}
	for _, rule := range some {
		var exemptions []Rule
		for line := range strings.Lines(rule.Lines) {
			r := Rule{Name: rule.Name}
			if r.decode(strings.TrimSuffix(line, "\n")); r.Exempts {
				exemptions = append(exemptions, r)
			} else {
				set.cases = append(set.cases, decodedCase{r, exemptions})
			}
		}
	}
	return set
}

// Match returns what [Match] would for a file of the set's rules, without the reasons, and in the order of the steps.
func (set *Set) Match(steps []effect.Step, machine Machine) (matches []event.Match) {
	subjects, _ := subjectsOf(steps, machine)
	for i := range subjects {
		s := &subjects[i]
		for _, at := range set.casesFor(actor{s.Tool, s.Program, s.Alias}) {
			c := &set.cases[at]
			if match := (event.Match{Rule: c.Name, Action: c.Action}); !slices.Contains(matches, match) && c.matches(s) && !c.isExempt(s, c.exemptions) {
				matches = append(matches, match)
			}
		}
	}
	return matches
}

func (set *Set) casesFor(a actor) []int {
	set.mu.RLock()
	cases, known := set.index[a]
	set.mu.RUnlock()
	if known {
		return cases
	}
	for i := range set.cases {
		c := &set.cases[i]
		if (len(c.Programs) == 0 || anyNamed(c.Programs, []string{a.program, a.alias})) && (len(c.Tools) == 0 || anyMatch(c.Tools, a.tool, matchTool)) {
			cases = append(cases, i)
		}
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.index) < maxIndexed {
		set.index[actor{strings.Clone(a.tool), strings.Clone(a.program), strings.Clone(a.alias)}] = cases
	}
	return cases
}
