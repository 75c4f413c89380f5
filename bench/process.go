//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/testkit/rig"
)

const peerVariable = "POLICYD_BENCH_PEER"

// peers are programs that run in a copy of this one, so that they are measured apart from it.
var peers = map[string]func(args []string) error{}

// startPeer starts one of peers.
func (r *run) startPeer(name string, args ...string) *rig.Process {
	self, err := os.Executable()
	r.check(err)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), peerVariable+"="+name)
	return rig.Start(r, cmd)
}

// cpu returns how long the threads of a running process have run.
func (r *run) cpu(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(threads) == 0 {
		r.Fatalf("process %d has ended, or this kernel keeps no scheduler statistics", pid)
	}
	for _, thread := range threads {
		var ran time.Duration
		stat, _ := os.ReadFile(thread) // it may just have ended
		_, _ = fmt.Sscan(string(stat), &ran)
		total += ran
	}
	return total
}

// treeCPU returns how long a process and its children have run, with the children that have ended.
func treeCPU(pid int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	for _, process := range append(strings.Fields(string(children)), fmt.Sprint(pid)) {
		stat, _ := os.ReadFile("/proc/" + process + "/stat") // it may just have ended
		if fields := strings.Fields(string(stat)); len(fields) > 17 {
			for _, field := range fields[13:17] { // user and system time: its own, and its ended children's
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * tick
			}
		}
	}
	return total
}

// cost is what one command took. Its CPU time includes its children's.
type cost struct{ wall, cpu time.Duration }

// measure runs a command, which must succeed, and returns its cost and output.
func (r *run) measure(cmd *exec.Cmd) (spent cost, output string) {
	r.Helper()
	spent.wall = timed(func() { output = rig.Run(r, cmd).OK() })
	spent.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return spent, output
}

// costs are the rounds of one measurement.
type costs []cost

func (c costs) median() cost {
	var wall, cpu []time.Duration
	for _, round := range c {
		wall, cpu = append(wall, round.wall), append(cpu, round.cpu)
	}
	return cost{percentile(wall, 50), percentile(cpu, 50)}
}

// memory returns a field of a running process's status, such as VmRSS or its peak, VmHWM. It is 0 once the process has ended.
func memory(pid int, field string) (kib size) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(value, &kib)
	return kib << 10
}
