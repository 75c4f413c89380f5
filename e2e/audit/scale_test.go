package audit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/policyd/internal/testfleet"
)

// BenchmarkFleet times the commands on a quarter with three releases. Its "workdays" fleet has a run
// for each working day, as laptops do; the others are always on, which keeps their setup to minutes.
func BenchmarkFleet(b *testing.B) {
	for _, fleet := range []struct {
		devices int
		habit   string
	}{{2_000, "workdays"}, {10_000, "always"}, {100_000, "always"}} {
		b.Run(fmt.Sprintf("%d-%s", fleet.devices, fleet.habit), func(b *testing.B) {
			w := newWorld(b, b.ArtifactDir())
			scriptFleet(w, fleet.devices, fleet.habit == "workdays")
			w.serve()
			quarter := " --from " + date(0) + " --to " + date(89)
			for _, job := range [][2]string{
				{"today-json", "report --json"}, {"today-html", "report --format html"}, {"today-listed", "report --format csv --inventory list.csv"},
				{"quarter", "report --format html" + quarter}, {"export", "evidence export q.evidence" + quarter}, {"verify", "verify q.evidence --json"},
			} {
				b.Run(job[0], func(b *testing.B) {
					for b.Loop() {
						measure(b, w, strings.Fields(job[1]))
					}
				})
			}
		})
	}
}

func scriptFleet(w *world, count int, workdays bool) {
	for _, n := range []int{-2, 30, 60} {
		w.Release(on(n, 0), "", w.Bundle(date(n)))
	}
	w.storeReleases()
	list := []byte("Device name,Serial number\n")
	var batch []*testfleet.Device
	for i := range count {
		name, serial := fmt.Sprintf("LT-%06d", i), fmt.Sprintf("5CG%07d", i)
		d := w.Join(name, serial, on(-1, 0)).Install(on(-1, 0)).Session("1.0.102")
		for n := range 100 {
			if n == 30 || n == 60 {
				if !workdays {
					d.Until(on(n, 0))
				}
				d.Install(on(n, time.Second)).Session("1.0.102")
			}
			if workdays && n%7 < 5 {
				d.Run(on(n, 9*time.Hour), on(n, 17*time.Hour))
			}
		}
		if !workdays {
			d.Until(on(100, 0))
		}
		list = fmt.Appendf(list, "%s,%s\n", name, serial)
		if batch = append(batch, d); len(batch) == 500 || i == count-1 {
			w.storeDevices(batch...)
			batch = nil
		}
	}
	w.write("list.csv", string(list))
}

// measure runs policyctl, and reports its processor time and, on Linux, its peak memory.
func measure(b *testing.B, w *world, args []string) {
	cmd, done, peak := w.command(args...), make(chan error), 0.0
	w.check(cmd.Start())
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			w.check(err)
			b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "policyctl-cpu-s")
			b.ReportMetric(peak/1024, "peak-MB")
			return
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(line, &peak)
		}
	}
}
