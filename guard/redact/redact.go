// Package redact removes secrets from text before it is logged.
//
// It knows secrets by their shape, such as a GitHub token, and by their place,
// such as the value of --password. It makes one pass and compiles no regular
// expression, since the guard starts anew for every tool call.
package redact

import "strings"

// Mask takes the place of a secret.
const Mask = "[REDACTED]"

// Text returns text with every secret that it recognises masked.
func Text(text string) string {
	var out strings.Builder
	s := scanner{text: text}
	kept := 0
	for at := 0; at < len(text); {
		end := span(text, at, isWord)
		if end == at {
			if strings.IndexByte("\n;|&", text[at]) >= 0 && (at == 0 || text[at-1] != '\\') {
				s.passwordOption = ""
			}
			at++
			continue
		}
		if from, to := s.secret(at, end); from < to && !isReference(text[from:to]) {
			out.WriteString(text[kept:from] + Mask)
			kept, end = to, max(end, to)
		}
		at = end
	}
	if kept == 0 {
		return text
	}
	return out.String() + text[kept:]
}

type scanner struct {
	text           string
	passwordOption string // the short option by which the current program takes a password
}

// secret returns the bounds of the secret that the word text[at:end] is, or announces. They never start before at.
func (s *scanner) secret(at, end int) (from, to int) {
	word, rest := s.text[at:end], s.text[end:]
	name := strings.ToLower(word)
	if option := passwordOption(name); option != "" {
		s.passwordOption = option
	}
	switch {
	case word == "-----BEGIN":
		return s.privateKey(end)
	case isToken(word):
		return at, span(s.text, end, isTokenPart)
	case strings.HasPrefix(rest, "://"):
		return s.userInfo(end + len("://"))
	case (name == "hooks.slack.com" || name == "discord.com") && (strings.HasPrefix(rest, "/services/") || strings.HasPrefix(rest, "/api/webhooks/")):
		return end + 1, span(s.text, end, isTokenPart)
	case name == "bearer":
		if from, to = s.value(span(s.text, end, isBlank), false); from > end && to-from >= 12 {
			return from, to
		}
		return 0, 0
	case word == "-u" || word == "-U" || word == "--user" || word == "--proxy-user":
		return s.userPassword(end)
	case s.passwordOption != "" && strings.HasPrefix(word, s.passwordOption):
		return s.shortOption(at + len(s.passwordOption))
	case isSecretName(name):
		return s.assigned(name, end)
	}
	return 0, 0
}

// assigned finds the value in NAME=VALUE, "name": "VALUE", Name: VALUE, --name VALUE and "password is VALUE".
func (s *scanner) assigned(name string, end int) (from, to int) {
	at := span(s.text, end, func(c byte) bool { return c == '"' || c == '\'' || c == '\\' || c == ']' })
	at = span(s.text, at, isBlank)
	separator := span(s.text, at, func(c byte) bool { return c == '=' || c == ':' })
	switch {
	case separator > at:
		if s.text[at:separator] != "=" || at > end { // NAME= followed by a space is empty
			separator = span(s.text, separator, isBlank)
		}
	case at == end || !isBlank(s.text[end]):
		return 0, 0
	case strings.HasPrefix(s.text[at:], "is "):
		separator = span(s.text, at+len("is"), isBlank)
	case !takesBareValue(name) || strings.HasPrefix(s.text[at:], "-"):
		return 0, 0
	}
	if strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "cookie") { // a header's value has spaces
		if from, to = s.value(separator, false); from == separator {
			to = span(s.text, from, func(c byte) bool { return c != '"' && c != '\'' && c != '\n' })
		}
		return from, to
	}
	return s.value(separator, s.inQuery(end-len(name)))
}

func (s *scanner) inQuery(at int) bool { return at > 0 && (s.text[at-1] == '?' || s.text[at-1] == '&') }

