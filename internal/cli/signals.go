package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const briefAnnotation = "brief"

// briefTime is how long a brief command has nothing to clean up.
const briefTime = 10 * time.Millisecond

// Brief marks a command that mostly ends at once, and can be killed safely as it starts.
// It catches signals only if it runs longer, since that takes two threads.
func Brief(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{briefAnnotation: "true"}
	return cmd
}

// catchSignals makes an interrupt or a hang-up end the command's context, and a second one the process.
func catchSignals(cmd *cobra.Command, _ []string) {
	ctx, cancel := context.WithCancelCause(cmd.Context())
	cmd.SetContext(ctx)
	catch := func() {
		signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
		if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
			signals = append(signals, syscall.SIGHUP)
		}
		caught, stop := signal.NotifyContext(context.Background(), signals...)
		context.AfterFunc(caught, func() {
			stop()
			cancel(context.Cause(caught))
		})
	}
	if cmd.Annotations[briefAnnotation] == "" {
		catch()
	} else {
		time.AfterFunc(briefTime, catch)
	}
}
