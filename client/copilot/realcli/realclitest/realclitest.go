// Package realclitest runs the real Copilot CLI in tests.
package realclitest

import (
	"context"
	"testing"
	"time"

	"example.com/policyd/client/copilot/realcli"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/testenv"
)

const limit = 5 * time.Minute

// Run runs a session, and ends the test unless every call got a verdict.
func Run(t testing.TB, s realcli.Session) *realcli.Transcript {
	t.Helper()
	transcript, err := realcli.Run(bounded(t), s)
	check(t, err)
	return transcript
}

// Open starts the CLI for the rest of the test.
func Open(t testing.TB, s realcli.Sandbox) *realcli.Client {
	t.Helper()
	client, err := realcli.Open(bounded(t), s)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// Etc returns a folder with the given files, to stand in for /etc/github-copilot.
func Etc(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := testenv.PublicDir(t)
	check(t, realcli.WriteEtc(dir, files))
	return dir
}

// bounded returns the context for one run of the CLI.
func bounded(t testing.TB) context.Context {
	t.Helper()
	testenv.FullRun(t, "the Copilot CLI")
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if problem.Is(err, realcli.CodeUnavailable) {
		testenv.Missing(t, "the Copilot CLI in a sandbox ("+err.Error()+")")
	}
	if err != nil {
		t.Fatal(err)
	}
}
