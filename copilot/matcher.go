package copilot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Matcher chooses the calls that an entry runs for.
type Matcher struct {
	claude  bool        // follows Claude Code's rules, and sees its tool names
	names   []string    // for a matcher that is only a list of names
	pattern *expression // with no names either, everything matches
}

// CompileMatcher reads a matcher as Copilot does under an event. An empty one matches everything.
func CompileMatcher(event Event, matcher string) (*Matcher, error) {
	m := &Matcher{claude: event.IsPascal()}
	switch {
	case matcher == "" || event.MatchField() == "" || m.claude && (matcher == "*" || matcher == "**"):
		return m, nil
	case !strings.ContainsFunc(matcher, func(r rune) bool { return !isWord(r) && r != '|' && (r != '-' || m.claude) }):
		m.names = strings.Split(matcher, "|")
		return m, nil
	}
	compile, _ := patterns.LoadOrStore(matcher, sync.OnceValues(func() (*expression, error) { return compilePattern(matcher) }))
	var err error
	if m.pattern, err = compile.(func() (*expression, error))(); err != nil {
		return nil, err
	}
	return m, nil
}

// patterns keeps each compiled expression, since every group, system and test call asks for it again.
var patterns sync.Map

type expression struct {
	*regexp2.Regexp
	timedOut atomic.Bool
}

func compilePattern(matcher string) (*expression, error) {
	source, err := translate(matcher)
	if err != nil {
		return nil, err
	}
	if _, err := regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New(cause)
	}
	whole, err := regexp2.Compile("^(?:"+source+")$", regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	whole.MatchTimeout = time.Second
	return &expression{Regexp: whole}, nil
}

// Matches takes the value of the event's [Event.MatchField]: for a tool, its own name, such as "bash".
// A pattern that has once backtracked for over a second matches nothing.
func (m *Matcher) Matches(value string) bool {
	if m.names != nil {
		return slices.Contains(m.names, value) || m.claude && (slices.Contains(m.names, ClaudeName(value)) || value == "task" && slices.Contains(m.names, "Task"))
	}
	if m.pattern == nil {
		return true
	}
	if m.claude {
		value = ClaudeName(value)
	}
	if m.pattern.timedOut.Load() {
		return false
	}
	matched, err := m.pattern.MatchString(value)
	if err != nil {
		m.pattern.timedOut.Store(true)
	}
	return matched
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z'
}

// translate refuses the syntax that regexp2 has and JavaScript lacks, and respells what the two read differently.
func translate(pattern string) (string, error) {
	var out strings.Builder
	var groups []string // the text that follows each open parenthesis
	names, inClass := map[string]bool{}, false
	for i := 0; i < len(pattern); i++ {
		c, rest := pattern[i], pattern[i+1:]
		repeated := strings.IndexAny(rest, "*+?{") == 0
		switch {
		case c == '\\' && rest != "":
			if !isWord(rune(rest[0])) || strings.IndexByte("bBcdDfknrsStuvwWx0123456789", rest[0]) >= 0 {
				out.WriteByte(c) // before any other letter, JavaScript ignores the backslash
			}
			i, c = i+1, rest[0]
		case inClass && c == '[':
			out.WriteByte('\\')
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '(':
			if err := checkGroup(rest, names); err != nil {
				return "", err
			}
			groups = append(groups, rest)
		case c == ')' && len(groups) > 0:
			if repeated && isLookbehind(groups[len(groups)-1]) {
				return "", errors.New("a lookbehind cannot be repeated")
			}
			groups = groups[:len(groups)-1]
		case (c == '^' || c == '$') && repeated, strings.IndexByte("*+?", c) >= 0 && strings.HasPrefix(rest, "+"):
			return "", fmt.Errorf("%c cannot be repeated", c)
		}
		out.WriteByte(c)
	}
	return out.String(), nil
}

func isLookbehind(group string) bool {
	return strings.HasPrefix(group, "?<=") || strings.HasPrefix(group, "?<!")
}

// checkGroup takes the text after an open parenthesis, and the group names seen so far.
func checkGroup(group string, names map[string]bool) error {
	kind, special := strings.CutPrefix(group, "?")
	if !special || strings.IndexAny(kind, ":=!") == 0 || strings.HasPrefix(kind, "i:") || isLookbehind(group) {
		return nil
	}
	name, named := strings.CutPrefix(kind, "<")
	if !named {
		return fmt.Errorf("no group starts with (%.2s", group)
	}
	name, _, _ = strings.Cut(name, ">")
	if !isIdentifier(name) || names[name] {
		return fmt.Errorf("%q cannot name this group", name)
	}
	names[name] = true
	return nil
}

// isIdentifier reports whether s is ASCII letters, digits and underscores, and starts with no digit.
func isIdentifier(s string) bool {
	return s != "" && s[0] > '9' && !strings.ContainsFunc(s, func(r rune) bool { return !isWord(r) })
}
