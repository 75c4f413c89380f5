//go:build !darwin

package service

import (
	"log/slog"
	"strings"
)

// levelSink is a log that keeps each message's time and level itself.
type levelSink func(level slog.Level, message string) error

func (sink levelSink) handler(options *slog.HandlerOptions) slog.Handler {
	return slog.NewTextHandler(sink, &slog.HandlerOptions{
		Level: options.Level,
		ReplaceAttr: func(groups []string, attr slog.Attr) slog.Attr {
			if len(groups) == 0 && attr.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return attr
		},
	})
}

// Write takes one record from the text handler, which starts it with the level.
func (sink levelSink) Write(record []byte) (int, error) {
	name, message, _ := strings.Cut(strings.TrimPrefix(string(record), slog.LevelKey+"="), " ")
	var level slog.Level
	_ = level.UnmarshalText([]byte(name))
	return len(record), sink(level, strings.TrimSuffix(message, "\n"))
}
