package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy/diff"
	"example.com/policyd/policy/replay"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

const (
	replayPeriod   = 7 * 24 * time.Hour
	replayExamples = 3
	// pushReplayCalls keeps a push to a few seconds in a large fleet.
	pushReplayCalls = 100_000
)

type replayFlags struct {
	since               cli.Duration
	logs                []string
	group, against      string
	maxDenied, examples uint
}

// replayResult is what replay prints.
type replayResult struct {
	Against string `json:"against"`
	*replay.Summary
	Coverage     api.Coverage `json:"coverage,omitzero"`
	DamagedLines int          `json:"damagedLines,omitempty"`
	// Untested names the rules whose calls no device has uploaded.
	Untested []string `json:"untested,omitempty"`
}

func (r *replayResult) run(prepared *replay.Replay, calls iter.Seq2[[]api.Event, error], examples int) (err error) {
	if r.Summary, err = prepared.Run(calls, examples); r.Coverage.All == 0 && r.Coverage.Matches > 0 {
		r.Untested = prepared.Unwatched()
	}
	return err
}

const untestedRemedy = "push new rules with action: log first, or set audit: {upload: all} in guard.yaml; then replay when calls have arrived"

func (r *replayResult) untested() string {
	return fmt.Sprintf("cannot tell what %s would stop, since devices upload only calls that meet a rule in force", display.Text(strings.Join(r.Untested, ", ")))
}

