package events

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/guard/audit"
	"example.com/policyd/guard/event"
	"example.com/policyd/testkit/rig"
)

// logged returns the ids in a device's log, in order.
func logged(t *testing.T, device *rig.Device) (ids []string) {
	for text := range strings.Lines(rig.ReadFile(t, filepath.Join(device.LogDir, audit.LogName))) {
		var line event.Record
		if json.Unmarshal([]byte(text), &line) == nil {
			ids = append(ids, line.ID)
		}
	}
	return ids
}

// expectAllOnce sends a last event, and then holds the server's events to the device's log.
func expectAllOnce(t *testing.T, company *rig.Company, device *rig.Device) {
	t.Helper()
	last := event.NewID()
	rig.Eventually(t, "the service to listen", func() bool { return event.Send(device.Socket, event.Event{Kind: event.Tool, ID: last}) == nil })
	await(t, company, 1, last)
	var stored []string
	for _, e := range search(t, company).Events {
		stored = append(stored, e.ID)
	}
	want := logged(t, device)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(stored))); diff != "" {
		t.Errorf("of %d lines, the server has %d:\n%.2000s", len(want), len(stored), diff)
	}
	t.Logf("%d events", len(stored))
}

func killInALoop(t *testing.T, company *rig.Company, servers ...*rig.Server) {
	device, service := running(t, company, uploading("all"))
	stop := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
				_ = event.Send(device.Socket, event.Event{Kind: event.Tool, Command: fmt.Sprint("echo ", n)}) // fails while the service is down
			}
		}
	})
	stopSending := sync.OnceFunc(func() { close(stop); sending.Wait() })
	defer stopSending()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		if round%2 == 0 {
			server := servers[random.IntN(len(servers))]
			server.Kill()
			server.Restart()
			continue
		}
		service.Kill()
		if round%4 == 3 { // as if it died between an acknowledgement and its cursor
			_ = os.Remove(filepath.Join(device.LogDir, "uploaded.json"))
		}
		service = device.Start()
	}
	stopSending()
	expectAllOnce(t, company, device)
}

func TestKillsLoseAndRepeatNothingOnSQLite(t *testing.T) {
	company := rig.New(t)
	killInALoop(t, company, company.Server)
}

func TestKillsLoseAndRepeatNothingOnTwoReplicas(t *testing.T) {
	company := rig.NewReplicas(t)
	killInALoop(t, company.Company, company.Each...)
}

// backUp returns a function that restarts the server from a backup made now.
func backUp(t *testing.T, company *rig.Company) (restore func()) {
	backup := filepath.Join(t.TempDir(), "backup.db")
	rig.Run(t, rig.Command(t, nil, "policy-server", "backup", backup, "--data", company.Server.Data)).OK()
	return func() {
		company.Server.Stop()
		rig.Run(t, rig.Command(t, nil, "policy-server", "restore", backup, "--data", company.Server.Data)).OK()
		company.Server.Restart()
	}
}

func TestARestoredServerGetsItsEventsBack(t *testing.T) {
	company := rig.New(t)
	device, _ := running(t, company, uploading("all"))
	bash(t, device, "echo before")
	await(t, company, 1)
	restore := backUp(t, company)
	bash(t, device, "echo after")
	await(t, company, 2)

	restore()
	if left := search(t, company).Events; len(left) != 1 {
		t.Fatalf("the backup has %d events", len(left))
	}
	expectAllOnce(t, company, device)
}

func TestARestoreBringsNoErasedEventBack(t *testing.T) {
	company := rig.New(t)
	device, _ := running(t, company, uploading("all"))
	bash(t, device, "echo erased before")
	await(t, company, 1)
	restore := backUp(t, company)
	bash(t, device, "echo erased after")
	for _, e := range await(t, company, 2) {
		company.Ctl("events", "erase", e.ID, "--yes").OK()
	}

	restore()
	bash(t, device, "echo kept")
	await(t, company, 1, "--text", "kept")
	if left := search(t, company).Events; len(left) != 1 {
		t.Errorf("%+v", left)
	}
}
