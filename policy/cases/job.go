package cases

import (
	"context"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client/compilers"
	"example.com/policyd/internal/plainjson"
)

// job is a case on every subject where the same hooks would get the same input.
type job struct {
	planned
	on      []*subject
	results []*Result
}

// run tries the case on the first subject, and again only where the guard's files could change the outcome.
func (j *job) run(ctx context.Context, w *workspace) error {
	for pending := j.on; len(pending) > 0; {
		t := newTrial(j.planned, *pending[0])
		for _, on := range pending {
			t.guard.alike[on.files] = true
		}
		if err := t.run(ctx, w); err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(on *subject) bool {
			alike := t.guard.answersFor(on.files)
			if alike {
				t.result.cover(on.group, on.system)
			}
			return alike
		})
		j.results = append(j.results, t.result)
	}
	return nil
}

// planKey is all that a subject's plans depend on.
type planKey struct {
	system                bundle.OS
	hooks, clients, tests string
	excepted              bool
}

func (s *Suite) planKey(on *subject) planKey {
	key := planKey{system: on.system, hooks: on.hookDocument(), tests: s.owner(on.group), excepted: on.excepted}
	for _, name := range governed(on.bundle) {
		if key.clients += name; compilers.For(name) != nil {
			key.clients += plainjson.Line(guardIn(on.bundle, on.system, compilers.For(name)).hooks)
		}
	}
	return key
}

// jobs plans every case once for all subjects that have the same hooks and tests, and joins those that would run alike.
func (s *Suite) jobs(subjects []subject, only string) (jobs []*job) {
	type jobKey struct {
		plan        *planned
		surrounding string
	}
	plans, distinct, alike := map[planKey][]*planned{}, map[string]*planned{}, map[jobKey]*job{}
	for i := range subjects {
		on := &subjects[i]
		key := s.planKey(on)
		if _, done := plans[key]; !done {
			plans[key] = nil
			for _, p := range s.merge(on.group, func(*Case) bool { return !on.excepted }).planAll(*on, only) {
				id := plainjson.Line([]any{p.At, p.Name, p.client, p.Plan})
				if distinct[id] == nil {
					distinct[id] = &p
				}
				plans[key] = append(plans[key], distinct[id])
			}
		}
		target := on.bundle.Targets[on.system]
		surrounding := plainjson.Line([]any{on.files.forHooks, target.Path, target.Requires})
		for _, p := range plans[key] {
			if !p.inGroup(on.group) {
				continue
			}
			id := jobKey{plan: p}
			if p.startsProcess() {
				id.surrounding = surrounding
			}
			j := alike[id]
			if j == nil {
				j = &job{planned: *p}
				alike[id], jobs = j, append(jobs, j)
			}
			j.on = append(j.on, on)
		}
	}
	return jobs
}
