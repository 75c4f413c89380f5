package rules

import (
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
)

func (r *Rule) matches(step *effect.Step) bool {
	if r.Hazard != "" && !slices.Contains(step.Hazards, r.Hazard) {
		return false
	}
	if len(r.Programs) > 0 && !anyMatch(r.Programs, step.Program, matchName) && !anyMatch(r.Programs, step.Alias, matchName) {
		return false
	}
	for _, pattern := range r.Args {
		if !hasArg(pattern, step.Args) {
			return false
		}
	}
	return !anyMatch(r.Unless, step.Args, hasArg) && r.matchesTarget(step)
}

func (r *Rule) matchesTarget(step *effect.Step) bool {
	switch {
	case len(r.Paths) > 0:
		return slices.ContainsFunc(step.Files, func(f effect.File) bool {
			return (r.Access == "" || r.Access == f.Access) && anyMatch(r.Paths, f, reaches) && !anyMatch(r.Except, f, covers)
		})
	case len(r.URLs) > 0:
		return slices.ContainsFunc(step.URLs, func(u effect.URL) bool {
			return anyMatch(r.URLs, u, matchURL) && !anyMatch(r.Except, u, matchURL)
		})
	case len(r.Tools) > 0:
		return anyMatch(r.Tools, step.Tool, matchName) && !anyMatch(r.Except, step.Tool, matchName)
	}
	return true
}

func anyMatch[T any](patterns []string, value T, match func(string, T) bool) bool {
	for _, pattern := range patterns {
		if match(pattern, value) {
			return true
		}
	}
	return false
}

func matchName(pattern, name string) bool { return name != "" && glob(pattern, name) }

func hasArg(alternatives string, args []string) bool {
	for pattern := range strings.SplitSeq(alternatives, "|") {
		for _, arg := range args {
			if matchArg(pattern, arg) {
				return true
			}
		}
	}
	return false
}

// matchArg finds -f in -fu and --force in --force=yes. Only one-letter options mind their case.
func matchArg(pattern, arg string) bool {
	if len(pattern) == 2 && pattern[0] == '-' && isLetter(pattern[1]) {
		for i := 1; i < len(arg) && arg[0] == '-' && isLetter(arg[i]); i++ {
			if arg[i] == pattern[1] {
				return true
			}
		}
		return false
	}
	option, _, hasValue := strings.Cut(arg, "=")
	return glob(pattern, arg) || hasValue && strings.HasPrefix(option, "-") && glob(pattern, option)
}

func isLetter(c byte) bool { return 'a' <= lower(c) && lower(c) <= 'z' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func matchURL(pattern string, u effect.URL) bool {
	want := effect.ParseURL(pattern)
	return (glob(want.Host, u.Host) || want.Host == "*."+u.Host) &&
		(want.Scheme == "" || glob(want.Scheme, u.Scheme)) &&
		(want.Port == "" || glob(want.Port, u.Port)) &&
		(want.Path == "" || walk{}.match(want.Path, u.Path))
}

// glob matches text against a pattern with * and ?, ignoring the case of ASCII letters.
func glob(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || lower(pattern[p]) == lower(text[t])):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
