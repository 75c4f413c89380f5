package script

import (
	"cmp"
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxRespellings = 100

// parseShell returns a text's statements. With an error, they are those before the fault.
func (r *reader) parseShell(text string) (statements []*syntax.Stmt, err error) {
	var first error
	for range 1 + maxRespellings {
		if !r.spend(len(text)) {
			break
		}
		if statements, err = r.parseAsWritten(text); err == nil {
			return statements, nil
		}
		first = cmp.Or(first, err)
		respelled, ok := respell(text, err)
		if !ok {
			break
		}
		text = respelled
	}
	return statements, first
}

func (r *reader) parseAsWritten(text string) (statements []*syntax.Stmt, err error) {
	variant := syntax.LangBash
	if r.language == zsh {
		variant = syntax.LangZsh
	}
	for stmt, err := range syntax.NewParser(syntax.Variant(variant)).StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return statements, err
		}
		statements = append(statements, stmt)
	}
	return statements, nil
}

// respell helps the parser past the two things that it takes for arithmetic and bash need not:
// an unquoted key, as in m[app.js], and two subshells that open together, as in ((cd a) && b).
func respell(text string, fault error) (respelled string, ok bool) {
	var at int
	if parse, is := errors.AsType[syntax.ParseError](fault); is {
		at = int(parse.Pos.Offset())
	} else if language, is := errors.AsType[syntax.LangError](fault); is {
		at = int(language.Pos.Offset())
	}
	at = min(at, len(text))
	if open := strings.LastIndexByte(text[:at], '[') + 1; open > 0 {
		key, rest, closed := strings.Cut(text[open:], "]")
		if closed && at <= open+len(key) && key != "" && !strings.ContainsAny(key, "\"'`\\();&|<> \t\n") {
			return text[:open] + `"` + key + `"]` + rest, true
		}
	}
	if open := strings.LastIndex(text[:min(at+len("$(("), len(text))], "(("); open >= 0 && closesApart(text[open+1:]) {
		return text[:open] + "( (" + text[open+len("(("):], true
	}
	return "", false
}

// closesApart is bash's test: in arithmetic, the match of the parenthesis that starts the text is followed by another.
func closesApart(text string) bool {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return !strings.HasPrefix(text[i:], "))")
			}
		}
	}
	return false
}
