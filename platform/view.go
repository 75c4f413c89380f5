package platform

import (
	"runtime/debug"

	"example.com/policyd/problem"
)

// View is a file's content, left in the system's cache: copying a large bundle costs as much as hashing it.
// Read Bytes only within [CatchFaults], and keep no part of it past Close.
type View struct{ Bytes []byte }

// Close releases the content.
func (v View) Close() { releaseView(v.Bytes) }

// CatchFaults runs work, and ends it with an error if the disk fails under a [View], or someone truncates its file.
func CatchFaults(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, fault := cause.(interface{ Addr() uintptr }); fault {
			err = problem.New(CodeIO, remedyForIO, "a file of policyd's became unreadable while it was in use")
		} else if cause != nil {
			panic(cause)
		}
	}()
	return work()
}
