package trust

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// clone is a git checkout with the policy folder below its top.
type clone struct {
	t   *testing.T
	dir string
}

func newClone(t *testing.T, from *clone, args ...string) *clone {
	c := &clone{t, t.TempDir()}
	if from == nil {
		c.git("init")
	} else {
		c.git(append(append([]string{"clone"}, args...), "file://"+filepath.ToSlash(from.dir), ".")...)
	}
	return c
}

func (c *clone) git(args ...string) {
	c.t.Helper()
	rig.Run(c.t, exec.Command(testenv.Tool(c.t, "git"), append([]string{"-C", c.dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)).OK()
}

func (c *clone) policy() string { return filepath.Join(c.dir, "policy") }

func (c *clone) commit(model string) {
	rig.WriteFiles(c.t, c.policy(), rig.Settings(model))
	c.git("add", ".")
	c.git("commit", "-m", "Use "+model+" in "+filepath.Base(c.dir))
}

func (c *clone) push(by *rig.Admin, args ...string) rig.Result {
	c.t.Helper()
	return by.Ctl(append([]string{"push", c.policy(), "--yes"}, args...)...)
}

// withKey logs in a second person, and trusts a publisher key of theirs.
func withKey(t *testing.T, company *rig.Company, name string) *rig.Admin {
	other := colleague(t, company, name, "admin")
	company.Ctl("keys", "add", saved(t, other.Ctl("keys", "new", "--name", name).OK()), "--yes").OK()
	return other
}

func TestAPushDoesNotUndoAHotfix(t *testing.T) {
	t.Parallel()
	company, main := rig.New(t), newClone(t, nil)
	main.commit("first")
	main.push(company.Admin).OK()
	device, hotfix := company.Join(), newClone(t, main)
	hotfix.commit("hotfix")
	hotfix.push(company.Admin).OK()
	company.Ctl("renew", "--yes").OK() // names no commit

	main.commit("unrelated")
	main.push(company.Admin).Expect(1, "release 2 was pushed from commit", "not in the history", "--overwrite")
	company.Push(rig.Settings("a copy")).Expect(1, "git finds no commit")
	expectModel(t, device, "hotfix")

	main.commit("hotfix") // as a squash does
	main.commit("later")
	main.push(company.Admin).Expect(0, "Published release 4")

	main.commit("latest")
	shallow := newClone(t, main, "--depth=1")
	shallow.push(company.Admin).Expect(1, "shallow", "git fetch --unshallow")
	shallow.git("fetch", "--unshallow")
	shallow.push(company.Admin).Expect(0, "Published release 5")

	hotfix.push(company.Admin).Expect(1, "not in the history")
	hotfix.push(company.Admin, "--overwrite").Expect(0, "Published release 6")
	company.Ctl("rollback", "--yes").OK()
	hotfix.push(company.Admin).Expect(1, "release 7 was pushed from commit")
	expectModel(t, device, "latest")
}

func TestAPushDoesNotUndoUncommittedChanges(t *testing.T) {
	t.Parallel()
	company, main := rig.New(t), newClone(t, nil)
	main.commit("first")
	main.push(company.Admin).OK()
	job, laptop := withKey(t, company, "ci"), newClone(t, main)
	for _, model := range []string{"hotfix", "better hotfix"} {
		rig.WriteFiles(t, laptop.policy(), rig.Settings(model))
		laptop.push(company.Admin).Expect(0, "Published")
	}
	main.push(company.Admin).Expect(1, "uncommitted changes")
	main.commit("unrelated")
	main.push(job).Expect(1, "uncommitted changes")
	main.commit("better hotfix")
	main.commit("later")
	main.push(job).Expect(0, "Published")
}

func TestSomeoneElsesProposalIsNotDroppedUnasked(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	second := withKey(t, company, "second")
	company.Ctl("keys", "threshold", "publisher", "2", "--yes").OK()
	second.Ctl("approve", "--yes").OK()

	second.Push(rig.Settings("theirs")).Expect(0, "waiting for approval")
	company.Push(rig.Settings("mine")).Expect(1, "someone else's proposal", "--replace-proposal")
	company.Ctl("renew", "--yes").Expect(1, "someone else's proposal")
	before := keyFiles(company.Admin)
	company.Ctl("keys", "rotate", "publisher", "--yes").Expect(1, "someone else's proposal")
	if after := keyFiles(company.Admin); after != before {
		t.Errorf("a refused rotation left a key: %s", after)
	}
	company.Ctl("approve", "--yes").Expect(0, "Published")
	expectModel(t, device, "theirs")

	second.Push(rig.Settings("theirs again")).OK()
	company.Push(nil, "--replace-proposal", "--overwrite").Expect(0, "this drops proposal")
	second.Ctl("rollback", "--yes").Expect(0, "this drops proposal")
}

func keyFiles(admin *rig.Admin) string {
	return strings.Join(must(filepath.Glob(filepath.Join(admin.Home, "keys", "*"))), " ")
}

// proxyTo serves what a server does. Each reply passes through intercept first.
func proxyTo(t *testing.T, server *rig.Server, intercept func(*http.Response) error) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL)))
	proxy.ModifyResponse = intercept
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

