// Package replay says what a draft's guard rules would do to recorded tool calls.
//
// [New] takes the draft and what to compare it with, and [Replay.Run] takes the calls. Verdicts come from the guard's
// own reader and matcher. Nothing is run, and the disk is not looked at.
//
// A record may lack something that a rule asks for. Such a verdict is given with its [Doubt].
// The admin's own hooks, and blocks, are not applied.
package replay

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/policy/declarative"
	"example.com/policyd/policy/diff"
	"example.com/policyd/server/api"
)

// Replay compares a draft with a baseline.
type Replay struct {
	draft, baseline diff.Side
	rules           map[bundle.Digest][]rules.Encoded
	now             time.Time
	comparisons     sync.Map // *comparison by [2]applied
}

// New prepares a replay. A baseline with no policy stands for the verdicts that were recorded.
// The baseline's grants apply to the draft too, but for those that are its exceptions.
func New(draft, baseline diff.Side, now time.Time) (*Replay, error) {
	outlast := baseline.Directives.Where(func(d bundle.Directive) bool { return !d.IsException() })
	draft.Directives = slices.Concat(outlast, draft.Directives.Where(bundle.Directive.IsException))
	r := &Replay{draft: draft, baseline: baseline, rules: map[bundle.Digest][]rules.Encoded{}, now: now}
	for _, side := range []diff.Side{draft, baseline} {
		for digest, b := range side.Bundles {
			file, guarded := b.Content(declarative.RulesPath)
			if !guarded {
				continue
			}
			all, err := rules.Split(string(file))
			if err != nil {
				return nil, fmt.Errorf("bundle %s: %w", digest.Short(), err)
			}
			r.rules[digest] = all
		}
	}
	return r, nil
}

// Unwatched names the draft's rules that deny or ask in a group for which the baseline did not even log them.
// Devices that upload only matches have sent no calls for them.
func (r *Replay) Unwatched() []string {
	names := map[string]bool{}
	for group := range r.draft.Policy.Groups {
		member, watched := &api.Event{Group: group}, map[string]bool{}
		for _, rule := range r.rules[r.appliedTo(r.baseline, member).bundle] {
			watched[rule.Conditions()] = true
		}
		for _, rule := range r.rulesOf(r.appliedTo(r.draft, member)) {
			if !watched[rule.Conditions()] {
				names[rule.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Differs reports whether any device would get other rules that deny or ask. If not, no verdict can change.
func (r *Replay) Differs() bool {
	if r.baseline.Policy == nil || !reflect.DeepEqual(r.exceptions(r.draft), r.exceptions(r.baseline)) {
		return true
	}
	ids := []bundle.DeviceID{""}
	for _, policy := range []*bundle.Policy{r.draft.Policy, r.baseline.Policy} {
		for id := range policy.Named() {
			ids = append(ids, id)
		}
	}
	for group := range r.draft.Policy.Groups {
		for _, id := range ids {
			if c := r.comparisonFor(&api.Event{Group: group, Record: event.Record{Device: string(id)}}); c.added.size+c.removed.size > 0 {
				return true
			}
		}
	}
	return false
}

// Run judges the tool calls among some pages of events. It keeps up to examples of the commonest for each rule.
func (r *Replay) Run(pages iter.Seq2[[]api.Event, error], examples int) (*Summary, error) {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	all := newTally()
	var mu sync.Mutex
	var readErr error
	for page, err := range pages {
		if readErr = err; err != nil {
			break
		}
		workers.Go(func() error {
			page = slices.DeleteFunc(page, func(e api.Event) bool { return e.Kind != event.Tool })
			verdicts := make([]verdict, len(page))
			for i := range page {
				verdicts[i] = r.comparisonFor(&page[i]).judge(&page[i].Event)
			}
			mu.Lock()
			defer mu.Unlock()
			for i, v := range verdicts {
				all.add(&page[i], v)
			}
			return nil
		})
	}
	if err := cmp.Or(workers.Wait(), readErr); err != nil {
		return nil, err
	}
	return all.summary(examples), nil
}

// applied says which rules apply to a call: a bundle's, but for those that are lifted.
type applied struct {
	bundle bundle.Digest
	lifted string // names, with a space between
}

func (r *Replay) comparisonFor(e *api.Event) *comparison {
	key := [2]applied{r.appliedTo(r.draft, e), r.appliedTo(r.baseline, e)}
	c, known := r.comparisons.Load(key)
	if !known {
		c = compare(r.rulesOf(key[0]), r.rulesOf(key[1]), r.baseline.Policy == nil)
		r.comparisons.Store(key, c)
	}
	return c.(*comparison)
}

// rulesOf returns those that deny or ask.
func (r *Replay) rulesOf(a applied) []rules.Encoded {
	lifted := strings.Fields(a.lifted)
	return slices.DeleteFunc(slices.Clone(r.rules[a.bundle]), func(rule rules.Encoded) bool { return rule.Action == event.Log || slices.Contains(lifted, rule.Name) })
}

// appliedTo gives the base policy to a device whose group is gone.
func (r *Replay) appliedTo(side diff.Side, e *api.Event) (a applied) {
	if side.Policy == nil {
		return a
	}
	device := bundle.Device{ID: bundle.DeviceID(e.Device), Group: e.Group}
	if timeline := side.Policy.TimelineOf(device).From(r.now); len(timeline) > 0 {
		a.bundle = timeline[0].Bundle
	} else {
		a.bundle = side.Policy.Plain(bundle.DefaultGroup)
	}
	device.Group = side.Policy.GroupOf(device)
	isUser := func(user string) bool { return live.NamesAccount(user, e.User, e.OS == string(bundle.Windows)) }
	for _, d := range side.Directives.For(device) {
		if g := d.Grant; g != nil && d.Holds(r.now) && (len(g.Users) == 0 || slices.ContainsFunc(g.Users, isUser)) {
			a.lifted += strings.Join(g.Rules, " ") + " "
		}
	}
	for _, match := range e.Matches {
		if match.Grant != "" && r.baseline.Policy == nil { // only the record tells of the grants
			a.lifted += match.Rule + " "
		}
	}
	return a
}

func (r *Replay) exceptions(side diff.Side) (inForce []bundle.Grant) {
	for _, d := range side.Directives.InForce(r.now) {
		if d.IsException() {
			inForce = append(inForce, *d.Grant)
		}
	}
	return inForce
}
