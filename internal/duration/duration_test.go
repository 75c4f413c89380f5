package duration

import (
	"testing"
	"time"
)

func TestSpellings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1.5h": 90 * time.Minute, "1h30m": 90 * time.Minute, "250ms": 250 * time.Millisecond,
		"5 M": 5 * time.Minute, "4 Hours\n": 4 * time.Hour, "1 day 30 mins": Day + 30*time.Minute, "400d": 400 * Day,
	} {
		if got, ok := Parse(text); !ok || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "300", "d", "-1h", "-1d", "1d-1h", "1d5", "1h1d", "1.5d", "2w", "65536d", "65535d2562047h"} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1 day 2h3m")
	f.Fuzz(func(t *testing.T, text string) {
		length, ok := Parse(text)
		if again, _ := Parse(length.String()); ok && (length < 0 || again != length) {
			t.Errorf("%q gave %v, and that %v", text, length, again)
		}
	})
}
