// Command demo runs the whole path in a temporary folder, with no privileges and no set-up: go run ./demo
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	stay := flag.Bool("stay", false, "add a simulated fleet, and keep the dashboard up until Ctrl-C")
	listen := flag.String("listen", "127.0.0.1:0", "the server's address; port 0 picks a free one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var withFleet func(*demo)
	if *stay {
		withFleet = (*demo).invite
	}
	err := run(ctx, *listen, withFleet)
	interrupted := ctx.Err() != nil
	if stop(); err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// passphrase protects the admin's key, which is deleted with the folder.
const passphrase = "demo"

// run shows the whole path. With withFleet it adds a simulated fleet, and keeps it running until that returns.
func run(ctx context.Context, listen string, withFleet func(*demo)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dir, err := os.MkdirTemp("", "policyd-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d := &demo{ctx: ctx, dir: dir, home: "admin"}
	fmt.Println("Building the programs. The first time takes a few minutes.")
	build := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "bin")+string(filepath.Separator), "example.com/policyd/cmd/...")
	if build.Stderr = os.Stderr; build.Run() != nil {
		return errors.New("the build failed")
	}
	if d.do("policyctl", "init", "acme"); d.err != nil {
		return d.err
	}
	var past *history
	if withFleet != nil {
		past = d.writeHistory()
	}
	server, address, err := d.serve(listen)
	if err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()

	d.address = address
	d.do("policyctl", "login", address, "--token-file", "data/admin.token")
	if past == nil {
		d.do("policyctl", "push", "acme", "--yes", "--message", "The starter policy")
	} else {
		d.resume(past)
	}
	d.write("join.txt", d.do("policyctl", "join-token"))
	d.do("policyd", "--root", "laptop", "join", "--token-file", "join.txt")
	d.do("policyd", "--root", "laptop", "sync")
	d.do("policyd", "--root", "laptop", "status")
	d.do("policyctl", "status", "--limit", "12")
	if d.err == nil && withFleet != nil {
		withFleet(d)
	}
	return d.err
}

// invite says how to sign in, and waits for Ctrl-C.
func (d *demo) invite() {
	if token := strings.TrimSpace(d.read("data/admin.token")); d.err == nil {
		fmt.Printf("\nThe dashboard is at %s. Sign in with the token %s\nDevices named sim-… are simulated. Ctrl-C ends the demo and deletes its folder.\n", d.address, token)
		fmt.Printf("\nTo act as its admin, run %s with POLICYCTL_HOME set to %s. The key's passphrase is: %s\n",
			filepath.Join(d.dir, "bin", "policyctl"), filepath.Join(d.dir, d.home), passphrase)
		<-d.ctx.Done()
	}
}

// demo types commands in one folder. After one fails, it does nothing more.
type demo struct {
	ctx     context.Context
	dir     string
	home    string // of the admin who types, in dir
	address string // of the server
	err     error
}

func (d *demo) command(program string, args ...string) *exec.Cmd {
	fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
	cmd := exec.CommandContext(d.ctx, filepath.Join(d.dir, "bin", program), args...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "POLICYCTL_HOME="+filepath.Join(d.dir, d.home), "POLICYCTL_PASSPHRASE="+passphrase, "POLICY_SERVER_DATABASE=")
	return cmd
}

// do runs a command, and returns what it printed.
func (d *demo) do(program string, args ...string) string {
	if d.err != nil {
		return ""
	}
	var output strings.Builder
	cmd := d.command(program, args...)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(os.Stdout, &output), os.Stderr
	d.err = cmd.Run()
	return output.String()
}

func (d *demo) write(name, content string) {
	if d.err == nil {
		d.err = os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o600)
	}
}

func (d *demo) read(name string) string {
	var content []byte
	if d.err == nil {
		content, d.err = os.ReadFile(filepath.Join(d.dir, name))
	}
	return string(content)
}

// serve starts the server, and returns the address that it logs.
func (d *demo) serve(listen string) (*exec.Cmd, string, error) {
	server := d.command("policy-server", "serve", "--data", "data", "--listen", listen)
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, "", err
	}
	for lines := bufio.NewScanner(log); lines.Scan(); {
		fmt.Println(lines.Text())
		if _, rest, found := strings.Cut(lines.Text(), "msg=listening url="); found {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return server, strings.Fields(rest)[0], nil
		}
	}
	return nil, "", fmt.Errorf("the server did not start: %w", server.Wait())
}
