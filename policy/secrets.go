package policy

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/guard/redact"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/textfile"
	"example.com/policyd/policy/folder"
)

// secretIn returns the offset of the first value that the audit log would redact and that is plausible, or -1.
// It passes over tokens, which are errors unless they are public.
func secretIn(text string, plausible func(from string) bool) int {
	text = redact.WithoutTokens(text)
	offset := 0
	for i, kept := range strings.Split(redact.Text(text), redact.Mask) {
		skipped := strings.Index(text[offset:], kept)
		if kept == "" && i > 0 || skipped < 0 {
			break
		}
		if offset += skipped + len(kept); offset < len(text) && plausible(text[offset:]) {
			return offset
		}
	}
	return -1
}

var randomWord = regexp.MustCompile(`^\s*(Bearer |Basic |token )?([\w+/=.-]{16,})($|[^\w+/=.(\[-])`)

// looksRandom tells a key from the names and patterns that scripts have in the same places.
func looksRandom(from string) bool {
	match := randomWord.FindStringSubmatch(from[:min(len(from), 1000)])
	return match != nil && strings.ContainsAny(match[2], "0123456789")
}

// checkTokens refuses each token of a known shape that policy.yaml does not call public.
func (c *compiler) checkTokens(text string, position func(offset int) finding.Position, found *finding.List) {
	const mostReported = 10
	reported := 0
	for offset, token := range redact.Tokens(text) {
		if slices.ContainsFunc(c.config.Public, func(public document.Text) bool { return strings.Contains(public.Value, token) }) {
			continue
		}
		found.Error(position(offset), CodeToken, "revoke it, and have the hook or server get one at run time; if every employee may have it, list the value under public in policy.yaml",
			"the value that starts %q is a token or key, and every user of every device could read it", token[:4])
		if reported++; reported == mostReported {
			return
		}
	}
}

// checkFileForTokens searches a file that goes to devices.
func (c *compiler) checkFileForTokens(file *folder.File) {
	if text, err := textfile.Decode(file.Data); err == nil && bytes.IndexByte(text, 0) < 0 {
		c.checkTokens(string(text), func(offset int) finding.Position { return document.PositionOf(file.Name, text, offset) }, &c.found)
	} else {
		c.checkTokens(embeddedText(file.Data), func(int) finding.Position { return finding.Start(file.Name) }, &c.found)
	}
}

// embeddedText returns the runs of ASCII in a binary file that are long enough to be a token, one to a line.
// Their characters may take one byte, or two as in UTF-16.
func embeddedText(data []byte) string {
	const shortest = 16
	var text []byte
	for _, pass := range []struct{ start, width int }{{0, 1}, {0, 2}, {1, 2}} {
		run := len(text)
		for i := pass.start; i < len(data); i += pass.width {
			switch c := data[i]; {
			case (' ' <= c && c <= '~' || c == '\n' || c == '\r') && (pass.width == 1 || i+1 == len(data) || data[i+1] == 0):
				text = append(text, c)
			case len(text)-run < shortest:
				text = text[:run]
			default:
				text = append(text, '\n')
				run = len(text)
			}
		}
		text = append(text, '\n')
	}
	return string(text)
}

// checkSecrets looks at a string of a hook or a setting, and at the key that it stands under.
func (c *compiler) checkSecrets(key string, value *document.Node, found *finding.List) {
	c.checkTokens(value.Text, func(int) finding.Position { return value.At }, found)
	literal := func(from string) bool {
		word, _, _ := strings.Cut(strings.TrimPrefix(from, "Bearer "), " ")
		return len(word) >= 6 && !strings.ContainsAny(word, `$*[(|\`) && word[0] != '/' || looksRandom(from)
	}
	if secretIn(key+": "+value.Text, literal) >= 0 {
		reportSecret(value.At, found)
	}
}

func reportSecret(at finding.Position, found *finding.List) {
	found.Warn(at, CodeSecret, "have the hook get it at run time, or use a credential that is safe for every employee to see", "this looks like a secret, and every user of every device can read it")
}
