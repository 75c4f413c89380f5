// Package frugal sets up Go's runtime for policyd, which does one thing at a time and mostly waits.
//
// It works by being imported, so that it runs before other packages start.
package frugal

import (
	"runtime"

	_ "example.com/policyd/internal/stack" // reserves the main goroutine's
)

// Idle processors cost CPU and memory. Dropping one empties its caches, which is cheap only this early.
func init() { runtime.GOMAXPROCS(1) }
