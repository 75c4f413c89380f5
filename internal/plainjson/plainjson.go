// Package plainjson writes JSON as Copilot does, with <, > and & as they are: commands are full of them,
// and hooks and people search the text.
//
// It is for values that can always be encoded. Any other gives "".
package plainjson

import (
	"encoding/json"
	"strings"
)

// Line returns a value on one line, with no line break after it.
func Line(value any) string { return strings.TrimSuffix(encode(value, ""), "\n") }

// File returns a value as the content of a file: indented, and ending in a line break.
func File(value any) string { return encode(value, "  ") }

// Escape returns text as it stands between the quotes of a JSON string.
func Escape(text string) string {
	quoted := Line(text)
	return quoted[1 : len(quoted)-1]
}

func encode(value any, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
	return text.String()
}
