//go:build linux

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

var mostEvents = flag.Int("events", 10_000_000, "store `N` events, at about 1.2 kB each")

const (
	eventsPerSecond = 20_000
	uploaders       = 10_000
	// rareCommand is in one event alone, the oldest, and is made of words that many others have.
	rareCommand = "terraform destroy -target=module.billing"
)

func init() {
	const about = "simulated devices upload a month of tool calls, 100 to a request, and an admin searches them"
	add("events-sqlite", about, func(r *run) { r.events(*mostEvents, rig.New(r)) })
	add("events-postgres", about+"; a fifth as many, on two replicas and PostgreSQL, whose own CPU is not counted", func(r *run) {
		r.Setenv("POLICY_SERVER_DATABASE", testenv.StartPostgres(r).NewDatabase())
		company := rig.New(r)
		r.events(*mostEvents/5, company, rig.StartServer(r, company.Server.Data))
	})
}

var (
	callForms = []string{
		"git commit -am 'Fix the %s of %s (#%d)'", "go test ./%s/... -run Test%s -count=%d", "rg -n '%s' src/%s --max-count %d", "npm run build --workspace %s-%s -- --port %d",
		"terraform plan -target=module.%s_%s -out=plan-%d", "kubectl logs deploy/%s-%s --tail=%d", "sed -n '/%s/p' internal/%s/file_%d.go | head -50", "make %s-%s JOBS=%d",
	}
	callWords = strings.Fields("billing login search parser cache destroy upload report session ledger router worker schema export metrics tenant")
)

// madeUpCall is one of a device's calls. One in fifty meets one of twenty rules.
func madeUpCall(device int, at time.Time) event.Record {
	user := fmt.Sprintf("user%d", device)
	word := func() string { return callWords[rand.N(len(callWords))] }
	dir := "/home/" + user + "/src/" + word()
	e := event.Event{
		Format: event.Format, Kind: event.Tool, ID: event.NewID(), Client: []string{"copilot", "claude"}[device%2], Bundle: string(bundle.Sum(nil)),
		Session: fmt.Sprintf("79f778e2-0000-4000-%04d-%012d", at.YearDay(), device), Dir: dir, Tool: "bash", Outcome: event.Ran,
		Command: fmt.Sprintf(callForms[rand.N(len(callForms))], word(), word(), rand.N(100_000)),
		Context: event.Context{Shell: event.Bash, Home: "/home/" + user, WorkingTree: dir, Branches: map[string]string{dir: "main"}},
	}
	if rule := rand.N(1000); rule < 20 {
		e.Decision, e.Outcome, e.Matches = event.Deny, event.Denied, []event.Match{{Rule: fmt.Sprint("rule-", rule), Action: event.Deny}}
	}
	return event.Record{Time: at, User: user, UID: "1000", Event: e}
}

func (r *run) events(events int, company *rig.Company, replicas ...*rig.Server) {
	const perRequest, period = 100, 29 * day
	company.Push(rig.Settings("auto")).OK()
	count := max(min(*mostDevices, uploaders, events/perRequest), 1)
	balancer, processes := r.newBalancer(256), []*rig.Process{company.Server.Process}
	balancer.spread(append(replicas, company.Server))
	for _, replica := range replicas {
		processes = append(processes, replica.Process)
	}
	devices, rounds := r.join(company, &fleetsim.Fleet{Via: balancer}, count), max(events/perRequest/count, 1)
	start, total := time.Now().Add(-period), rounds*count*perRequest
	rare := madeUpCall(0, start)
	rare.Command = rareCommand
	r.check(devices[0].Upload(r.Context(), []event.Record{rare}))

	cost := r.costOf(processes, func() {
		for round := range rounds {
			step := period / time.Duration(rounds*count)
			r.uploadRound(devices, perRequest, start.Add(step*time.Duration(round*count)), step)
		}
	})
	rate := func(spent time.Duration) int { return int(float64(total) / spent.Seconds()) }
	line(fmt.Sprintf("%d events from %d devices, stored a second", total, count), rate(cost.wall), "", "", fmt.Sprintf("%d: %s", eventsPerSecond, verdict(rate(cost.wall) >= eventsPerSecond)))
	figure("… for each second of the server's CPU", rate(cost.serverCPU))
	const few = 5
	took := timed(func() { r.uploadRound(devices, few, time.Now(), 0) })
	figure(fmt.Sprintf("… a second, with %d to a request", few), int(float64(few*count)/took.Seconds()))
	if file, err := os.Stat(filepath.Join(company.Server.Data, "policy.db")); err == nil {
		figure("… the database", size(file.Size()))
	}

	for _, search := range []struct {
		what  string
		args  []string
		found bool
	}{
		{"text that only the oldest event has", []string{"--text", rareCommand}, true},
		{"text that none has", []string{"--text", "rm -rf /var"}, false},
		{"common text, last week", []string{"--text", "terraform plan", "--since", "7d"}, true},
		{"the oldest event's id", []string{rare.ID}, true},
		{"a user", []string{"--user", rare.User, "--limit", "0"}, true},
		{"a session", []string{"--session", rare.Session, "--limit", "0"}, true},
		{"a rule and a client", []string{"--rule", "rule-7", "--client", "claude"}, true},
	} {
		r.search(company, "search for "+search.what, func() bool {
			page := rig.Decode[api.EventPage](r, company.Ctl(append([]string{"events", "--json"}, search.args...)...).OK())
			return len(page.Events) > 0 == search.found
		})
	}
	r.search(company, "status --rules --since 7d", func() bool { return strings.Contains(company.Ctl("status", "--rules", "--since", "7d").OK(), "rule-7") })
}

// uploadRound has each device send one request. Their calls are from start on, a step apart.
func (r *run) uploadRound(devices []*fleetsim.Device, calls int, start time.Time, step time.Duration) {
	var uploads errgroup.Group
	uploads.SetLimit(64)
	for i, device := range devices {
		uploads.Go(func() error {
			records := make([]event.Record, calls)
			for j := range records {
				records[j] = madeUpCall(i, start.Add(step*time.Duration(i)))
			}
			return device.Upload(r.Context(), records)
		})
	}
	r.check(uploads.Wait())
}

// search prints the median of five runs of policyctl, and the server's CPU for one.
func (r *run) search(company *rig.Company, what string, isRight func() bool) {
	const runs = 5
	var times []time.Duration
	before := r.cpu(company.Server.Cmd.Process.Pid)
	for range runs {
		times = append(times, timed(func() {
			if !isRight() {
				r.Fatalf("%s: wrong answer", what)
			}
		}))
	}
	median, cpu := percentile(times, 50), (r.cpu(company.Server.Cmd.Process.Pid)-before)/runs
	line(what, median, "server's CPU: "+show(cpu), "", "1 s: "+verdict(median <= time.Second))
}
