package copilot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Matcher chooses the calls that an entry runs for.
type Matcher struct {
	claude  bool            // follows Claude Code's rules, and sees its tool names
	names   []string        // a Claude-style list of literal names
	pattern *regexp2.Regexp // with no names either, everything matches
}

// CompileMatcher reads a matcher as Copilot does under an event. An empty one matches everything.
func CompileMatcher(event Event, matcher string) (*Matcher, error) {
	m := &Matcher{claude: event.IsPascal() && event.Guards()}
	switch {
	case matcher == "" || m.claude && (matcher == "*" || matcher == "**"):
		return m, nil
	case m.claude && !strings.ContainsFunc(matcher, func(r rune) bool { return r != '|' && !isWord(r) }):
		m.names = strings.Split(matcher, "|")
		return m, nil
	}
	source, err := translate(matcher)
	if err != nil {
		return nil, err
	}
	if _, err := regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	if m.pattern, err = regexp2.Compile("^(?:"+source+")$", regexp2.ECMAScript); err != nil {
		return nil, err
	}
	m.pattern.MatchTimeout = time.Second
	if event.MatchField() == "" {
		m.pattern = nil
	}
	return m, nil
}

// Matches takes the value of the event's [Event.MatchField]: for a tool, its own name, such as "bash".
// A pattern that backtracks for over a second does not match.
func (m *Matcher) Matches(value string) bool {
	if m.names != nil {
		return slices.Contains(m.names, value) || slices.Contains(m.names, ClaudeName(value)) || value == "task" && slices.Contains(m.names, "Task")
	}
	if m.pattern == nil {
		return true
	}
	if m.claude {
		value = ClaudeName(value)
	}
	matched, _ := m.pattern.MatchString(value)
	return matched
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z'
}

// translate refuses the syntax that regexp2 has and JavaScript lacks, and respells what the two read differently.
func translate(pattern string) (string, error) {
	var out strings.Builder
	inClass := false
	for i := 0; i < len(pattern); i++ {
		c, rest := pattern[i], pattern[i+1:]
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
		case c == '(' && strings.HasPrefix(rest, "?") && strings.IndexAny(rest[1:], ":=!<") != 0:
			return "", fmt.Errorf("JavaScript has no group that starts with (%.2s", rest)
		case strings.IndexByte("*+?", c) >= 0 && strings.HasPrefix(rest, "+"):
			return "", fmt.Errorf("JavaScript has no %c+", c)
		case (c == '^' || c == '$') && strings.IndexAny(rest, "*+?") == 0:
			return "", fmt.Errorf("%c cannot be repeated", c)
		}
		out.WriteByte(c)
	}
	return out.String(), nil
}
