package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/admin/staging"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy"
	"example.com/policyd/policy/cases"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

type pushFlags struct {
	waitFlags
	message     string
	allowEmpty  bool
	now         bool
	acknowledge bool
	overwrite   bool
}

func init() {
	var flags pushFlags
	cmd := &cobra.Command{
		Use: "push DIR", Short: "Lint and test a policy folder, show the difference, then sign and publish it", Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return asFinding(flags.push(cmd, args[0])) },
	}
	flags.add(cmd)
	cmd.Flags().StringVarP(&flags.message, "message", "m", "", "say why (default the subject of the folder's git commit)")
	cmd.Flags().BoolVar(&flags.allowEmpty, "allow-empty", false, "publish a policy with nothing in it, which lifts all policy from every device")
	cmd.Flags().BoolVar(&flags.now, "now", false, "give it to every device at once, without stages")
	cmd.Flags().BoolVar(&flags.acknowledge, "acknowledge-lockout", false, "with --yes, accept a change to a setting that can lock users out")
	cmd.Flags().BoolVar(&flags.overwrite, "overwrite", false, "publish even if the folder does not build on the published policy")
	root.AddCommand(replaceProposalFlag(toFlag(yesFlag(cmd))))
}

func (f *pushFlags) push(cmd *cobra.Command, dir string) error {
	home, err := admin.FindHome()
	if err != nil {
		return err
	}
	if err := home.CheckOutside(dir); err != nil {
		return err
	}
	compiled, err := f.check(cmd, dir)
	if err != nil {
		return err
	}
	r, err := startRelease(cmd, f.message)
	if err != nil {
		return err
	}
	if err := r.session.CheckGroups(cmd.Context(), r.status, &compiled.Policy); err != nil {
		return err
	}
	if err := r.checkGaps(compiled); err != nil {
		return err
	}
	if err := r.loadBundles(compiled.Bundles); err != nil {
		return err
	}
	checkout := admin.ReadCheckout(cmd.Context(), dir)
	checkout.Record(r.draft)
	r.checkout = &checkout
	yes, _ := cmd.Flags().GetBool("yes")
	push := staging.Push{Policy: compiled.Policy, Exceptions: compiled.Exceptions, Stages: compiled.Stages, Bundles: r.bundles, Now: f.now, Unreviewed: yes && !f.acknowledge}
	plan, err := staging.PlanPush(*r.draft, push, r.fleet())
	switch plan.Action {
	case staging.NoChange:
		r.repo.NotePush(checkout, r.draft.Newest())
		return f.reportNoChange(r)
	case staging.SkipStages:
		r.say("%s", r.rollout.Summary())
		r.say("Every device gets it at once.")
		r.draft = &plan.Draft
		return r.publish(&f.waitFlags)
	}
	if plan.EndsRollout {
		r.say("This ends the rollout of release %d, whose devices go back to release %d until the new one reaches them.", r.draft.Rollout.Next.Version, r.draft.Current.Version)
	}
	before := diff.Side{Policy: plan.Before, Bundles: r.bundles, Directives: r.draft.Directives.InForce(r.draft.Created)}
	if diff.Policies(before, sideOf(compiled)).WriteText(cmd.OutOrStdout()); err != nil {
		return err
	}
	if !f.overwrite {
		if err := r.repo.CheckHistory(cmd.Context(), checkout, r.compilesTo); err != nil {
			return err
		}
	}
	r.writeReplay(before, sideOf(compiled))
	r.draft = &plan.Draft
	checkout.NoteUncommitted(cmd.Context(), r.draft.Newest())
	r.explain(plan)
	if err := r.writeTakeover(compiled); err != nil {
		return err
	}
	if err := r.warnOfUnknownDevices(); err != nil {
		return err
	}
	if plan.Action == staging.OnlyGrants {
		return r.publishDirectives(&f.waitFlags)
	}
	return r.publish(&f.waitFlags)
}

func (r *release) compilesTo(dir string, at time.Time, published *bundle.Policy) bool {
	compiled, err := compileAt(r.cmd, dir, at)
	return err == nil && !compiled.Findings.HasErrors() && staging.Same(published, &compiled.Policy, time.Now()) &&
		!staging.SetExceptions(r.repo.Draft(""), compiled.Exceptions)
}

func (f *pushFlags) reportNoChange(r *release) error {
	r.say("No change: release %d already has this policy.", r.draft.Newest().Version)
	writeInForce(r.cmd.OutOrStdout(), r.draft.Directives)
	if r.fleet().Unfinished(r.draft) && !f.wait {
		r.say("%s", r.rollout.Summary())
		return haltedError(r.rollout)
	}
	return f.follow(r.cmd, r.session, r.draft)
}

// explain says how a new policy will reach the devices.
func (r *release) explain(plan staging.Plan) {
	if len(plan.Lockouts) > 0 {
		r.say("Caution: a wrong %s can lock users out, and no smoke test would notice.", strings.Join(plan.Lockouts, ", "))
	}
	switch plan.Action {
	case staging.AmendExceptions:
		r.say("%s", r.rollout.Summary())
		r.say("The rollout stays where it is. A device gets a new exception for hooks or settings once the rollout has reached it.")
	case staging.ByStages:
		writePlan(r.cmd.OutOrStdout(), plan.Draft.Rollout)
	}
	if plan.Uncut != nil {
		r.say("Exceptions end at once, on every device:")
		r.writeChange(plan.Uncut, &plan.Draft.Current)
	}
}

// warnOfUnknownDevices catches a mistyped id, which would leave the device that was meant as it is.
// It is no error, as a machine with no network is unknown until its first attestations are imported.
func (r *release) warnOfUnknownDevices() error {
	if r.repo.Static() {
		return nil
	}
	unknown, err := r.session.UnknownDevices(r.cmd.Context(), r.status, slices.Sorted(maps.Keys(r.draft.Newest().Named())))
	if err == nil && len(unknown) > 0 {
		fmt.Fprintf(r.cmd.ErrOrStderr(), "warning: policy.yaml names %s that no active device has, such as %s; policyctl devices lists the ids\n",
			display.Count(len(unknown), "id"), unknown[0])
	}
	return err
}

// check compiles and tests a folder. No key is unlocked yet, so the hooks under test cannot reach one.
func (f *pushFlags) check(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	refused := func(what string) error {
		return cli.Found(problem.New("refused", "fix what is listed above, and push again", "%s; nothing was published", what))
	}
	compiled, err := compileAt(cmd, dir, time.Now())
	if err != nil {
		return nil, err
	}
	compiled.Findings.In(dir).WriteText(cmd.ErrOrStderr())
	if compiled.Findings.HasErrors() {
		return nil, refused("the policy has errors")
	}
	if err := staging.CheckEmpty(dir, compiled.Empty, f.allowEmpty); err != nil {
		return nil, err
	}
	results, err := runCases(cmd, dir, compiled, cases.Options{})
	if err != nil {
		return nil, err
	}
	results.WriteSummary(cmd.ErrOrStderr())
	if results.Failed() {
		return nil, refused("the policy fails its tests")
	}
	return compiled, nil
}
