package rules

import (
	"slices"
	"strings"
)

// Describe calls visit with the name of each rule in an encoded file, and its action and fields for people to read.
// Of a built-in rule it gives only what differs from this version's.
func Describe(file []byte, visit func(name, description string)) {
	builtIn := map[string][]string{}
	eachLine(Encode(BuiltIn()), func(name string, fields []string) { builtIn[name] = fields })
	eachLine(file, func(name string, fields []string) {
		var told []string
		for _, field := range fields {
			if !slices.Contains(builtIn[name], field) {
				told = append(told, strings.TrimPrefix(field, "action="))
			}
		}
		for _, field := range builtIn[name] {
			if !slices.Contains(fields, field) && !strings.HasPrefix(field, "reason=") {
				told = append(told, "no "+field)
			}
		}
		visit(name, strings.Join(told, ", "))
	})
}

// eachLine adds the hazard to the name of a rule's second line.
func eachLine(file []byte, visit func(name string, fields []string)) {
	seen := map[string]bool{}
	for line := range strings.SplitSeq(string(file), "\n") {
		name, rest, isRule := strings.Cut(line, "\t")
		if !isRule {
			continue
		}
		if seen[name] {
			_, hazard, _ := strings.Cut(rest, "hazard=")
			hazard, _, _ = strings.Cut(hazard, "\t")
			name += " (" + hazard + ")"
		}
		seen[name] = true
		visit(name, strings.Split(rest, "\t"))
	}
}
