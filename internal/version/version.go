// Package version says which build this is.
package version

import "runtime/debug"

// stamp is set by the release build, with -ldflags=-X.
var stamp string

// String returns the release version, the module version under "go install", or "devel".
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
