package store

import (
	"cmp"
	"strings"
	"unicode"

	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
)

// An event's terms are lines of FIELD=VALUE, and last its text. A search is a list of strings that they must contain.
const (
	termEnd   = "\n"
	textField = "\x1f"
	// listedTerm marks the events that a search finds without naming a kind.
	listedTerm = "listed=yes"
	// maxName bounds a value that a term or a summary takes from an event.
	maxName = 200
)

// plain gives text the one form in which it is compared: lower case, with a space for each control character.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return unicode.ToLower(r)
	}, text)
}

func plainName(text string) string { return plain(text[:min(len(text), maxName)]) }

type termList []string

func (l *termList) add(field, value string) {
	if value != "" {
		*l = append(*l, field+"="+plainName(value))
	}
}

func termsOf(e *api.Event) string {
	var terms termList
	if e.Kind != event.MCPUse && e.ResultOf == "" {
		terms = append(terms, listedTerm)
	}
	terms.add("id", e.ID)
	terms.add("kind", string(e.Kind))
	terms.add("user", e.Person())
	if _, name, hasDomain := strings.Cut(e.User, `\`); hasDomain {
		terms.add("user", name)
	}
	terms.add("device", e.Device)
	terms.add("device", e.DeviceName)
	terms.add("group", e.Group)
	terms.add("client", e.Client)
	terms.add("session", e.Session)
	terms.add("server", e.Server)
	if e.Kind == event.Tool || e.Decision != "" {
		terms.add("verdict", string(cmp.Or(e.Decision, api.NoVerdict)))
	}
	for _, match := range e.Matches {
		terms.add("rule", match.Rule)
	}
	text := append(append([]string{e.Tool, e.Command, e.Args, e.Prompt}, e.Paths...), e.URLs...)
	return termEnd + strings.Join(terms, termEnd) + termEnd + textField + plain(strings.Join(text, " "))
}

// asksForRuleAction reports whether a filter's verdict is that of its rule, as summaries count it. Another rule may have decided the call.
func asksForRuleAction(f api.EventFilter) bool {
	return f.Rule != "" && f.Verdict != "" && f.Verdict != api.NoVerdict
}

// wantedTerms leaves out a filter's text and device.
func wantedTerms(f api.EventFilter) (terms termList) {
	terms.add("id", f.ID)
	terms.add("session", f.Session)
	terms.add("user", f.User)
	terms.add("rule", f.Rule)
	terms.add("server", f.Server)
	terms.add("group", f.Group)
	if !asksForRuleAction(f) {
		terms.add("verdict", string(f.Verdict))
	}
	terms.add("client", f.Client)
	terms.add("kind", string(f.Kind))
	return terms
}

var likeEscaper = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// likePatterns returns what an event's terms must be LIKE, with ! as the escape.
func likePatterns(terms termList, text string) (patterns []string) {
	for _, term := range terms {
		patterns = append(patterns, "%"+termEnd+likeEscaper.Replace(term)+termEnd+"%")
	}
	if text != "" {
		patterns = append(patterns, "%"+textField+"%"+likeEscaper.Replace(text)+"%")
	}
	return patterns
}
