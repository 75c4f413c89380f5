// Package hookrun runs hooks as a client does, and reads their outcomes as it would.
// It knows a client only by its [client.HookProtocol].
//
// Make a [Runner], then let it [Runner.Decide] a call. Hooks get a temporary
// HOME and working directory and only the variables that are allowed. That is
// no sandbox: a hook can do whatever its account can.
package hookrun

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/policyd/bundle"
)

const maxStderr = 64 << 10

// exit is how a hook's process ended.
type exit struct {
	err            error // nil for exit code 0
	code           int
	timedOut       bool
	stdout, stderr []byte
}

// Run runs one hook.
func (r *Runner) Run(ctx context.Context, hook bundle.SmokeHook) Outcome {
	start := time.Now()
	var ended exit
	if r.Guard != nil && IsGuard(hook) {
		ended = r.callGuard(hook)
	} else {
		ended = r.start(ctx, hook)
	}
	outcome := interpret(r.protocolOf(hook), hook, ended)
	outcome.Seconds = time.Since(start).Seconds()
	return outcome
}

// IsGuard reports whether a hook is one that [Runner.Guard] can stand in for.
func IsGuard(hook bundle.SmokeHook) bool {
	return len(hook.Argv) > 0 && hook.Argv[0] == bundle.GuardVar && hook.Dir == ""
}

func (r *Runner) callGuard(hook bundle.SmokeHook) exit {
	env := r.environment(hook)
	getenv := func(name string) string {
		for _, variable := range slices.Backward(env) {
			if value, named := strings.CutPrefix(variable, name+"="); named {
				return value
			}
		}
		return ""
	}
	var stdout, stderr bytes.Buffer
	ended := exit{code: r.Guard(r.arguments(hook), getenv, strings.NewReader(r.stdin(hook)), &stdout, &stderr)}
	if ended.stdout, ended.stderr = stdout.Bytes(), stderr.Bytes(); ended.code != 0 {
		ended.err = fmt.Errorf("exit status %d", ended.code)
	}
	return ended
}

func (r *Runner) start(ctx context.Context, hook bundle.SmokeHook) exit {
	cmd, err := r.command(hook)
	if err != nil {
		return exit{err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(hook.TimeoutSec, 1e6)*float64(time.Second)))
	defer cancel()
	return execute(ctx, cmd, r.stdin(hook), r.protocolOf(hook).MaxOutput)
}

// execute waits, as a client does, for the process to end and for its output to close.
// It leaves none of the process's children behind.
func execute(ctx context.Context, cmd *exec.Cmd, input string, maxOutput int64) exit {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return exit{err: err}
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return exit{err: err}
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return exit{err: err}
	}
	killTree, err := startTree(cmd)
	if err != nil {
		return exit{err: err}
	}
	killTree = sync.OnceFunc(killTree)
	defer killTree()
	inTime := context.AfterFunc(ctx, func() {
		killTree()
		_, _ = stdout.Close(), stderr.Close() // a child that left the tree may hold them
	})
	go func() {
		_, _ = io.WriteString(stdin, input) // a hook need not read it
		_ = stdin.Close()
	}()

	var ended exit
	var reading sync.WaitGroup
	reading.Go(func() { ended.stdout = head(stdout, maxOutput) })
	reading.Go(func() { ended.stderr = head(stderr, maxStderr) })
	reading.Wait()
	ended.err = cmd.Wait()
	ended.code, ended.timedOut = cmd.ProcessState.ExitCode(), !inTime()
	return ended
}

// head reads r to its end, and returns its start.
func head(r io.Reader, limit int64) []byte {
	var kept bytes.Buffer
	_, _ = io.CopyN(&kept, r, limit)
	_, _ = io.Copy(io.Discard, r)
	return kept.Bytes()
}
