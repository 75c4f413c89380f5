package importer

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"example.com/policyd/bundle"
	"example.com/policyd/policy/shell"
)

// word is a stretch of a command that could be a path.
type word struct {
	start, end int
	text       string // as package shell gives it
	assigned   bool   // to a variable
	quote      func(path string) string
}

func wholeWord(text string) word {
	return word{end: len(text), text: text, quote: func(path string) string { return path }}
}

var needsNoQuotes = regexp.MustCompile(`^[\pL\pN_./+-]*$`)

// quoter writes a path bare if the original was, as a command for both shells must be.
func quoter(original, singleQuote string) func(string) string {
	return func(path string) string {
		switch plain := needsNoQuotes.MatchString(strings.TrimPrefix(path, bundle.PolicyDirVar)); {
		case plain && strings.Contains(original, `"`):
			return `"` + path + `"`
		case plain && !strings.Contains(original, "'"):
			return path
		}
		return "'" + strings.ReplaceAll(path, "'", singleQuote) + "'" // the placeholder is replaced before the shell reads it
	}
}

// bashWords lists the words of a command, and of any that it hands to a shell with -c, but not the files that it writes.
func bashWords(command string) (words []word) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	assigned, inline := map[*syntax.Word]bool{}, map[*syntax.Word]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			return node.Op == syntax.RdrIn
		case *syntax.Assign:
			assigned[node.Value] = true
		case *syntax.CallExpr:
			for i := 2; i < len(node.Args); i++ {
				option := node.Args[i-1].Lit()
				inline[node.Args[i]] = strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c")
			}
		case *syntax.Word:
			start, end := int(node.Pos().Offset()), int(node.End().Offset())
			if source := command[start:end]; inline[node] && len(node.Parts) == 1 && strings.IndexAny(source, `'"`) == 0 {
				words = append(words, inlineWords(source, start)...)
			} else if text, ok := bashText(source); ok {
				words = append(words, word{start, end, text, assigned[node], quoter(source, `'\''`)})
			}
		}
		return true
	})
	return words
}

func bashText(source string) (string, bool) {
	command, err := shell.Bash(": "+source, "", nil)
	if err != nil || len(command.Words) < 2 || strings.HasPrefix(command.Words[1], "$(git)") && !strings.Contains(source, "--show-toplevel") {
		return "", false
	}
	return command.Words[1], true
}

// inlineWords reads a quoted command, unless escapes make its text differ from its source.
func inlineWords(quoted string, offset int) (words []word) {
	if strings.Contains(quoted, `\`) {
		return nil
	}
	for _, w := range bashWords(quoted[1 : len(quoted)-1]) {
		w.start, w.end = w.start+offset+1, w.end+offset+1
		words = append(words, w)
	}
	return words
}

var powerShellWord = regexp.MustCompile(`(>\s*)?('[^']*'|"[^"]*"|(?:\$\{[^}]*\}|[^\s;|&(){}'",>])+)`)

// powerShellWords lists the words of a command, but not the files that it writes.
func powerShellWords(command string) (words []word) {
	for _, match := range powerShellWord.FindAllStringSubmatchIndex(command, -1) {
		start, end := match[4], match[5]
		w := word{start: start, end: end, text: strings.Trim(command[start:end], `'"`), quote: quoter(command[start:end], "''")}
		if open := strings.LastIndex(command[:start], "(Join-Path "); open >= 0 && depth(command[open:start]) == 1 {
			if !strings.HasPrefix(command[end:], ")") {
				continue
			}
			w.start, w.end, w.quote = open, end+1, quoter("'", "''") // the copy's path is whole, so nothing is left to join
		}
		if match[2] < 0 {
			words = append(words, w)
		}
	}
	return words
}

// depth returns how many parentheses are open at the end of text, or 0 once the first has closed.
func depth(text string) (open int) {
	for _, c := range text {
		if c == '(' {
			open++
		} else if c == ')' {
			if open--; open == 0 {
				break
			}
		}
	}
	return open
}