func TestATokenPinsTheTrustRoot(t *testing.T) {
	t.Parallel()
	company, other := rig.New(t), rig.New(t)
	company.Push(rig.Settings("ours")).OK()
	other.Push(rig.Settings("theirs")).OK()
	token := strings.TrimSpace(company.Ctl("tokens", "create", "second", "--role", "admin").OK())

	// A server that takes any token, and has another fleet's root.
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(other.Server.URL)))
	impostor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+other.Server.Token())
		proxy.ServeHTTP(w, r)
	}))
	defer impostor.Close()
	second := rig.NewAdmin(t)
	second.Ctl("login", impostor.URL, "--token-file", saved(t, token)).Expect(2, "does not have the trust root")
	second.Ctl("login", company.Server.URL, "--token-file", saved(t, token[:len(token)-1])).Expect(2, "cut short")
	if login := second.Ctl("login", company.Server.URL, "--token-file", saved(t, token)).Expect(0, keysOf(t, company.Admin).Root); login.Stderr != "" {
		t.Error(login.Stderr)
	}
	if status, body := company.Server.Call(token, http.MethodGet, "/metrics", ""); status != http.StatusOK {
		t.Errorf("as a bearer token it gets %d: %s", status, body)
	}
	rig.NewAdmin(t).Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile()).Expect(0, "the server's word")
}

func TestAWordThatNamesTwoKeysIsRefused(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	second := rig.NewAdmin(t)
	company.Ctl("keys", "add", saved(t, second.Ctl("keys", "new", "--role", "root", "--name", "spare").OK()), "--yes").OK()
	for _, name := range []string{"root", "server"} {
		company.Ctl("keys", "add", saved(t, second.Ctl("keys", "new", "--name", name).OK()), "--yes").OK()
	}
	company.Ctl("keys", "revoke", "root", "--yes").Expect(2, "could mean root key", "or publisher key")
	company.Ctl("keys", "rotate", "server", "--yes").Expect(2, "could mean publisher key", "or server key")
}

func TestAnInterruptOrALostReplyDoesNotHideARelease(t *testing.T) {
	t.Parallel()
	company, device := started(t)
	var published atomic.Bool
	interrupted := make(chan struct{})
	address := proxyTo(t, company.Server, func(reply *http.Response) error {
		if reply.Request.Method != http.MethodPost || reply.Request.URL.Path != api.ReleasesPath {
			return nil
		}
		published.Store(true)
		select {
		case <-interrupted:
		case <-t.Context().Done():
		}
		return errors.New("the reply is lost")
	})
	company.Ctl("login", address, "--token-file", company.Server.TokenFile()).OK()
	rotate := rig.Start(t, rig.Command(t, company.Env, "policyctl", "keys", "rotate", "server", "--yes"))
	rig.Eventually(t, "the server to publish", published.Load)
	testenv.Check(t, rotate.Cmd.Process.Signal(os.Interrupt))
	company.Ctl("log").Expect(0, "Rotate server key") // time for the signal to arrive
	close(interrupted)
	rig.Eventually(t, "policyctl to end", func() bool { return !rotate.Running() })
	if exit := rotate.Cmd.ProcessState.ExitCode(); exit != 0 || !strings.Contains(rotate.Log(), "Published release") {
		t.Fatalf("exit code %d after publishing:\n%s", exit, rotate.Log())
	}
	expectModel(t, device, "first")
}

func TestAnInterruptAtThePromptLeavesNoKey(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	before, cmd := keyFiles(company.Admin), rig.Command(t, company.Env, "policyctl", "keys", "rotate", "publisher")
	must(cmd.StdinPipe()) // open, and silent
	rotate := rig.Start(t, cmd)
	rig.Eventually(t, "the question", func() bool { return strings.Contains(rotate.Log(), "[y/N]") })
	rotate.Stop()
	if after := keyFiles(company.Admin); after != before || !strings.Contains(rotate.Log(), "nothing was changed") {
		t.Errorf("keys %s after:\n%s", after, rotate.Log())
	}
}
