// Package slashpath compares slash-separated paths as text, on every system.
package slashpath

import "strings"

// Within reports whether name is dir or lies below it. Both must be clean. As in package io/fs, "." holds every name.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(dir, "/"))
}
