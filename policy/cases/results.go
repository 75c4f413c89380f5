package cases

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/plainjson"
)

// slowSeconds is the time past which a hook is flagged: users wait for it on every call.
const slowSeconds = 5

// maxNamedGroups is the number past which a case for every group does not name them.
const maxNamedGroups = 5

// Status says how a case ended.
type Status string

// A case that was not run has neither passed nor failed.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	NotRun Status = "not run"
)

// Result is one case, on the groups and systems where it runs alike.
type Result struct {
	Name     string          `json:"name"`
	Source   string          `json:"source,omitempty"` // file and line; empty for a built-in call
	Groups   []string        `json:"groups,omitempty"`
	Systems  []bundle.OS     `json:"os,omitempty"`
	Client   string          `json:"client,omitempty"`  // empty for Copilot
	Copilot  bool            `json:"copilot,omitempty"` // the verdict is the installed CLI's
	Status   Status          `json:"status"`
	Expect   hookrun.Verdict `json:"expect,omitempty"`
	Problem  string          `json:"problem,omitempty"`
	NotRun   []string        `json:"notRun,omitempty"` // why, for each hook that could not run
	Warnings []string        `json:"warnings,omitempty"`
	Rules    []event.Match   `json:"rules,omitempty"` // of the guard, that matched
	hookrun.Decision
}

func (c Case) newResult() *Result {
	r := &Result{Name: c.title(), Client: c.client, Expect: c.Expect}
	if c.At.File != "" {
		r.Source = fmt.Sprintf("%s:%d", c.At.File, c.At.Line)
	}
	return r
}

func (r *Result) cover(group string, system bundle.OS) {
	if at, has := slices.BinarySearch(r.Groups, group); !has {
		r.Groups = slices.Insert(r.Groups, at, group)
	}
	if !slices.Contains(r.Systems, system) {
		r.Systems = append(r.Systems, system)
	}
}

// Results is a whole test run.
type Results struct {
	Cases []*Result `json:"cases"`

	groups int // of the policy
}

func (rs *Results) count(status Status) (n int) {
	for _, r := range rs.Cases {
		if r.Status == status {
			n++
		}
	}
	return n
}

// Failed reports whether a push must stop.
func (rs *Results) Failed() bool { return rs.count(Failed) > 0 }

// WriteText prints each case, each hook's time, and a count.
func (rs *Results) WriteText(w io.Writer) {
	if len(rs.Cases) == 0 {
		fmt.Fprintln(w, "No tests, and no hook that a tool call runs.")
		return
	}
	rs.writeCases(w, rs.Cases)
	rs.writeTimes(w)
	started := "No client was started."
	if slices.ContainsFunc(rs.Cases, func(r *Result) bool { return r.Copilot && r.Status != NotRun }) {
		started = "Only the cases marked Copilot CLI ran on a real client."
	}
	fmt.Fprintln(w, "\npolicyctl ran the hooks itself, with calls in each client's format.", started)
	rs.writeCount(w)
}

// WriteSummary prints only the cases that need attention, and a count of all.
func (rs *Results) WriteSummary(w io.Writer) {
	rs.writeCases(w, slices.DeleteFunc(slices.Clone(rs.Cases), func(r *Result) bool { return r.Status == Passed && len(r.NotRun)+len(r.Warnings) == 0 }))
	isSlow := func(o hookrun.Outcome) bool { return o.Seconds > slowSeconds }
	if slices.ContainsFunc(rs.Cases, func(r *Result) bool { return slices.ContainsFunc(r.Hooks, isSlow) }) {
		rs.writeTimes(w)
	}
	fmt.Fprint(w, "Tests: ")
	rs.writeCount(w)
}

func (rs *Results) writeCount(w io.Writer) {
	fmt.Fprintf(w, "%d passed, %d failed, %d not run\n", rs.count(Passed), rs.count(Failed), rs.count(NotRun))
	if slices.ContainsFunc(rs.Cases, func(r *Result) bool { return r.Status == Failed && r.Source == "" && len(r.Hooks) > 0 }) {
		fmt.Fprintln(w, "hint: a hook must exit 0 on any tool's arguments, and deny by printing a decision. Name programs that only devices have\n"+
			`under requires in policy.yaml. If a hook needs a real user or project, put "skip: [NAME]" in tests/skip.yaml.`)
	}
}

