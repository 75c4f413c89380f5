package cases

import (
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client/compilers"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/internal/memo"
	"example.com/policyd/internal/plainjson"
)

// planner plans a file's cases once for all subjects on which they reach the same hooks.
type planner struct {
	suite *Suite
	only  string // the one client to plan for, if any

	routes   memo.Map[*file, []Case]
	reached  memo.Map[planKey, string]
	plans    memo.Map[planKey, []*planned]
	distinct memo.Map[string, *planned]
}

// planKey is all that some plans depend on.
type planKey struct {
	tests                *file // nil for the harmless calls
	system               bundle.OS
	hooks, clients, skip string
}

func newPlanner(s *Suite, only string) *planner { return &planner{suite: s, only: only} }

// of returns a subject's harmless calls, and then the cases of its files, whichever groups those are for.
// Equal plans are the same pointer.
func (p *planner) of(on *subject) []*planned {
	files, harmless := p.suite.filesOf(on.group), file{}
	for _, f := range files {
		harmless.Skip = append(harmless.Skip, f.Skip...)
	}
	clients := clientGuards(on)
	key := planKey{system: on.system, hooks: on.hookDocument(), clients: clients, skip: plainjson.Line(harmless.Skip)}
	all := slices.Clip(p.plans.Get(key, func() []*planned { return p.plan(harmless, on, true) }))
	if on.excepted {
		return all
	}
	for _, f := range files {
		key := planKey{tests: f, system: on.system, hooks: p.hooksReached(f, on), clients: clients}
		all = append(all, p.plans.Get(key, func() []*planned { return p.plan(*f, on, false) })...)
	}
	return all
}

func (p *planner) plan(f file, on *subject, harmless bool) (plans []*planned) {
	for _, one := range f.planAll(*on, p.only) {
		if one.harmless == harmless {
			plans = append(plans, p.distinct.Get(plainjson.Line([]any{one.At, one.Name, one.client, one.Plan}), func() *planned { return &one }))
		}
	}
	return plans
}

// hooksReached describes the hooks that a file's cases reach on a subject.
func (p *planner) hooksReached(f *file, on *subject) string {
	return p.reached.Get(planKey{tests: f, system: on.system, hooks: on.hookDocument()}, func() string {
		var plans []hookplan.Plan
		for _, c := range p.routes.Get(f, f.routes) {
			plans = append(plans, hookplan.For(on.hooks, c.call(on.system)))
		}
		return plainjson.Line(plans)
	})
}

// routes returns one of each set of cases that no matcher can tell apart.
func (f *file) routes() (some []Case) {
	seen := map[string]bool{}
	for _, c := range f.Cases {
		if route := plainjson.Line([]any{c.event(), c.Tool, c.Input}); !seen[route] {
			some, seen[route] = append(some, c), true
		}
	}
	return some
}

// clientGuards describes which clients a subject governs, and how those besides Copilot start the guard.
func clientGuards(on *subject) (description string) {
	for _, name := range governed(on.bundle) {
		if description += name; compilers.For(name) != nil {
			description += plainjson.Line(guardIn(on.bundle, on.system, compilers.For(name)).hooks)
		}
	}
	return description
}
