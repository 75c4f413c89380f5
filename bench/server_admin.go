//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

const (
	day = 24 * time.Hour
	// promptly is the target for a page, a route or policyctl status.
	promptly = 200 * time.Millisecond
)

func init() {
	const about = "routes, pages and reports, over a quarter with three releases, a device list and ten events for each device"
	add("server-admin-100k", about+"; devices are always on", func(r *run) { r.adminWork(100_000, false) })
	add("server-admin-workdays", about+"; 2,000 devices sleep each night, which makes 15 times the evidence", func(r *run) { r.adminWork(2_000, true) })
}

// office is a server with a past, and its admin.
type office struct {
	*run
	admin  *rig.Admin
	server *rig.Server
	dir    string
	device bundle.DeviceID
	event  event.Record // of that device
}

func (r *run) adminWork(count int, workdays bool) {
	past, start := rig.NewPast(r), time.Now().UTC().Truncate(day).Add(-100*day)
	o := &office{run: r, admin: past.Admin, dir: r.TempDir()}
	o.script(past, start, min(count, *mostDevices), workdays)
	o.server = past.Serve()
	o.server.Stop()
	figure("start-up", timed(o.server.Restart))
	figure("… its CPU", r.cpu(o.server.Cmd.Process.Pid))
	figure("… its memory", memory(o.server.Cmd.Process.Pid, "VmRSS"))

	quarter := fmt.Sprintf(" --from %s --to %s", start.Format(time.DateOnly), start.Add(89*day).Format(time.DateOnly))
	o.command("report --json", "report --json", 5*time.Second)
	o.command("inventory add", "inventory add list.csv", 0)
	if !workdays {
		o.startRollout()
		o.quickCommands()
		o.routes()
		o.pages()
	}
	o.command("report --format html, with the device list", "report --format html", 5*time.Second)
	o.command("report --format html, for the quarter", "report --format html"+quarter, 0)
	o.command("evidence export, for the quarter", "evidence export quarter.evidence"+quarter, 0)
	figure("… the archive", size(testfleet.Must(os.Stat(filepath.Join(o.dir, "quarter.evidence"))).Size()))
	o.command("verify", "verify quarter.evidence --json", 0)
	figure("the database", size(testfleet.Must(os.Stat(filepath.Join(o.server.Data, "policy.db"))).Size()))
}

func (o *office) policyctl(line string) cost {
	cmd := rig.Command(o, o.admin.Env, "policyctl", strings.Fields(line)...)
	cmd.Dir = o.dir
	spent, _ := o.measure(cmd)
	return spent
}

// command times one run of policyctl, beside its target if it has one.
func (o *office) command(what, line string, target time.Duration) {
	pid := o.server.Cmd.Process.Pid
	before := o.cpu(pid)
	spent := o.policyctl(line)
	if target > 0 {
		within("policyctl "+what, spent.wall, target)
	} else {
		figure("policyctl "+what, spent.wall)
	}
	figure("… its CPU, and the server's", show(spent.cpu)+", "+show(o.cpu(pid)-before))
}

// quick prints the median of five runs of a job, and the server's CPU for one.
func (o *office) quick(what string, job func()) {
	const runs = 5
	var times []time.Duration
	before := o.cpu(o.server.Cmd.Process.Pid)
	for range runs {
		times = append(times, timed(job))
	}
	median, cpu := percentile(times, 50), (o.cpu(o.server.Cmd.Process.Pid)-before)/runs
	line(what, median, "server's CPU: "+show(cpu), "", show(promptly)+": "+verdict(median <= promptly))
}

func (o *office) quickCommands() {
	for _, line := range []string{"status", "status --state drifted --json", "log", "tokens"} {
		o.quick("policyctl "+line, func() { o.policyctl(line) })
	}
}

// routes times each route that reads, but for the streams, which policyctl's reports time.
func (o *office) routes() {
	for _, target := range []string{
		"/healthz", "/metrics", api.ServerPath, api.StatusPath, api.RolloutPath, api.RootsPath, api.ReleasesPath, api.ReleasesPath + "/3",
		api.DevicesPath, api.DevicesPath + "?q=lt-00a", api.DevicesPath + "?offset=9000", api.DevicesPath + "?limit=10000",
		api.GroupsPath + bundle.DefaultGroup, api.EnrolledPath + api.ViaFile, api.TokensPath, api.AuditPath, api.InventoriesPath, "/v1/repo/timestamp.json",
	} {
		o.quick("GET "+target, func() { o.server.Get(target) })
	}
	for _, post := range [][2]string{
		{api.TokensPath, `{"name": "mdm-NUMBER", "role": "join", "group": "default", "expires": "2100-01-01T00:00:00Z"}`},
		{api.StandingPath, `{"standing": "active", "devices": ["` + string(o.device) + `"]}`},
	} {
		number := 0
		o.quick("POST "+post[0], func() {
			number++
			body := strings.Replace(post[1], "NUMBER", strconv.Itoa(number), 1)
			if status, reply := o.server.Call(o.server.Token(), http.MethodPost, post[0], body); status != http.StatusOK {
				o.Fatalf("POST %s: %s", post[0], reply)
			}
		})
	}
}

func (o *office) pages() {
	browser := &http.Client{Jar: testfleet.Must(cookiejar.New(nil))}
	read := func(reply *http.Response, err error) {
		o.check(err)
		defer reply.Body.Close()
		if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode != http.StatusOK || reply.Request.URL.Path == "/signin" {
			o.Fatalf("%s: %s, %v", reply.Request.URL, reply.Status, err)
		}
	}
	within("signing in, to the first overview of a new device list", timed(func() {
		read(browser.PostForm(o.server.URL+"/signin", url.Values{"token": {o.server.Token()}})) //nolint:bodyclose // read does
	}), promptly)
	ids := strings.NewReplacer("DEVICE", string(o.device), "SESSION", o.event.Session, "RULE", commonRule, "FILE", foreignFile)
	for _, page := range dashboardPages {
		o.quick("page /"+page, func() { read(browser.Get(o.server.URL + "/" + ids.Replace(page))) }) //nolint:bodyclose // read does
	}
}

// dashboardPages has every page, and each kind of list that a count links to.
var dashboardPages = []string{
	"", "rollout", "clients", "rules", "rule?name=RULE", "device?id=DEVICE", "device?id=DEVICE&days=90",
	"devices", "devices?q=lt-00a", "devices?q=user77", "devices?state=compliant&page=150", "devices?state=unenrolled", "devices?standing=replaced",
	"devices?only=attention", "devices?only=running&client=copilot", "devices?only=version&client=copilot&name=1.0.102", "devices?only=agent&name=1.0.0",
	"devices?only=matched&name=RULE", "devices?only=foreign&name=FILE", "devices?only=unreached", "devices?only=stage&stage=2", "devices?only=coverage&name=all",
	"events", "events?q=terraform+plan", "events?q=rm+-rf+/var", "events?rule=RULE&days=30", "events?device=DEVICE", "events?user=user0", "events?session=SESSION",
	"releases", "release?version=4", "policy?release=4", "policy?release=3&file=check.sh", "audit", "audit?q=publish", "reports",
}
