// Package duration reads a length of time as people write it, the same in flags, policy.yaml and the device's configuration.
package duration

import (
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

var units = strings.NewReplacer("days", "d", "day", "d", "hours", "h", "hour", "h",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "seconds", "s", "second", "s")

// Parse reads such as "90s", "1h30m", "2d" or "4 Hours". It refuses a negative length, and any number but 0 without a unit.
func Parse(text string) (length time.Duration, ok bool) {
	text = units.Replace(strings.Join(strings.Fields(strings.ToLower(text)), ""))
	var days uint64
	if number, rest, found := strings.Cut(text, "d"); found {
		var err error
		if days, err = strconv.ParseUint(number, 10, 16); err != nil {
			return 0, false
		}
		if text = rest; rest == "" {
			text = "0"
		}
	}
	rest, err := time.ParseDuration(text)
	length = time.Duration(days)*Day + rest
	return length, err == nil && rest >= 0 && length >= 0
}
