package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a flag's value that also takes whole days, as in "30d".
type Duration time.Duration

// Set parses a positive duration.
func (d *Duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		value = time.Duration(days) * day
	}
	if err != nil || value <= 0 {
		return errors.New("write a positive time with its unit, such as 90s, 15m, 12h or 30d")
	}
	*d = Duration(value)
	return nil
}

func (d *Duration) String() string {
	value := time.Duration(*d)
	if value > 0 && value%day == 0 {
		return strconv.Itoa(int(value/day)) + "d"
	}
	return value.String()
}

// Type names the value in help.
func (*Duration) Type() string { return "duration" }
