package dashboard

import (
	"fmt"
	"html/template"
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
		"count": count, "moment": moment, "relative": relative, "join": strings.Join, "change": change,
		"short":  func(id any) string { return bundle.Digest(fmt.Sprint(id)).Short() },
		"list":   func(items ...any) []any { return items },
		"states": attest.States, "systems": bundle.Systems, "system": bundle.OS.Title,
	}).ParseFS(files, "templates/*.html"))
})

func count(n any) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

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

// change returns the style of a line of a difference.
func change(line string) string {
	for sign, style := range map[string]string{"+": "added", "-": "removed", "~": "changed"} {
		if strings.HasPrefix(strings.TrimLeft(line, " "), sign) {
			return style
		}
	}
	return ""
}
