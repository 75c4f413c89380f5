package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/internal/rig"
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

// cpu returns the user and system time of a running process, to the nearest 10 ms.
func (r *run) cpu(pid int) (total time.Duration) {
	stat := rig.ReadFile(r, fmt.Sprintf("/proc/%d/stat", pid))
	for _, field := range strings.Fields(stat[strings.LastIndex(stat, ")"):])[12:14] {
		ticks, err := strconv.Atoi(field)
		r.check(err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

// memory returns a field of a running process's status, such as VmRSS or its peak, VmHWM. It is 0 once the process has ended.
func memory(pid int, field string) (kib size) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(value, &kib)
	return kib << 10
}
