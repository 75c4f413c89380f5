package diff

import (
	"maps"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compile"
	"example.com/policyd/client/compilers"
	"example.com/policyd/guard/audit"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
	"example.com/policyd/policy/declarative"
)

// holdsRules reports whether the compiler writes a file from the guard's rules alone.
func holdsRules(path string) bool {
	return path == declarative.RulesPath || path == audit.RuleNamesFile
}

// compiledRules is what follows from a bundle's rules.
type compiledRules struct {
	asks   bool                   // some rule does
	copies map[client.Slot]string // the documents in which clients get their own copies of the rules
}

func readRules(b *bundle.Bundle) *compiledRules {
	compiled := &compiledRules{copies: map[client.Slot]string{}}
	if b == nil {
		return compiled
	}
	var guard compile.Guard
	file, _ := b.Content(declarative.RulesPath)
	for _, cases := range rules.Decode(string(file)) {
		compiled.asks = compiled.asks || cases[0].Action == event.Ask
		guard.Denials = append(guard.Denials, declarative.Denials(cases)...)
	}
	for _, spec := range client.Slots() {
		if spec.CopiesRules {
			documents, _ := compilers.For(spec.Slot.Client()).Compile(bundle.Linux, guard, compile.Object{}) // copies are alike on every system
			compiled.copies[spec.Slot] = documents[spec.Slot]
		}
	}
	return compiled
}

func (c *comparison) compiledRules(b *bundle.Bundle) *compiledRules {
	piece := rulesOf(b)
	if c.rules[piece] == nil {
		c.rules[piece] = readRules(b)
	}
	return c.rules[piece]
}

// addStrayCopies adds how a client's copies differ from what the rules compile to. Copies that match say nothing new.
func (p *parts) addStrayCopies(target bundle.Target, compiled *compiledRules) {
	for _, slot := range slices.Sorted(maps.Keys(compiled.copies)) {
		if want, got := compiled.copies[slot], target.Documents[slot]; got != want && slices.Contains(clientsOf(target), slot.Client()) {
			p.add(Setting, slot.Client()+":rules that differ from the guard's", patch(want, got))
		}
	}
}

func (r *compiledRules) cannotAsk(b *bundle.Bundle) string {
	if !r.asks {
		return ""
	}
	return declarative.CannotAsk(Clients(b))
}

// Clients names, sorted, the clients that a bundle has documents for.
func Clients(b *bundle.Bundle) (names []string) {
	for _, target := range b.Targets {
		names = append(names, clientsOf(target)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func clientsOf(target bundle.Target) (names []string) {
	for slot := range target.Documents {
		names = append(names, slot.Client())
	}
	return names
}
