package shell

import (
	"strings"

	"example.com/policyd/bundle"
)

// PowerShell reads a command that starts in dir. It splits calls and words, and does not check syntax.
func PowerShell(text, dir string) *Command {
	c := &Command{dir: dir}
	c.readPowerShell(text)
	return c
}

type psWord struct {
	text   string
	quoted bool
}

func (c *Command) readPowerShell(text string) {
	calls, variables := splitPowerShell(text), map[string]string{}
	if c.depth == 0 {
		c.Simple = len(calls) == 1
	}
	for _, words := range calls {
		argv := make([]string, len(words))
		for i, word := range words {
			argv[i] = word.text
			if end := strings.IndexAny(word.text+"/", `/\`); variables[word.text[:end]] != "" && len(word.text) < MaxLength/8 {
				argv[i] = variables[word.text[:end]] + word.text[end:]
			}
		}
		c.Words = append(c.Words, argv...)
		if len(argv) > 2 && argv[1] == "=" {
			if len(argv) == 3 && len(argv[2]) < MaxLength/8 {
				variables[words[0].text] = argv[2]
			}
			argv, words = argv[2:], words[2:]
		} else if words[0].quoted && IsScript(argv[0]) && strings.HasPrefix(argv[0], bundle.PolicyDirVar) && c.Simple {
			c.Printed = append(c.Printed, argv[0])
		}
		c.powerShellCall(argv, words[0].quoted)
	}
}

func (c *Command) powerShellCall(argv []string, quoted bool) {
	switch {
	case quoted && IsScript(argv[0]) && IsRelative(argv[0]): // what follows a parenthesis, as in Join-Path (...) 'x.ps1'
		c.call(argv[:1])
	case quoted:
	case argv[0] == "&" || argv[0] == ".":
		c.call(argv[1:])
	case strings.EqualFold(argv[0], "Join-Path") && len(argv) > 2 && IsScript(argv[len(argv)-1]):
		c.call([]string{strings.Join(argv[1:], "/")})
	default:
		c.call(argv)
	}
}

func splitPowerShell(text string) (calls [][]psWord) {
	var words []psWord
	var word strings.Builder
	started, quoted := false, false
	endWord := func() {
		if started {
			words = append(words, psWord{word.String(), quoted})
		}
		word.Reset()
		started, quoted = false, false
	}
	text += "\n"
	for i := 0; i < len(text); i++ {
		switch c, rest := text[i], text[i:]; {
		case c == '\'' || c == '"':
			inside := quotedText(rest)
			word.WriteString(inside)
			i, quoted, started = i+len(inside)+1, quoted || !started, true
		case strings.HasPrefix(rest, "${"):
			variable, _, _ := strings.Cut(rest, "}")
			word.WriteString(variable + "}")
			i, started = i+len(variable), true
		case c == '#' && !started:
			i += strings.IndexByte(rest, '\n') - 1
		case strings.IndexByte(";|\n(){}", c) >= 0 || strings.HasPrefix(rest, "&&") || c == '&' && i > 0 && text[i-1] == '&':
			if endWord(); len(words) > 0 {
				calls, words = append(calls, words), nil
			}
		case c == '&' && !started:
			words = append(words, psWord{text: "&"})
		case c == ' ' || c == '\t' || c == '\r':
			endWord()
		default:
			word.WriteByte(c)
			started = true
		}
	}
	return calls
}

// quotedText returns what stands between the quote that text starts with and its partner.
func quotedText(text string) string {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == text[0]:
			return text[1:i]
		case text[i] == '`' && text[0] == '"':
			i++
		}
	}
	return text[1:]
}
