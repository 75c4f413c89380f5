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
	err := run(ctx, *listen, *stay)
	interrupted := ctx.Err() != nil
	if stop(); err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, listen string, stay bool) error {
	dir, err := os.MkdirTemp("", "policyd-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d := &demo{ctx: ctx, dir: dir}
	fmt.Println("Building the programs. The first time takes a few minutes.")
	build := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "bin")+string(filepath.Separator), "example.com/policyd/cmd/...")
	if build.Stderr = os.Stderr; build.Run() != nil {
		return errors.New("the build failed")
	}
	server, address, err := d.serve(listen)
	if err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()

	d.do("policyctl", "login", address, "--token-file", "data/admin.token")
	d.do("policyctl", "init", "acme")
	d.do("policyctl", "push", "acme", "--yes", "--message", "The starter policy")
	token := d.joinToken()
	d.do("policyd", "--root", "laptop", "join", "--token-file", "join.txt")
	d.do("policyd", "--root", "laptop", "sync")
	d.do("policyd", "--root", "laptop", "status")
	d.do("policyctl", "status")
	if d.err != nil || !stay {
		return d.err
	}
	return d.simulate(address, token)
}

// demo types commands in one folder. After one fails, it does nothing more.
type demo struct {
	ctx context.Context
	dir string
	err error
}

func (d *demo) command(program string, args ...string) *exec.Cmd {
	fmt.Printf("\n$ %s %s\n", program, strings.Join(args, " "))
	cmd := exec.CommandContext(d.ctx, filepath.Join(d.dir, "bin", program), args...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "POLICYCTL_HOME="+filepath.Join(d.dir, "admin"), "POLICYCTL_PASSPHRASE=demo", "POLICY_SERVER_DATABASE=")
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

func (d *demo) joinToken() string {
	token := d.do("policyctl", "join-token")
	d.write("join.txt", token)
	return token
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
