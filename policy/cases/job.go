package cases

import (
	"context"
	"slices"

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

// jobsFor joins the cases that would run alike on several subjects.
func (s *Suite) jobsFor(subjects []subject, only string) (jobs []*job) {
	type jobKey struct {
		plan        *planned
		surrounding string
	}
	plans, alike := newPlanner(s, only), map[jobKey]*job{}
	for i := range subjects {
		on := &subjects[i]
		target := on.bundle.Targets[on.system]
		surrounding := plainjson.Line([]any{on.files.forHooks.dir, target.Path, target.Requires})
		for _, p := range plans.of(on) {
			if !p.inGroup(on.group) {
				continue
			}
			key := jobKey{plan: p}
			if p.startsProcess() {
				key.surrounding = surrounding
			}
			j := alike[key]
			if j == nil {
				j = &job{planned: *p}
				alike[key], jobs = j, append(jobs, j)
			}
			j.on = append(j.on, on)
		}
	}
	return jobs
}
