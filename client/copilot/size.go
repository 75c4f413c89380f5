package copilot

import (
	"crypto/sha256"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/internal/plainjson"
)

// longestPath is the length of a path that a device fills in. The longest default, the guard's on Windows, takes 75
// bytes in JSON.
const longestPath = 100

// InstalledSize returns the most bytes that a text takes once a device has filled in its placeholders.
func InstalledSize(text string) int {
	size := len(text) + strings.Count(text, bundle.BundleVar)*(2*sha256.Size-len(bundle.BundleVar))
	for _, placeholder := range []string{bundle.PolicyDirVar, bundle.GuardVar, bundle.SocketVar} {
		size += strings.Count(text, placeholder) * (longestPath - len(placeholder))
	}
	return size
}

// MaxSize returns the size past which Copilot skips a hook file whole, or rejects a settings file.
func MaxSize(slot client.Slot) int {
	spec, _ := client.Lookup(slot)
	return int(spec.MaxSize)
}

// encodeDocument indents a document for those who read it on a device, unless it would then be too large.
func encodeDocument(slot client.Slot, value any) string {
	if indented := plainjson.File(value); InstalledSize(indented) <= MaxSize(slot) {
		return indented
	}
	return plainjson.Line(value)
}
