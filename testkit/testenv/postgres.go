package testenv

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Postgres is a PostgreSQL server for one test. It listens only on a socket in its own folder.
type Postgres struct {
	t        testing.TB
	bin, dir string
}

// StartPostgres starts a server, which stops when the test ends.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	FullRun(t, "PostgreSQL")
	p := &Postgres{t: t, dir: PublicDir(t)}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(debian) > 0 {
		p.bin = debian[len(debian)-1]
	} else {
		p.bin = filepath.Dir(Tool(t, "pg_ctl"))
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(p.dir, 65534, 65534); err != nil {
			t.Fatal(err)
		}
	}
	p.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
	t.Cleanup(func() { _ = p.command("pg_ctl", "stop", "--mode=immediate").Run() })
	p.Start()
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	line := append([]string{filepath.Join(p.bin, program)}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		line = append([]string{Tool(p.t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}, line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = p.dir, []string{"PGDATA=" + filepath.Join(p.dir, "data"), "PGHOST=" + p.dir, "PGUSER=postgres"}
	return cmd
}

func (p *Postgres) run(program string, args ...string) string {
	p.t.Helper()
	output, err := p.command(program, args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Start starts the server again. Its default is to lose the last commits in a crash, which the store must override.
func (p *Postgres) Start() {
	p.t.Helper()
	p.run("pg_ctl", "start", "--wait", "--log=log", "-o", "-h '' -k "+p.dir+" -c synchronous_commit=off")
}

// Crash stops the server with no checkpoint.
func (p *Postgres) Crash() {
	p.t.Helper()
	p.run("pg_ctl", "stop", "--wait", "--mode=immediate")
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	name := "test" + strings.ToLower(rand.Text())
	p.run("createdb", name)
	return "postgres://postgres@/" + name + "?host=" + p.dir
}

// SQL runs a statement in the database at a URL, and returns what it prints.
func (p *Postgres) SQL(database, statement string) string {
	p.t.Helper()
	return p.run("psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command", statement, database)
}
