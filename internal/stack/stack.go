// Package stack saves a short-lived program from growing its stack step by step.
//
// Go doubles a full stack, and to move it reads the tables of every function on it. In a new
// process those are page faults, and a twentieth of the guard's time. Importing this package
// reserves the main goroutine's stack. It imports nothing, so that this comes before other packages start.
package stack

// never keeps the compiler from dropping a frame that is not used.
var never bool

// A frame of this size takes the stack to 32 KiB in one step.
func init() {
	if never {
		var frame [24 << 10]bool
		keep(frame[:])
	}
}

//go:noinline
func keep(frame []bool) { never = frame[0] }
