package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/admin"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/server/api"
)

// maxSubject is how many characters of a command a table shows.
const maxSubject = 160

func shortened(text string) string {
	if runes := []rune(text); len(runes) > maxSubject {
		return string(runes[:maxSubject]) + "…"
	}
	return text
}

// whatHappened says what an event is about, with its kind unless it is a tool call.
func whatHappened(e *api.Event) string {
	switch e.Kind {
	case event.Tool:
		return e.Subject()
	case event.Loss:
		return fmt.Sprintf("(%s lost: %s)", display.Count(int(e.DroppedBefore), "event"), e.Cause)
	case event.NotListening:
		return fmt.Sprintf("(policyd was not listening for %s)", e.Time.Sub(e.Since).Round(time.Second))
	}
	return strings.TrimSpace(fmt.Sprintf("(%s) %s", e.Kind, e.Subject()))
}

func ruleNamesOf(e *api.Event) string {
	var names []string
	for _, match := range e.Matches {
		if match.Grant != "" {
			match.Rule += " (granted)"
		}
		names = append(names, match.Rule)
	}
	return strings.Join(names, ",")
}

// deviceNamer names the devices of some events. Those that share a name, or have none, also get their id.
func deviceNamer(events []api.Event) func(*api.Event) string {
	ids, shared := map[string]string{}, map[string]bool{"": true}
	for i := range events {
		e := &events[i]
		if id, seen := ids[e.DeviceName]; seen && id != e.Device {
			shared[e.DeviceName] = true
		}
		ids[e.DeviceName] = e.Device
	}
	return func(e *api.Event) string {
		if shared[e.DeviceName] {
			return strings.TrimSpace(e.DeviceName + " " + admin.ShortID(e.Device))
		}
		return e.DeviceName
	}
}

func writeEventTable(w io.Writer, events []api.Event, header bool) error {
	table, deviceOf := display.NewTable(w), deviceNamer(events)
	defer table.Flush()
	if header && len(events) > 0 {
		table.Row("TIME", "ID", "USER", "DEVICE", "CLIENT", "VERDICT", "OUTCOME", "RULE", "WHAT")
	}
	for i := range events {
		e := &events[i]
		table.Row(display.Time(e.Time), e.ID, cmp.Or(e.Person(), "-"), deviceOf(e), shortened(cmp.Or(e.Client, "-")),
			shortened(string(cmp.Or(e.Decision, "-"))), cmp.Or(e.Outcome, "-"), shortened(cmp.Or(ruleNamesOf(e), "-")), shortened(whatHappened(e)))
	}
	return nil
}

var eventFields = []string{
	"time", "id", "kind", "user", "device", "device_id", "group", "client", "session", "verdict", "outcome", "rules", "tool", "cwd", "what", "truncated",
}

func eventValues(e *api.Event) []string {
	return []string{
		e.Time.UTC().Format(time.RFC3339), e.ID, string(e.Kind), e.Person(), e.DeviceName, e.Device, e.Group, e.Client, e.Session,
		string(e.Decision), string(e.Outcome), ruleNamesOf(e), e.Tool, e.Dir, whatHappened(e), strconv.FormatBool(e.Truncated),
	}
}

func writeEventDetails(w io.Writer, events []api.Event, _ bool) error { //nolint:unparam // one of several formats
	for i := range events {
		table := display.NewTable(w)
		for field, value := range eventValues(&events[i]) {
			if value != "" {
				table.Row(eventFields[field], value)
			}
		}
		table.Flush()
	}
	return nil
}

func writeEventCSV(w io.Writer, events []api.Event, header bool) error {
	var rows [][]string
	if header {
		rows = append(rows, eventFields)
	}
	for i := range events {
		cells := eventValues(&events[i])
		for j, cell := range cells {
			cells[j] = display.Cell(cell)
		}
		rows = append(rows, cells)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func writeEventLines(w io.Writer, events []api.Event, _ bool) error {
	for i := range events {
		if _, err := fmt.Fprintln(w, plainjson.Line(events[i])); err != nil {
			return err
		}
	}
	return nil
}

// writeCoverage says what an answer cannot speak for. A later page has no coverage.
func writeCoverage(w io.Writer, c api.Coverage) {
	if c.Until.IsZero() {
		return
	}
	if !c.Since.Before(c.Until) {
		fmt.Fprintf(w, "\nThis covers nothing: the server keeps no events from before %s.\n", display.Time(c.Since))
		return
	}
	fmt.Fprintf(w, "\nThis covers %s to %s. Uploads now from %s: %d every call, %d only calls that meet a rule, %d nothing.\n",
		display.Time(c.Since), display.Time(c.Until), display.Count(c.Devices, "active device"), c.All, c.Matches, c.Devices-c.All-c.Matches)
	for _, gap := range []struct {
		devices int
		text    string
	}{
		{c.Ungoverned, "had a coding agent that the policy does not govern, whose calls may not be recorded; see policyctl status"},
		{c.Late, "did not upload like that for the whole period; calls before " + display.Time(c.LateUntil) + " may be missing"},
		{c.Behind, "may have events yet to send"},
		{c.Capped, "sent too much, and must wait to send more"},
		{c.Lossy, "lost events; see policyctl events --kind loss"},
		{c.Interrupted, "had policyd stopped or the machine off for a time; see policyctl events --kind not-listening"},
	} {
		if gap.devices > 0 {
			fmt.Fprintf(w, "  %s %s\n", display.Count(gap.devices, "device"), gap.text)
		}
	}
	if c.Devices > 0 && c.All+c.Matches == 0 {
		fmt.Fprintln(w, "To get events, set audit: {upload: matches} or {upload: all} in guard.yaml.")
	}
}
