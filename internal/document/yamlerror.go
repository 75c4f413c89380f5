package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/policyd/internal/finding"
)

var (
	lineBreak       = regexp.MustCompile(`\r\n?`)
	yamlErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// misplacedEntry matches what the parser says of a key or list item in the wrong column, among other faults.
	misplacedEntry = regexp.MustCompile(`expected key|expected '-' indicator|expected <document start>|not allowed in this context`)
	startsEntry    = regexp.MustCompile(`^(- |[^\s:]+:(\s|$))`)
)

// reportYAMLError names the line at fault. The parser's own number is where the enclosing block starts.
func reportYAMLError(file string, text []byte, err error, found *finding.List) {
	at, cause := finding.Start(file), yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "exceeded max depth") {
		tooDeep(at, found)
		return
	}
	text = lineBreak.ReplaceAll(text, []byte("\n"))
	lines := slices.Collect(bytes.Lines(text))
	at.Line = faultyLine(lines)
	line := lines[at.Line-1]
	entry := bytes.TrimLeft(line, " \t")
	indent := line[:len(line)-len(entry)]
	at.Column = len(indent) + 1
	switch {
	case bytes.HasPrefix(entry, []byte("```")):
		start := len(bytes.Join(lines[:at.Line-1], nil)) + len(indent)
		reportPasted(file, text, start, start+1, found)
	case bytes.ContainsRune(indent, '\t'):
		found.Error(at, CodeSyntax, "indent with spaces, not tabs", "the line is indented with a tab")
	case misplacedEntry.MatchString(cause) && startsEntry.Match(entry) && parseError(entry) == "":
		found.Error(at, CodeSyntax, `line it up with the keys or items that it belongs with, and check that the key above has its ":"`,
			"the line's indentation does not fit the lines above it")
	default:
		found.Error(at, CodeSyntax, `write "key: value", close each quote and bracket, and put single quotes around a value that has a backslash, ": " or " #", or starts with punctuation`,
			"the file is not valid YAML: %.200s", cause)
	}
}

// faultyLine returns the fewest leading lines that fail as the whole file does.
func faultyLine(lines [][]byte) int {
	failure := func(count int) string {
		// For a block on the first line, the parser's message gives another number, which changes with count.
		return parseError(append([]byte("\n"), bytes.Join(lines[:count], nil)...))
	}
	whole := failure(len(lines))
	return 1 + sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

// parseError returns "" for valid YAML.
func parseError(text []byte) string {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return ""
		} else if err != nil {
			return err.Error()
		}
	}
}
