// Package rig sets up a company for a test, from the real binaries: a server, an admin and devices.
package rig

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/policyd/client"
	"example.com/policyd/daemon"
	"example.com/policyd/platform"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/testenv"
)

// Passphrase protects every admin's keys.
const Passphrase = "a passphrase for tests"

// Server is a running policy-server.
type Server struct {
	*Process
	Data string
	URL  string
	Bin  string // the folder of another build to run; empty for this checkout's

	t      testing.TB
	args   []string
	behind []*Server // the replicas, if this is their load balancer
}

var listening = regexp.MustCompile(`msg=listening url=(\S+)`)

// StartServer starts a server on a free loopback port. An empty data means a new folder.
func StartServer(t testing.TB, data string, args ...string) *Server {
	t.Helper()
	return StartServerFrom(t, "", data, args...)
}

// StartServerFrom is [StartServer] for the build in a folder.
func StartServerFrom(t testing.TB, bin, data string, args ...string) *Server {
	t.Helper()
	if data == "" {
		data = filepath.Join(t.TempDir(), "data")
	}
	s := &Server{Bin: bin, Data: data, URL: "http://127.0.0.1:0", t: t, args: args}
	s.Restart()
	return s
}

// Restart starts the server on its port, after stopping it if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Stop()
	}
	for _, replica := range s.behind {
		replica.Restart()
	}
	if s.behind == nil {
		s.start()
		s.awaitListening()
	}
}

func (s *Server) start() {
	_, address, _ := strings.Cut(s.URL, "://")
	s.Process = Start(s.t, Command(s.t, nil, filepath.Join(s.Bin, "policy-server"), append([]string{"serve", "--data", s.Data, "--listen", address}, s.args...)...))
}

func (s *Server) awaitListening() {
	s.t.Helper()
	Eventually(s.t, "the server to listen", func() bool { return listening.MatchString(s.Log()) || !s.Running() })
	if !s.Running() {
		s.t.Fatal("the server did not start")
	}
	s.URL = listening.FindStringSubmatch(s.Log())[1]
}

// TokenFile returns where the first admin token is.
func (s *Server) TokenFile() string { return filepath.Join(s.Data, "admin.token") }

// Token returns the first admin token.
func (s *Server) Token() string { return strings.TrimSpace(ReadFile(s.t, s.TokenFile())) }

// Admin is someone with a policyctl home and a policy folder.
type Admin struct {
	Home   string
	Policy string
	Env    []string
	Bin    string // the folder of another build to run; empty for this checkout's

	t         testing.TB
	afterPush func()
}

// NewAdmin returns an admin who has not logged in, with an empty policy folder.
func NewAdmin(t testing.TB) *Admin { return NewAdminAt(t, t.TempDir(), t.TempDir()) }

// NewAdminAt returns the admin who has this policyctl home and policy folder.
func NewAdminAt(t testing.TB, home, policy string) *Admin {
	return &Admin{Home: home, Policy: policy, Env: []string{"POLICYCTL_HOME=" + home, "POLICYCTL_PASSPHRASE=" + Passphrase}, t: t}
}

// Ctl runs policyctl.
func (a *Admin) Ctl(args ...string) Result {
	a.t.Helper()
	return Run(a.t, Command(a.t, a.Env, filepath.Join(a.Bin, "policyctl"), args...))
}

// Push adds files to the policy folder, and publishes it.
func (a *Admin) Push(files map[string]string, args ...string) Result {
	a.t.Helper()
	WriteFiles(a.t, a.Policy, files)
	if a.afterPush != nil {
		defer a.afterPush()
	}
	return a.Ctl(append([]string{"push", a.Policy, "--yes"}, args...)...)
}

// JoinToken returns the name of a file that holds a new join token.
func (a *Admin) JoinToken(args ...string) string {
	a.t.Helper()
	dir := a.t.TempDir()
	WriteFiles(a.t, dir, map[string]string{"join.txt": a.Ctl(append([]string{"join-token"}, args...)...).OK()})
	return filepath.Join(dir, "join.txt")
}