func init() {
	var flags replayFlags
	cmd := &cobra.Command{
		Use: "replay DIR [AUDIT-LOG...]", Short: "Show what a draft's rules would have done to recorded tool calls; nothing is run", Args: cli.Args(1, math.MaxInt),
		Example: `  policyctl replay acme
  policyctl replay acme --since 30d --max-denied 20
  policyctl replay acme collected-logs/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.logs = args[1:]
			return flags.replay(cmd, args[0])
		},
	}
	cmd.Flags().Var(&flags.since, "since", "replay the calls of this long (default 7d from the server, and all of a log)")
	cmd.Flags().StringVar(&flags.against, "against", "", "compare with a folder or `RELEASE` (default the newest release; for logs, the recorded verdicts)")
	cmd.Flags().StringVar(&flags.group, "group", "", "replay only this `GROUP`'s calls; for logs, the group of their devices")
	cmd.Flags().UintVar(&flags.maxDenied, "max-denied", 0, "exit 1 if it would newly deny more than `N` calls, and 2 if there are no calls to test its rules on")
	cmd.Flags().UintVar(&flags.examples, "examples", replayExamples, "show each rule's `N` commonest calls")
	root.AddCommand(cli.JSONFlag(cmd))
}

func (f *replayFlags) replay(cmd *cobra.Command, dir string) error {
	compiled, err := compilePolicy(cmd, dir)
	if err != nil {
		return err
	}
	if _, known := compiled.Policy.Groups[f.group]; !known && f.group != "" {
		return problem.New(bundle.CodeUnknownGroup, "name a group of policy.yaml or groups/", "%s has no group %q", dir, f.group)
	}
	baseline, name, err := f.baseline(cmd)
	if err != nil {
		return err
	}
	prepared, err := replay.New(sideOf(compiled), baseline, time.Now())
	if err != nil {
		return err
	}
	result := &replayResult{Against: name}
	pages, logs, err := f.calls(cmd.Context(), &result.Coverage)
	if err != nil {
		return err
	}
	if err := result.run(prepared, pages, int(min(f.examples, math.MaxInt32))); err != nil {
		return err
	}
	if result.DamagedLines = logs.Damaged; logs.Damaged > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: skipped %s, such as %s\n", display.Count(logs.Damaged, "damaged line"), display.Text(logs.FirstDamaged))
	}
	if err := cli.Print(cmd, result, result.writeText); err != nil || !cmd.Flags().Changed("max-denied") {
		return err
	}
	return f.checkThreshold(result)
}

func (f *replayFlags) baseline(cmd *cobra.Command) (side diff.Side, name string, err error) {
	source := policySource{cmd: cmd, needsPolicy: true}
	switch _, isRelease := releaseNumber(f.against); {
	case f.against == "" && len(f.logs) > 0:
		return side, "the recorded verdicts", nil
	case f.against == "":
		side, err = source.loadOrNewest(nil)
	case isRelease:
		side, err = source.load(f.against)
	default:
		side, err = source.load(f.against)
		return side, f.against, err
	}
	if err != nil {
		return side, "", err
	}
	return side, fmt.Sprint("release ", side.Policy.Version), nil
}

// calls reads the logs that were named, or else the server's events.
func (f *replayFlags) calls(ctx context.Context, coverage *api.Coverage) (iter.Seq2[[]api.Event, error], *replay.Logs, error) {
	logs := &replay.Logs{Paths: f.logs, Group: cmp.Or(f.group, bundle.DefaultGroup)}
	since := time.Now().Add(-cmp.Or(time.Duration(f.since), replayPeriod))
	if len(f.logs) > 0 {
		if f.since > 0 {
			logs.Since = since
		}
		return logs.Pages(), logs, nil
	}
	session, err := admin.Open()
	if err == nil && session.Static() {
		err = problem.New("usage", "copy audit.jsonl from some devices, and name the copies after the folder", "a static host keeps no events")
	}
	return uploadedCalls(ctx, session, api.EventFilter{Since: since, Group: f.group}, math.MaxInt, coverage), logs, err
}

// uploadedCalls yields the latest tool calls, until it has about limit.
func uploadedCalls(ctx context.Context, session *admin.Session, filter api.EventFilter, limit int, coverage *api.Coverage) iter.Seq2[[]api.Event, error] {
	filter.Kind = event.Tool
	return func(yield func([]api.Event, error) bool) {
		for page, err := range session.EventPages(ctx, api.EventQuery{EventFilter: filter, Limit: api.MaxEventLimit}) {
			*coverage = cmp.Or(*coverage, page.Coverage)
			if limit -= len(page.Events); !yield(page.Events, err) || limit <= 0 {
				return
			}
		}
	}
}

// checkThreshold passes no draft whose rules were put to no calls.
func (f *replayFlags) checkThreshold(summary *replayResult) error {
	switch {
	case summary.Calls == 0:
		return problem.New("no-events", "set audit.upload to all in guard.yaml, give a longer --since, or name audit logs", "there are no calls to hold to --max-denied")
	case uint(summary.Deny.Calls) > f.maxDenied:
		return cli.Found(problem.New("replay-denies", "narrow the rules above, or raise --max-denied if that is meant",
			"the draft would newly deny %s, and the most allowed is %d", display.Count(summary.Deny.Calls, "call"), f.maxDenied))
	case len(summary.Untested) > 0:
		return problem.New("no-events", untestedRemedy, "replay %s", summary.untested())
	}
	return nil
}

func (r *replayResult) writeText(w io.Writer) {
	if len(r.Untested) > 0 {
		fmt.Fprintf(w, "Replay %s.\nTo find out, %s.\n", r.untested(), untestedRemedy)
	}
	r.WriteText(w, r.Against)
	writeCoverage(w, r.Coverage)
}

// writeReplay shows what a push would do to recent calls. Having none, or no right to read them, does not stop it.
func (r *release) writeReplay(before, after diff.Side) {
	if r.repo.Static() || before.Policy == nil {
		return
	}
	prepared, err := replay.New(after, before, time.Now())
	if err == nil && !prepared.Differs() {
		return
	}
	result := &replayResult{Against: fmt.Sprint("release ", before.Policy.Version)}
	if err == nil {
		calls := uploadedCalls(r.cmd.Context(), r.session, api.EventFilter{Since: time.Now().Add(-replayPeriod)}, pushReplayCalls, &result.Coverage)
		err = result.run(prepared, calls, replayExamples)
	}
	switch {
	case problem.Is(err, wire.CodeForbidden):
		r.say("The rules were not replayed on recorded calls: that takes an admin's or an auditor's token.")
	case err != nil:
		fmt.Fprintln(r.cmd.ErrOrStderr(), "warning: the rules were not replayed on recorded calls:", display.Text(err.Error()))
	case result.Calls > 0 || len(result.Untested) > 0:
		if result.writeText(r.cmd.OutOrStdout()); result.Calls >= pushReplayCalls {
			r.say("Those are the latest calls; policyctl replay takes them all.")
		}
	}
}
