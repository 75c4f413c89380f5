//go:build linux

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// durableFloor is the least that makes files durable, and then switches a hook file to them.
// It starts no process, downloads nothing and checks nothing.
func (r *run) durableFloor(files map[string]string) (spent cost) {
	dir := r.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	sync := func(name string, how func(fd int) error) {
		file, err := os.Open(at(name))
		r.check(err)
		r.check(how(int(file.Fd())))
		r.check(file.Close())
	}
	settle()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := r.threadCPU()
	spent.wall = timed(func() {
		r.check(os.Mkdir(at("staged"), 0o755))
		for name, content := range files {
			r.check(os.WriteFile(at("staged/"+name), []byte(content), 0o644))
		}
		sync("staged", unix.Syncfs)
		r.check(os.Rename(at("staged"), at("files")))
		sync(".", unix.Fsync)
		r.check(os.WriteFile(at("next"), make([]byte, 500), 0o644))
		sync("next", unix.Fsync)
		r.check(os.Rename(at("next"), at("hooks.json")))
	})
	spent.cpu = r.threadCPU() - before
	return spent
}

func (r *run) threadCPU() time.Duration {
	var used unix.Timespec
	r.check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used))
	return time.Duration(used.Nano())
}
