package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/admin/staging"
	"example.com/policyd/internal/cli"
	"example.com/policyd/problem"
	"example.com/policyd/server/rollout"
)

func init() {
	root.AddCommand(cli.Group("rollout", "Watch and steer a staged release",
		rolloutStatusCommand(),
		steerCommand(rollout.Pause, "Open no further stage; failures still halt it"),
		steerCommand(rollout.Stop, "Send every device back to the current policy now, with no signature"),
		steerCommand(rollout.Resume, "Go on after a pause or, with your key, after a halt or a restore"),
		replaceProposalFlag(promoteCommand()), abortCommand()))
}

func rolloutStatusCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use: "status", Short: "Show each stage, what it waits for and what failed; exit 1 if it has halted", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			status, err := session.Rollout(cmd.Context())
			if err != nil {
				return err
			}
			if !wait.wait {
				return cmp.Or(printRollout(cmd, status), haltedError(status))
			}
			if status != nil {
				return wait.followRollout(cmd, session, status.Policy)
			}
			if err := printRollout(cmd, nil); err != nil {
				return err
			}
			if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
				cmd.SetOut(cmd.ErrOrStderr()) // the fleet's summary is text
			}
			return wait.followFleet(cmd, session)
		},
	}
	wait.add(cmd)
	return cli.JSONFlag(cmd)
}

func printRollout(cmd *cobra.Command, status *rollout.Status) error {
	return cli.Print(cmd, status, func(w io.Writer) { writeRollout(w, status) })
}

func haltedError(status *rollout.Status) error {
	if status == nil || !status.Stopped() {
		return nil
	}
	if status.Phase == rollout.Restored {
		return cli.Found(problem.New("rollout-restored", "run policyctl recover, then policyctl rollout resume or abort",
			"the rollout of release %d stands still after a restore", status.Policy))
	}
	otherwise := "if the fault was the devices', run policyctl rollout resume"
	if status.Halt != nil && status.Halt.Rise > 0 {
		otherwise = "if the denials are meant, run policyctl rollout resume --excuse-failures"
	}
	return cli.Found(problem.New("rollout-halted", "push a fix, or run policyctl rollout abort; "+otherwise,
		"the rollout of release %d has halted", status.Policy))
}

func steerCommand(action rollout.Action, short string) *cobra.Command {
	var excuse bool
	cmd := &cobra.Command{
		Use: string(action), Short: short, Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			if excuse {
				action = rollout.Excuse
			}
			status, err := steer(cmd, session, action)
			if err != nil {
				return err
			}
			return printRollout(cmd, status)
		},
	}
	if action == rollout.Resume {
		cmd.Flags().BoolVar(&excuse, "excuse-failures", false, "do not halt again for as many failures, on the same kinds of device, or for as many denials")
	}
	cmd.Flags().BoolP("yes", "y", false, "accepted, as by promote and abort; this command never asks")
	return cli.JSONFlag(cmd)
}

// steer signs the action if it brings a rollout back from a halt or a restore.
func steer(cmd *cobra.Command, session *admin.Session, action rollout.Action) (*rollout.Status, error) {
	ctx := cmd.Context()
	if action != rollout.Resume && action != rollout.Excuse {
		return session.SteerRollout(ctx, 0, action)
	}
	status, err := session.Rollout(ctx)
	if err != nil {
		return nil, err
	}
	if status == nil || !status.Stopped() {
		return session.SteerRollout(ctx, 0, action)
	}
	repo, err := session.Repository(ctx)
	if err != nil {
		return nil, err
	}
	return repo.ResumeRollout(ctx, status, action, passphrase)
}

// startSteering starts a release that changes the rollout under way.
func startSteering(cmd *cobra.Command, message string) (*release, error) {
	r, err := startRelease(cmd, message)
	if err != nil {
		return nil, err
	}
	plan := r.draft.Rollout
	if plan == nil || r.rollout == nil || r.rollout.Policy != plan.Next.Version || r.rollout.Phase == rollout.Complete || r.rollout.Stage >= len(plan.Stages) {
		return nil, problem.New(rollout.CodeRefused, "see policyctl rollout status; policyctl rollback undoes a finished release", "no rollout is under way")
	}
	r.say("%s", r.rollout.Summary())
	return r, nil
}

func promoteCommand() *cobra.Command {
	var wait waitFlags
	var all bool
	cmd := &cobra.Command{
		Use: "promote", Short: "Sign a release that opens the next stage now", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := startSteering(cmd, "")
			if err != nil {
				return err
			}
			if r.rollout.Stopped() {
				return problem.New(rollout.CodeRefused, "run policyctl rollout resume first", "cannot promote a rollout that is %s", r.rollout.Phase)
			}
			plan := r.draft.Rollout
			if stage := max(r.rollout.Stage, plan.Promoted) + 1; all || stage == len(plan.Stages) {
				r.draft.Message = fmt.Sprintf("Give release %d to everyone", plan.Next.Version)
				staging.Finish(r.draft)
			} else {
				r.draft.Message = fmt.Sprintf("Promote release %d to stage %d (%s)", plan.Next.Version, stage+1, plan.Stages[stage].Name)
				staging.Promote(r.draft, stage)
			}
			r.say("%s.", r.draft.Message)
			return r.publish(&wait)
		},
	}
	wait.add(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "skip every stage that is left")
	return yesFlag(cmd)
}

func abortCommand() *cobra.Command {
	var wait waitFlags
	var message string
	cmd := &cobra.Command{
		Use: "abort", Short: "Sign a release that withdraws the policy being rolled out, for good", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := startSteering(cmd, message)
			if err != nil {
				return err
			}
			r.draft.Message = cmp.Or(message, fmt.Sprintf("Abort the rollout of release %d", r.rollout.Policy))
			if _, err := r.rollBack(r.repo.Latest, &r.repo.Latest.Manifest.Current, true); err != nil {
				return err
			}
			if err := r.confirm(); err != nil {
				return err
			}
			// Devices go back now, however long the signatures take.
			if _, err := r.session.SteerRollout(cmd.Context(), r.rollout.Policy, rollout.Stop); err != nil {
				return err
			}
			return r.send(&wait)
		},
	}
	wait.add(cmd)
	cmd.Flags().StringVarP(&message, "message", "m", "", "say why")
	return yesFlag(cmd)
}
