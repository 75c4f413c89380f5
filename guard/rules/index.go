package rules

import (
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
)

// Index finds the rules of an encoded file that a call could meet, for a caller that has many calls.
type Index struct {
	rules     []string
	always    []int
	byProgram map[string][]int // the rules whose every line names programs, without wildcards
}

// NewIndex reads a file from [Encode].
func NewIndex(file string) *Index {
	index := &Index{rules: slices.Collect(wholeRules(file)), byProgram: map[string][]int{}}
	for i, rule := range index.rules {
		programs := exactPrograms(rule)
		if programs == nil {
			index.always = append(index.always, i)
		}
		for _, program := range programs {
			index.byProgram[program] = append(index.byProgram[program], i)
		}
	}
	return index
}

// exactPrograms lists in lower case the programs that a rule is limited to, or returns nil.
func exactPrograms(rule string) (programs []string) {
	for line := range strings.Lines(rule) {
		before := len(programs)
		for field := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
			if program, named := strings.CutPrefix(field, "program="); named {
				programs = append(programs, strings.ToLower(program))
			}
		}
		if len(programs) == before || strings.ContainsAny(strings.Join(programs[before:], ""), "*?") {
			return nil
		}
	}
	return programs
}

// Match returns what [Match] would for the whole file.
func (index *Index) Match(steps []effect.Step, machine Machine) ([]Hit, error) {
	chosen := slices.Clone(index.always)
	for i := range steps {
		chosen = append(append(chosen, index.byProgram[strings.ToLower(steps[i].Program)]...), index.byProgram[strings.ToLower(steps[i].Alias)]...)
	}
	slices.Sort(chosen)
	var file strings.Builder
	for _, i := range slices.Compact(chosen) {
		file.WriteString(index.rules[i])
	}
	if file.String() == header+footer {
		return nil, nil
	}
	return Match(file.String(), steps, machine)
}
