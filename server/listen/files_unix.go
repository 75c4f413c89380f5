//go:build unix

package listen

import (
	"math"
	"syscall"
)

// fileLimit returns how many files the process may have open.
func fileLimit() int {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32))
}
