package frugal

import "os"

// The runtime's monitor thread wakes every 20 µs while system calls block, which is a tenth of an install's CPU.
// Timer slack lets Linux wake it each millisecond instead. Setting that takes CAP_SYS_NICE, so the systemd
// unit sets it for the service. Nothing depends on it.
func init() {
	tasks, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer tasks.Close()
	if threads, _ := tasks.Readdirnames(2); len(threads) == 2 { // the monitor is the first after the main thread
		_ = os.WriteFile("/proc/"+threads[1]+"/timerslack_ns", []byte("1000000"), 0)
	}
}