// value returns the bounds of the quoted or bare value at an offset, within its quotes.
func (s *scanner) value(at int, inQuery bool) (from, to int) {
	for _, quote := range [...]string{`\"`, `"`, `'`} {
		if !strings.HasPrefix(s.text[at:], quote) {
			continue
		}
		from = at + len(quote)
		for to = from; to < len(s.text) && !strings.HasPrefix(s.text[to:], quote); to++ {
			if s.text[to] == '\\' && quote == `"` {
				to++
			}
		}
		return from, min(to, len(s.text))
	}
	for to = at; to < len(s.text); to++ {
		c := s.text[to]
		// A bare password may hold ; or &, which end a command only before a space.
		ends := (c == ';' || c == '&' || c == ',') && (inQuery || to+1 == len(s.text) || s.text[to+1] <= ' ' || s.text[to+1] == '&')
		if c <= ' ' || c == '"' || c == '\'' || ends {
			break
		}
		if c == '\\' {
			to++
		}
	}
	return at, min(to, len(s.text))
}

func (s *scanner) shortOption(at int) (from, to int) {
	if at = span(s.text, at, isBlank); strings.HasPrefix(s.text[at:], "-") {
		return 0, 0
	}
	return s.value(at, false)
}

// userPassword finds the password in curl's -u USER:PASSWORD, and leaves docker's -u 1000:1000.
func (s *scanner) userPassword(end int) (from, to int) {
	if s.passwordOption != "-u" {
		return 0, 0
	}
	from, to = s.value(span(s.text, end, func(c byte) bool { return isBlank(c) || c == '=' }), false)
	if colon := strings.IndexByte(s.text[from:to], ':'); colon >= 0 && from+colon+1 < to {
		from += colon + 1
	}
	return from, to // with no password, the user is often a token
}

// userInfo finds the password in scheme://USER:PASSWORD@host. A long USER alone is a token.
func (s *scanner) userInfo(at int) (from, to int) {
	const window, longestUser = 512, 19
	near := s.text[:min(len(s.text), at+window)]
	address := s.text[at:span(near, at, func(c byte) bool { return c > ' ' && c != '"' && c != '\'' })]
	authority, _, _ := strings.Cut(address, "/")
	user, password, hasColon := strings.Cut(authority, ":")
	end := strings.LastIndexByte(authority, '@')
	if end < 0 && hasColon && strings.Trim(password, "0123456789") != "" && !strings.HasPrefix(user, "[") {
		end = strings.IndexByte(address, '@') // a password with a slash in it
	}
	switch {
	case end < 0:
		return 0, 0
	case min(len(user), end) > longestUser:
		return at, at + end
	}
	return at + len(user) + 1, at + end
}

// privateKey finds the body of a PEM private key, to the end of the text if that is cut short.
func (s *scanner) privateKey(end int) (from, to int) {
	const longestLabel = 40
	label, _, whole := strings.Cut(s.text[end:min(len(s.text), end+longestLabel)], "-----")
	if !whole || !strings.Contains(label, "PRIVATE KEY") {
		return 0, 0
	}
	from = end + len(label) + len("-----")
	body, _, _ := strings.Cut(s.text[from:], "-----END")
	return from, from + len(body)
}

// isReference reports whether a value only names where a secret is kept, as $TOKEN or Bearer ${TOKEN} do.
func isReference(value string) bool {
	for _, scheme := range [...]string{"Bearer ", "Basic ", "token "} {
		value = strings.TrimPrefix(value, scheme)
	}
	name, ok := strings.CutPrefix(value, "$")
	name = strings.TrimPrefix(strings.Trim(name, "{}"), "env:")
	return ok && name != "" && name[0] >= 'A' && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

func span(text string, at int, in func(byte) bool) int {
	for at < len(text) && in(text[at]) {
		at++
	}
	return at
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func isWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.'
}

func isTokenPart(c byte) bool { return isWord(c) || c == '/' || c == '+' || c == '=' }
