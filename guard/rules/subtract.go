package rules

import (
	"iter"
	"strings"
)

// Subtract returns an encoded file without the rules that another has too, word for word.
func Subtract(file, other string) string {
	shared := map[string]bool{}
	for rule := range wholeRules(other) {
		shared[rule] = true
	}
	var rest strings.Builder
	for rule := range wholeRules(file) {
		if !shared[rule] || rule == header || rule == footer {
			rest.WriteString(rule)
		}
	}
	return rest.String()
}

// wholeRules yields each run of lines under one name. The header and the footer are runs of their own.
func wholeRules(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, end, name := 0, 0, ""
		for line := range strings.Lines(file) {
			lineName, _, _ := strings.Cut(line, "\t")
			if lineName != name && end > 0 {
				if !yield(file[start:end]) {
					return
				}
				start = end
			}
			end, name = end+len(line), lineName
		}
		yield(file[start:])
	}
}
