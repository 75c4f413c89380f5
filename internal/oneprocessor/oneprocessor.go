// Package oneprocessor limits the program that imports it to one processor.
//
// policyd does one thing at a time, and idle processors cost CPU and memory. This is a package, and not
// a line in main, so that it runs before others allocate: dropping a processor empties its caches.
package oneprocessor

import "runtime"

func init() { runtime.GOMAXPROCS(1) }