// writeCases gives a case one line for all the groups, systems, and clients besides Copilot, where it ended alike.
func (rs *Results) writeCases(w io.Writer, cases []*Result) {
	var rows []*Result
	alike := map[string]*Result{}
	for _, r := range cases {
		key := plainjson.Line([]any{r.Name, r.Source, r.Groups, r.Client == "", r.Copilot, r.Status, r.Verdict, r.notes()})
		if alike[key] == nil {
			alike[key] = new(*r)
			rows = append(rows, alike[key])
		}
		if !strings.Contains(alike[key].Client, r.Client) {
			alike[key].Client += ", " + r.Client
		}
		covered := slices.Concat(alike[key].Systems, r.Systems)
		alike[key].Systems = slices.DeleteFunc(bundle.Systems(), func(system bundle.OS) bool { return !slices.Contains(covered, system) })
	}
	for _, r := range mergeGroups(rows) {
		label := map[Status]string{Passed: "ok", Failed: "FAIL", NotRun: "not run"}[r.Status]
		fmt.Fprintf(w, "%-7s  %s\n", label, display.Text(r.headline(rs.groups)))
		r.writeNotes(w, "         ")
	}
}

// mergeGroups joins the rows that differ only in their groups.
func mergeGroups(rows []*Result) (merged []*Result) {
	alike := map[string]*Result{}
	for _, r := range rows {
		key := plainjson.Line([]any{r.Name, r.Source, r.Systems, r.Client, r.Copilot, r.Status, r.Verdict, r.notes()})
		if first := alike[key]; first != nil {
			first.Groups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Groups, r.Groups))))
			continue
		}
		alike[key], merged = r, append(merged, r)
	}
	return merged
}

func (r *Result) headline(allGroups int) string {
	line := r.Name
	if r.Status == Passed && r.Verdict != hookrun.None {
		line += " -> " + string(r.Verdict)
	}
	where := []string{strings.Join(r.Groups, ", "), strings.Join(display.Strings(r.Systems), ", "), r.Client}
	if len(r.Groups) == allGroups && allGroups > maxNamedGroups {
		where[0] = fmt.Sprintf("all %d groups", allGroups)
	}
	if r.Copilot {
		where[1] = "Copilot CLI"
	}
	if r.Status != Passed {
		where = append(where, r.Source)
	}
	return fmt.Sprintf("%s (%s)", line, strings.Join(slices.DeleteFunc(where, func(s string) bool { return s == "" }), "; "))
}

func (r *Result) notes() (notes []string) {
	if r.Problem != "" {
		notes = append(notes, r.Problem)
	}
	for _, match := range r.Rules {
		if match.Action == event.Log {
			notes = append(notes, "guard rule "+match.Rule+" matches, and only logs")
		}
	}
	for _, why := range r.NotRun {
		notes = append(notes, "not run: "+why)
	}
	for _, warning := range r.Warnings {
		notes = append(notes, "warning: "+warning)
	}
	return notes
}

func (r *Result) writeNotes(w io.Writer, indent string) {
	for _, note := range r.notes() {
		fmt.Fprintln(w, indent+strings.ReplaceAll(display.Lines(note), "\n", "\n"+indent+"  "))
	}
}

func (rs *Results) writeTimes(w io.Writer) {
	times := map[string][]float64{}
	for _, r := range rs.Cases {
		for _, outcome := range r.Hooks {
			if !r.Copilot {
				times[outcome.Hook] = append(times[outcome.Hook], outcome.Seconds)
			}
		}
	}
	if len(times) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := display.NewTable(w, "HOOK", "RUNS", "SLOWEST")
	for _, hook := range slices.Sorted(maps.Keys(times)) {
		table.Row(hook, len(times[hook]), duration(slices.Max(times[hook])))
	}
	table.Flush()
}

func duration(seconds float64) string {
	if seconds > slowSeconds {
		return fmt.Sprintf("%.1f s (SLOW: over %d s)", seconds, slowSeconds)
	}
	return fmt.Sprintf("%.0f ms", seconds*1000)
}

// WriteText prints the verdict on one call, and what each hook said.
func (r *Result) WriteText(w io.Writer) {
	fmt.Fprintln(w, strings.ReplaceAll(display.Lines(r.String()), "\n", "\n  "))
	r.writeNotes(w, "")
	if len(r.Hooks) > 0 {
		fmt.Fprintln(w)
		table := display.NewTable(w, "HOOK", "TIME", "SAID")
		for _, outcome := range r.Hooks {
			table.Row(outcome.Hook, duration(outcome.Seconds), said(outcome))
		}
		table.Flush()
	}
}

func said(o hookrun.Outcome) string {
	switch {
	case o.Failure != "":
		return "failed: " + o.Failure
	case o.Verdict == hookrun.Allow:
		return "allow, which skips the user's approval"
	case o.Verdict != hookrun.None:
		return strings.TrimSuffix(fmt.Sprintf("%s: %s", o.Verdict, strings.Join(strings.Fields(o.Reason), " ")), ": ")
	case o.ModifiedArgs != nil:
		return "use the arguments " + string(o.ModifiedArgs)
	}
	return fmt.Sprintf("%.200s", cmp.Or(strings.TrimSpace(o.Stdout), "nothing"))
}