// FleetStatus is what policyctl status prints.
type FleetStatus struct {
	api.Status
	Warnings []string
	Devices  []api.Device
}

// Status runs policyctl status.
func (a *Admin) Status() FleetStatus {
	a.t.Helper()
	return Decode[FleetStatus](a.t, a.Ctl("status", "--json").OK())
}

// Company is a server, and an admin who is logged in to it.
type Company struct {
	*Admin
	Server *Server
}

// New starts a company that has published nothing.
func New(t testing.TB, serverArgs ...string) *Company {
	t.Helper()
	if os.Getenv(ReplicasVariable) != "" {
		return newFailingReplicas(t, serverArgs)
	}
	c := &Company{NewAdmin(t), StartServer(t, "", serverArgs...)}
	c.Ctl("login", c.Server.URL, "--token-file", c.Server.TokenFile()).OK()
	return c
}

// Join returns a device that has joined, but not synced. The arguments go to policyctl join-token.
func (a *Admin) Join(args ...string) *Device {
	a.t.Helper()
	d := NewDevice(a.t)
	d.Policyd("join", "--token-file", a.JoinToken(args...)).OK()
	return d
}

// Device is a machine under a --root.
type Device struct {
	platform.Layout
	HooksDir, SettingsFile string // Copilot's
	Env                    []string
	Bin                    string // the folder of another build to run; empty for this checkout's

	t testing.TB
}

// NewDevice returns a machine that has not joined.
func NewDevice(t testing.TB) *Device { return NewDeviceAt(t, testenv.PublicDir(t)) }

// NewDeviceAt returns the machine under a root.
func NewDeviceAt(t testing.TB, root string) *Device {
	t.Helper()
	layout, err := platform.NewLayout(root)
	if err != nil {
		t.Fatal(err)
	}
	return &Device{Layout: layout, HooksDir: filepath.Dir(layout.Place(client.CopilotHooks).Path), SettingsFile: layout.Place(client.CopilotSettings).Path, t: t}
}

// Policyd runs policyd.
func (d *Device) Policyd(args ...string) Result {
	d.t.Helper()
	return Run(d.t, Command(d.t, d.Env, filepath.Join(d.Bin, "policyd"), append([]string{"--root", d.Root}, args...)...))
}

// Start starts the service.
func (d *Device) Start() *Process {
	d.t.Helper()
	return Start(d.t, Command(d.t, d.Env, filepath.Join(d.Bin, "policyd"), "--root", d.Root, "run"))
}

// Status returns what policyd status would print.
func (d *Device) Status() *daemon.Status {
	d.t.Helper()
	status, err := daemon.ReadStatus(d.Layout)
	if err != nil {
		d.t.Fatal(err)
	}
	return status
}

// AwaitRelease waits until the running service has installed a release.
func (d *Device) AwaitRelease(version int64) {
	d.t.Helper()
	Eventually(d.t, fmt.Sprint("release ", version), func() bool {
		status := d.Status()
		return status.Protected && status.Release == version
	})
}

// HooksFile returns where the device's hooks are installed.
func (d *Device) HooksFile() string { return d.Place(client.CopilotHooks).Path }

// Settings returns a policy folder whose only content is a default model.
func Settings(model string) map[string]string {
	return map[string]string{"managed-settings.json": fmt.Sprintf(`{"model": %q}`, model)}
}

// Bulky is [Settings] with a file that makes the bundle too large for a poll's reply, so that devices download it.
func Bulky(model string) map[string]string {
	files := Settings(model)
	files["scripts/data.txt"] = Noise(model, wire.MaxOfferedFile)
	return files
}

// Noise returns size bytes of text that compresses little, and differs with its seed.
func Noise(seed string, size int) string {
	raw := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)[:size]
}

// WriteFiles writes files by their slash-separated names below dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Decode parses a command's JSON output.
func Decode[T any](t testing.TB, output string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, output)
	}
	return value
}
