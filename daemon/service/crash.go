//go:build !linux

package service

import (
	"os"
	"path/filepath"
	"runtime/debug"

	"example.com/policyd/platform"
)

const maxCrashLog = 1 << 20

// keepCrashes saves panics in the log folder, as the service manager discards stderr.
func keepCrashes(layout platform.Layout) {
	path, flags := filepath.Join(layout.LogDir, "crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxCrashLog {
		_ = os.Remove(path)
	}
	if file, err := os.OpenFile(path, flags, 0o600); err == nil {
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
		_ = file.Close()
	}
}
