//go:build unix

package platform

import "strings"

// between returns the text from the first start to the next end.
func between(text, start, end string) string {
	_, rest, _ := strings.Cut(text, start)
	value, _, _ := strings.Cut(rest, end)
	return value
}
