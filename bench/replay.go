//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/audit"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/packs"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/policy/replay"
	"example.com/policyd/server"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

var replayedCalls = flag.Int("calls", 1_000_000, "for replay: the number of recorded calls")

func init() {
	add("replay", "`policyctl replay` of a draft that leaves log mode with every pack on", replayCalls)
}

// recordedCommands are two in three of the calls; the rest read a file. Each %d makes every call differ.
var recordedCommands = []string{
	"go test ./pkg%d/... 2>&1 | tail -20", "git status --short && git diff --stat HEAD~%d", "cd web && npm run build -- --port %d",
	`grep -rn "issue %d" src | head -50`, `for f in logs/*%d.txt; do wc -l "$f"; done`, "make -j%d", "git reset --hard HEAD~%d",
}

func recordedCall(i int) event.Record {
	home := fmt.Sprint("/home/user", i%997)
	e := event.Event{
		Format: event.Format, Kind: event.Tool, ID: event.NewID(), Client: "copilot", Bundle: string(bundle.Sum(nil)), Session: fmt.Sprintf("%036d", i/50),
		Dir: home + "/app", Tool: "view", Outcome: event.Unknown, Context: event.Context{Home: home},
	}
	if i%3 == 0 {
		e.Paths, e.Context.Access = []string{fmt.Sprintf("%s/src/file%d.go", e.Dir, i)}, effect.Read
	} else {
		e.Tool, e.Command = "bash", fmt.Sprintf(recordedCommands[i%len(recordedCommands)], i)
		e.Context.Shell, e.Context.WorkingTree, e.Context.Branches = event.Bash, e.Dir, map[string]string{e.Dir: "fix"}
	}
	return event.Record{Time: time.Now().UTC(), OS: "linux", User: filepath.Base(home), UID: "1000", Event: e, Upload: event.Serial{Run: "run", Number: int64(i + 1)}}
}

// recordCalls puts the same calls in a stopped server's database and in an audit log.
func (r *run) recordCalls(data, logFile string, device bundle.DeviceID) {
	database := testfleet.Must(store.Open(r.Context(), filepath.Join(data, "policy.db")))
	defer database.Close()
	log := testfleet.Must(os.Create(logFile))
	defer log.Close()
	for i := 0; i < *replayedCalls; {
		batch := wire.Events{Upload: event.UploadAll, Sent: time.Now()}
		var lines strings.Builder
		for end := min(i+5000, *replayedCalls); i < end; i++ {
			record := recordedCall(i)
			batch.Records = append(batch.Records, record)
			lines.WriteString(plainjson.Line(record) + "\n")
		}
		testfleet.Must(log.WriteString(lines.String()))
		testfleet.Must(database.AddEvents(r.Context(), store.Upload{
			Events: batch, Device: device, Group: bundle.DefaultGroup, Received: time.Now(), Retention: server.DefaultEventRetention,
		}))
	}
}

func replayCalls(r *run) {
	company, logFile := rig.New(r), filepath.Join(r.TempDir(), audit.LogName)
	company.Push(map[string]string{"guard.yaml": "mode: log"}).OK()
	device := company.Join().Status().Device
	company.Server.Stop()
	r.recordCalls(company.Server.Data, logFile, device)
	company.Server.Restart()

	draft := denying(20)
	draft["guard.yaml"] += "packs: [" + strings.Join(packs.Names(), ", ") + "]\n"
	rig.WriteFiles(r, company.Policy, draft)
	target := 30 * time.Second * time.Duration(*replayedCalls) / 1_000_000
	measure := func(source string, logs ...string) {
		spent, output := r.measure(rig.Command(r, company.Env, "policyctl", append([]string{"replay", "--json", company.Policy}, logs...)...))
		if summary := rig.Decode[replay.Summary](r, output); summary.Calls != *replayedCalls || len(summary.Ask.Rules) != 1 {
			r.Fatal(output)
		}
		within(fmt.Sprintf("%d calls from %s", *replayedCalls, source), spent.wall, target)
		figure("policyctl's CPU", spent.cpu)
	}
	measure("the server")
	figure("the server's CPU", r.cpu(company.Server.Cmd.Process.Pid))
	measure("an audit log", logFile)
}
