// Package guard is the built-in hook.
package guard

import (
	"fmt"
	"io"

	"example.com/policyd/guard/level"
	"example.com/policyd/internal/version"
)

// Main runs policy-guard and returns its exit code.
func Main(args []string, _ io.Reader, stdout, _ io.Writer) int {
	if len(args) == 1 && args[0] == "version" {
		fmt.Fprintf(stdout, "{\"version\":%q,\"level\":%d}\n", version.String(), level.Current)
	}
	return 0
}
