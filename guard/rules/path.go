package rules

import (
	"cmp"
	"path"
	"strings"

	"example.com/policyd/guard/effect"
	"example.com/policyd/internal/slashpath"
)

// PathPattern turns a path as an admin writes it into the form of [Rule.Paths].
// One that starts at neither the root, a drive nor ~ matches in every folder.
func PathPattern(pattern string) string {
	pattern = strings.ToLower(strings.ReplaceAll(pattern, `\`, "/"))
	for _, home := range []string{"$home", "${home}", "%userprofile%", "$env:userprofile"} {
		if slashpath.Within(pattern, home) {
			pattern = "~" + pattern[len(home):]
		}
	}
	if strings.HasSuffix(pattern, "/**") { // a folder covers its content anyway
		pattern = strings.TrimSuffix(pattern, "**")
	}
	for pattern = path.Clean(pattern); strings.Contains(pattern, "**/**"); {
		pattern = strings.ReplaceAll(pattern, "**/**", "**")
	}
	if drive, _ := effect.SplitVolume(pattern); drive != "" || pattern[0] == '/' || slashpath.Within(pattern, "~") {
		return effect.Canonical(pattern)
	}
	return "**/" + strings.TrimPrefix(pattern, "**/")
}

// covers reports whether a file is what the pattern names, or lies below it.
func covers(pattern string, f effect.File) bool { return walk{}.file(pattern, f) }

// reaches also counts a wildcard that could name it, and a whole folder that holds it.
func reaches(pattern string, f effect.File) bool {
	w := walk{wildcards: true}
	switch {
	case f.Access != effect.Write && isBroad(f):
		w.wildcards = false
	case f.Tree && f.Access == effect.Write:
		w.below = len(pattern)
	case f.Tree:
		w.below = 1
	}
	return w.file(pattern, f)
}

// isBroad reports whether a path is all of a home or of a folder like /etc. Searching that is not aimed at any one file.
func isBroad(f effect.File) bool {
	_, rest := effect.SplitVolume(cmp.Or(f.OnDrive, f.Path))
	return strings.TrimRight(f.InHome, "/*") == "~" || strings.Count(strings.TrimRight(rest, "/*"), "/") <= 1
}

// walk compares a pattern and a path, name by name.
type walk struct {
	wildcards bool // the path's own wildcards count
	below     int  // how many names of the pattern may lie beyond the path's end
}

func (w walk) file(pattern string, f effect.File) bool {
	if strings.HasPrefix(pattern, "~") {
		return f.InHome != "" && w.match(pattern, f.InHome)
	}
	return w.match(pattern, f.Path) || f.OnDrive != "" && w.match(pattern, f.OnDrive)
}

func (w walk) match(pattern, name string) bool {
	for pattern != "" {
		want, wantRest, _ := strings.Cut(pattern, "/")
		if want == "**" {
			return wantRest == "" || w.anywhere(wantRest, name)
		}
		if name == "" {
			return strings.Count(pattern, "/") < w.below
		}
		got, rest, _ := strings.Cut(name, "/")
		if !glob(want, got) && (!w.wildcards || !couldName(got, want)) {
			return false
		}
		pattern, name = wantRest, rest
	}
	return true
}

// anywhere matches what follows a **. A wildcard must start with half of its first name, or `cat *` would meet every such pattern.
func (w walk) anywhere(pattern, name string) bool {
	want, wantRest, _ := strings.Cut(pattern, "/")
	for name != "" {
		var got string
		got, name, _ = strings.Cut(name, "/")
		spelled := strings.IndexAny(got, "*?")
		if got != "" && (glob(want, got) || w.wildcards && 2*spelled >= len(want) && couldName(got, want)) && w.match(wantRest, name) {
			return true
		}
	}
	return false
}

// couldName reports whether the shell could expand a wildcard to name. It skips dot files unless asked.
func couldName(wildcard, name string) bool {
	return strings.ContainsAny(wildcard, "*?") && (wildcard[0] == '.' || !strings.HasPrefix(name, ".")) && glob(wildcard, name)
}
