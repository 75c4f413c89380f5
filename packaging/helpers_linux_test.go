package main

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/policyd/testkit/testenv"
)

// build makes a release, and returns its folder.
func build(t *testing.T, r release) string {
	t.Helper()
	testenv.FullRun(t, "a built release")
	r.out, r.progress, r.Maintainer = t.TempDir(), io.Discard, "Test <test@example.com>"
	testenv.Check(t, r.build(t.Context()))
	return r.out
}

// shell runs scripts somewhere: on this machine, or in a container.
type shell struct {
	t      *testing.T
	prefix []string
	dir    string
	env    []string
}

// host returns a shell in dir that finds the programs in dir first.
func host(t *testing.T, dir string) shell {
	return shell{t: t, dir: dir, env: append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))}
}

func (s shell) try(script string) (string, error) {
	args := slices.Concat(s.prefix, []string{"sh", "-ec", script})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env, time.Second
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s shell) run(script string) string {
	s.t.Helper()
	output, err := s.try(script)
	if err != nil {
		s.t.Fatalf("%s\n%v\n%s", script, err, output)
	}
	return output
}

// says requires a script to succeed and to print each of the texts.
func (s shell) says(script string, texts ...string) {
	s.t.Helper()
	contains(s.t, s.run(script), texts...)
}

// refuses requires a script to fail and to print the text.
func (s shell) refuses(script, text string) {
	s.t.Helper()
	output, err := s.try(script)
	if err == nil {
		s.t.Fatalf("%s\nsucceeded: %s", script, output)
	}
	contains(s.t, output, text)
}

func (s shell) await(script string) {
	s.t.Helper()
	eventually(s.t, func() (string, error) {
		output, err := s.try(script)
		return script + "\n" + output, err
	})
}

func eventually(t *testing.T, try func() (string, error)) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		output, err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s\n%v", output, err)
		}
	}
}

func contains(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("want %q in:\n%s", text, output)
		}
	}
}

// publishPolicy is an admin's first session, given $SERVER and its $DATA. It leaves join.txt.
const publishPolicy = `
policyctl login "$SERVER" --token-file "$DATA/admin.token"
policyctl init acme
policyctl push acme --yes
policyctl join-token >join.txt`

// startFleet runs the server in programs on loopback, publishes a policy, and returns the admin's shell.
func startFleet(t *testing.T, programs string) shell {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	address := listener.Addr().String()
	testenv.Check(t, listener.Close())

	sh := host(t, programs)
	sh.dir = testenv.PublicDir(t)
	data := filepath.Join(sh.dir, "server")
	sh.env = append(sh.env, "SERVER=http://"+address, "DATA="+data, "POLICYCTL_HOME="+filepath.Join(sh.dir, "home"), "POLICYCTL_PASSPHRASE=correct horse battery")
	server := exec.CommandContext(t.Context(), filepath.Join(programs, "policy-server"), "serve", "--data", data, "--listen", address)
	testenv.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	sh.await(`policyctl login "$SERVER" --token-file "$DATA/admin.token"`)
	sh.run(publishPolicy)
	return sh
}
