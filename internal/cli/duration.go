package cli

import (
	"errors"
	"strconv"
	"time"

	"example.com/policyd/internal/duration"
)

// Duration is a flag's value that also takes whole days, as in "30d".
type Duration time.Duration

// Set parses a positive duration.
func (d *Duration) Set(text string) error {
	value, ok := duration.Parse(text)
	if !ok || value == 0 {
		return errors.New("write a positive time with its unit, such as 90s, 15m, 12h or 30d")
	}
	*d = Duration(value)
	return nil
}

func (d *Duration) String() string {
	value := time.Duration(*d)
	if value > 0 && value%duration.Day == 0 {
		return strconv.Itoa(int(value/duration.Day)) + "d"
	}
	return value.String()
}

// Type names the value in help.
func (*Duration) Type() string { return "duration" }
