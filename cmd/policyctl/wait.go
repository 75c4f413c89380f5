package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/internal/cli"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

// waitFlags let a command that publishes watch the fleet converge.
type waitFlags struct {
	wait    bool
	timeout cli.Duration
}

func (f *waitFlags) add(cmd *cobra.Command) {
	f.timeout = cli.Duration(10 * time.Minute)
	cmd.Flags().BoolVar(&f.wait, "wait", false, "show the fleet converging; exit 1 if a device fails, or time runs out")
	cmd.Flags().Var(&f.timeout, "timeout", "how long --wait waits")
}

// converge waits until every device that is awake has reported on the newest release.
func (f *waitFlags) converge(cmd *cobra.Command, session *admin.Session) error {
	if !f.wait {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(f.timeout))
	defer cancel()
	var shown string
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		status, err := session.Status(cmd.Context())
		if err != nil {
			return err
		}
		if line := fmt.Sprintf("Release %d has reached %d of %s", status.Release, status.Reached, summarize(status)); line != shown && status.Total > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), line)
			shown = line
		}
		if status.Awaited == 0 {
			return outcome(cmd, status)
		}
		select {
		case <-ctx.Done():
			return cli.Found(problem.New("not-converged", "policyctl status --state pending lists them; each takes the release when it is next online",
				"gave up waiting for %s", cli.Count(status.Awaited, "device")))
		case <-time.After(pause):
		}
	}
}

func outcome(cmd *cobra.Command, status api.Status) error {
	fmt.Fprintln(cmd.OutOrStdout(), summarize(status))
	if failed := status.States[attest.Failed]; failed > 0 {
		return cli.Found(problem.New("devices-failed", "policyctl status --state failed gives the causes",
			"%s could not install the release, and kept the policy before it", cli.Count(failed, "device")))
	}
	return nil
}
