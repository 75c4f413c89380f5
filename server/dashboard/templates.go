package dashboard

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"count": count, "counted": counted, "moment": moment, "relative": relative, "join": strings.Join, "change": change,
		"argument": argument, "commit": commit, "meaning": meaning, "blocked": blocked, "example": example, "isOther": isOther,
		"short":  func(id any) string { return bundle.Digest(fmt.Sprint(id)).Short() },
		"plus":   func(a, b int) int { return a + b },
		"list":   func(items ...any) []any { return items },
		"states": attest.States, "systems": bundle.Systems, "system": bundle.OS.Title,
	}).ParseFS(files, "templates/*.html"))
})

func count(n any) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

// counted is a count with its noun.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04 UTC") }

// relative says roughly how far a time is from now.
func relative(t time.Time) string {
	const day = 24 * time.Hour
	distance := time.Until(t).Abs()
	var amount string
	switch {
	case distance < time.Minute:
		return "just now"
	case distance < 2*time.Hour:
		amount = fmt.Sprintf("%d min", distance/time.Minute)
	case distance < 2*day:
		amount = fmt.Sprintf("%d hours", distance/time.Hour)
	default:
		amount = count(int64(distance/day)) + " days"
	}
	if time.Until(t) > 0 {
		return "in " + amount
	}
	return amount + " ago"
}

// change returns the style of a line of a difference. A field's sign is in the third column, and a file line's in the seventh.
func change(line string) string {
	for sign, style := range map[string]string{"+": "added", "-": "removed", "~": "changed"} {
		if strings.HasPrefix(line, "  "+sign) || strings.HasPrefix(line, "      "+sign) {
			return style
		}
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// argument returns text for a command that the reader will paste, or a placeholder if some shell could act on it.
func argument(placeholder, text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return placeholder
}

// commit shortens a commit's hash, and keeps what follows it, such as -dirty.
func commit(text string) string {
	hash, _, _ := strings.Cut(text, "-")
	return hash[:min(len(hash), 12)] + text[len(hash):]
}

// meaning explains a state.
func meaning(state attest.State) string {
	return map[attest.State]string{
		attest.Unenrolled: "In the device list, with no enrolled device.",
		attest.Silent:     "Not heard from for too long, so what it runs now is unknown.",
		attest.Failed:     "Could not install what it should run.",
		attest.Drifted:    "What it read back differs from the signed release.",
		attest.Conflict:   "Another source holds or outranks the policy's settings.",
		attest.Pending:    "Does not have the newest release yet.",
		attest.Excepted:   "Matches its release, under a signed exception or grant.",
		attest.Compliant:  "Matches what was signed for it.",
	}[state]
}
