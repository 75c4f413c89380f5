package cases

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/internal/finding"
	"example.com/policyd/problem"
)

// Options says how to run cases. The zero value is what a push uses.
type Options struct {
	Copilot bool   // repeat the Linux cases on the installed Copilot CLI
	Client  string // leave out the other clients
	// Progress, if set, is called after each case, by one goroutine at a time.
	Progress func(done, total int)
}

// subject is one bundle's hooks for one system, as one group gets them.
type subject struct {
	group    string
	excepted bool
	bundle   *bundle.Bundle
	system   bundle.OS
	hooks    copilot.Hooks
	files    *fileSet
}

func (on *subject) hookDocument() string {
	return on.bundle.Targets[on.system].Documents[client.CopilotHooks]
}

// Run tests a compiled policy, for every group and system, against the tests in its folder.
func Run(ctx context.Context, dir string, p *bundle.Policy, bundles map[bundle.Digest]*bundle.Bundle, opts Options) (*Results, error) {
	var found finding.List
	suite := Load(dir, &found)
	for _, f := range found {
		if f.Severity == finding.Error {
			return nil, problem.New(problem.Code(f.Code), f.Fix, "%s:%d: %s", f.File, f.Line, f.Message)
		}
	}
	w, err := newWorkspace()
	if err != nil {
		return nil, err
	}
	defer w.close()
	subjects, err := w.subjectsOf(p, bundles)
	if err != nil {
		return nil, err
	}
	if opts.Client != "" && !slices.ContainsFunc(subjects, func(on subject) bool { return slices.Contains(governed(on.bundle), opts.Client) }) {
		return nil, ungoverned(opts.Client)
	}
	jobs := suite.jobsFor(subjects, opts.Client)
	if err := runJobs(ctx, w, jobs, opts.Progress); err != nil {
		return nil, err
	}
	results := &Results{Cases: suite.strays(p, subjects), groups: len(p.Groups)}
	for _, j := range jobs {
		results.Cases = append(results.Cases, j.results...)
	}
	if opts.Copilot {
		repeated, err := suite.onCopilot(ctx, w, subjects)
		if err != nil {
			return nil, err
		}
		results.Cases = append(results.Cases, repeated...)
	}
	return results, nil
}

func runJobs(ctx context.Context, w *workspace, jobs []*job, progress func(done, total int)) error {
	for _, j := range jobs {
		if err := j.prepare(j.on[0]); err != nil {
			return err
		}
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	done := 0
	for _, j := range jobs {
		running.Go(func() error {
			err := j.run(ctx, w)
			mu.Lock()
			defer mu.Unlock()
			if done++; progress != nil {
				progress(done, len(jobs))
			}
			return err
		})
	}
	return running.Wait()
}

// subjectsOf puts this machine's system first, so that what systems share is judged as on a device.
func (w *workspace) subjectsOf(p *bundle.Policy, bundles map[bundle.Digest]*bundle.Bundle) (subjects []subject, err error) {
	systems, parsed := bundle.Systems(), map[string]copilot.Hooks{}
	if i := slices.Index(systems, host); i > 0 {
		systems[0], systems[i] = systems[i], systems[0]
	}
	for _, system := range systems {
		for _, name := range slices.Sorted(maps.Keys(p.Groups)) {
			spans := slices.Clone(p.Groups[name].Timeline)
			for _, special := range p.Groups[name].Special {
				spans = append(spans, special.Timeline...)
			}
			seen := map[bundle.Digest]bool{}
			plain := bundle.Span{Bundle: p.Plain(name)}
			for _, span := range slices.Insert(spans, 0, plain) {
				if seen[span.Bundle] {
					continue
				}
				seen[span.Bundle] = true
				s := subject{group: name, excepted: len(span.Exceptions) > 0, bundle: bundles[span.Bundle], system: system}
				if s.files, s.hooks = w.filesOf(s.bundle), parsed[s.hookDocument()]; s.hooks == nil {
					if s.hooks, err = copilot.ParseHooks(s.hookDocument()); err != nil {
						return nil, err
					}
					parsed[s.hookDocument()] = s.hooks
				}
				subjects = append(subjects, s)
			}
		}
	}
	return subjects, nil
}

// strays fails the tests that name a group or a hook which the policy lacks, as they would do nothing.
func (s *Suite) strays(p *bundle.Policy, subjects []subject) (failed []*Result) {
	groups, hooks := slices.Sorted(maps.Keys(p.Groups)), hookNames(subjects)
	fail := func(c Case, kind, name string, choices []string) {
		r := c.newResult()
		r.Status, r.Problem = Failed, fmt.Sprintf("the policy has no %s %q: %s", kind, name, finding.Suggest(name, choices))
		failed = append(failed, r)
	}
	for _, layer := range slices.Sorted(maps.Keys(s.layers)) {
		for _, name := range slices.Sorted(maps.Keys(s.layers[layer])) {
			for _, c := range s.layers[layer][name].Cases {
				for _, group := range c.Groups {
					if !slices.Contains(groups, group) {
						fail(c, "group", group, groups)
					}
				}
			}
			for _, item := range s.layers[layer][name].Skip {
				if !slices.ContainsFunc(hooks, func(hook string) bool { return skips(item, hook) }) {
					fail(Case{At: item.At, Name: "skip"}, "hook", item.Value, hooks)
				}
			}
		}
	}
	return failed
}

func hookNames(subjects []subject) []string {
	names, seen := map[string]bool{}, map[string]bool{}
	for _, on := range subjects {
		if seen[on.hookDocument()] {
			continue
		}
		seen[on.hookDocument()] = true
		for _, entries := range on.hooks {
			for _, name := range hookplan.Names(entries) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}
