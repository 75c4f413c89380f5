package report

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"text/tabwriter"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/display"
)

// What a terminal shows at most.
const (
	maxTextDevices = 50
	maxTextChanges = 10
)

// textRow leaves out devices that are in order.
func textRow(b *bytes.Buffer, d *Device, p Period) error {
	if d.section() == inOrderKey {
		return nil
	}
	cells := []string{d.Name, d.Serial, string(d.State)}
	if !p.Instant() {
		cells = append(cells, string(d.Outcome), d.complianceText())
	}
	for _, cell := range cells {
		b.WriteString(display.Text(cell) + "\t")
	}
	notes := d.Notes(3)
	if d.Owner != "" {
		notes = append(notes, "owner: "+d.Owner)
	}
	for i, note := range notes {
		if i > 0 {
			b.WriteString("\n" + strings.Repeat("\t", len(cells)))
		}
		b.WriteString(display.Text(note))
	}
	b.WriteByte('\n')
	return nil
}

func writeText(w *bufio.Writer, s *Summary, rows *spool) error {
	fmt.Fprintf(w, "Coding agent policy %s\n%s\n\n", s.Period, s.Answer())
	table := display.NewTable(w)
	for _, figure := range s.Figures() {
		table.Row(figure.Name, figure.Value)
	}
	table.Flush()

	headings := "SERIAL\tSTATE\tOUTCOME\tIN COMPLIANCE\tWHY"
	if s.Instant() {
		headings = "SERIAL\tSTATE\tWHY"
	}
	columns, section, count := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), byte(0), 0
	err := rows.each(func(key, row []byte) {
		if count++; count > maxTextDevices {
			return
		}
		if key[0] != section {
			section = key[0]
			fmt.Fprintf(columns, "\n%s\t%s\n", map[byte]string{attentionKey: "NEEDS ATTENTION", remarksKey: "WITH REMARKS"}[section], headings)
		}
		_, _ = columns.Write(row) // w's Flush reports errors
	})
	_ = columns.Flush()
	if count > maxTextDevices {
		fmt.Fprintf(w, "and %d more; the other formats list every device\n", count-maxTextDevices)
	}

	if len(s.Changes) > 0 {
		fmt.Fprintln(w)
		table = display.NewTable(w, "RELEASE", "PUBLISHED", "SIGNED BY", "CHANGE")
		for _, c := range s.Changes[max(len(s.Changes)-maxTextChanges, 0):] {
			table.Row(c.Release, stamp(c.Published), strings.Join(c.Signers, ", "), c.Description())
		}
		table.Flush()
	}
	fmt.Fprintf(w, "\n%s\n%s\n", s.Source.Basis(), s.Limits[0])
	return err
}

// Figure is one line of a report's summary.
type Figure struct{ Name, Value string }

func (s *Summary) onlyLogging() string {
	text := "the guard blocks nothing on " + display.Count(s.Fleet.OnlyLogging, "device")
	if !s.Instant() {
		text += fmt.Sprintf(" at the end, and blocked nothing for %s of the observed time", s.Fleet.Time.OnlyLogging)
	}
	return text
}

// Figures puts the fleet's numbers into words.
func (s *Summary) Figures() []Figure {
	f := &s.Fleet
	var figures []Figure
	add := func(name, format string, args ...any) {
		figures = append(figures, Figure{name, fmt.Sprintf(format, args...)})
	}
	if s.Instant() {
		add("States", "%s", countsText(attest.States(), f.States))
	} else {
		add("Outcomes", "%s", countsText(Outcomes(), f.Outcomes))
		if f.Time.Observed() == 0 {
			add("Time in compliance", "%s", "unknown: no device was observed")
		} else {
			add("Time in compliance", "%s of %s observed; %s unobserved", f.Time.InCompliance(), f.Time.Observed(), f.Time.Unobserved)
		}
		add("States at the end", "%s", countsText(attest.States(), f.States))
		if !f.NoRecords && f.Coverage.Of > 0 {
			add("Coverage at the end", "%d of %d (%s)", f.Coverage.Count, f.Coverage.Of, f.Coverage)
		}
	}
	if f.NeedAttention > 0 {
		add("Need attention", "%s", display.Count(f.NeedAttention, "machine"))
	}
	if f.Replaced > 0 {
		add("Replaced", "%s, whose machine joined again and is counted once", display.Count(f.Replaced, "device"))
	}
	add("Installed", "%d, of which %d seen running", f.Installed, f.SeenRunning)
	if len(f.Running) > 0 {
		add("Policy run", "%s", f.Running)
	}
	if f.OnlyLogging > 0 || f.Time.OnlyLogging > 0 {
		add("Only logging", "%s", s.onlyLogging())
	}
	for _, name := range f.Clients.Names() {
		add("Client "+name, "%s", clientText(f.Clients[name]))
	}
	if f.Ungoverned > 0 {
		add("Ungoverned", "a coding agent is not governed on %s", display.Count(f.Ungoverned, "device"))
	}
	add(s.driftsName(), "%s", f.Drifts)
	add("Devices with", "exceptions %d, outranking sources %d, chain faults %d", f.Excepted, f.Outranked, f.Irregular)
	for _, d := range s.directives() {
		add("Directive", "%s", d)
	}
	if s.MinCopilot != "" {
		add("Older Copilot", "%d below %s", f.OldCopilot, s.MinCopilot)
	}
	if list := s.Inventory; list == nil {
		add("Device list", "none, so machines that never joined are not counted")
	} else {
		add("Device list", "%s: %s; %s not in it", list.Source, display.Count(list.Count, "machine"), display.Count(f.Unlisted, "enrolled device"))
		if f.Unlisted > 0 && !f.NoRecords {
			add("Listed machines alone", "%d of %d (%s)", f.Listed.Count, f.Listed.Of, f.Listed)
		}
		add("Rows left out", "%s", list.LeftOut())
	}
	add("Trust root", "%s", s.Source.Root)
	if len(s.Source.SealedBy) > 0 {
		add("Sealed", "%s UTC by %s", stamp(s.Source.AsOf), strings.Join(s.Source.SealedBy, ", "))
	}
	return figures
}

func clientText(c *attest.ClientTotals) string {
	if c.Governed == 0 {
		return fmt.Sprintf("present on %d, governed on none", c.Present)
	}
	text := fmt.Sprintf("present on %d, governed on %d (%s), seen running on %d", c.Present, c.Governed, c.Strength, c.SeenRunning)
	if c.SeenRunning > 0 {
		text += ": " + c.Versions.String()
	}
	return text
}

// directives returns the blocks and grants that were in force at some time of the period.
func (s *Summary) directives() (all bundle.Directives) {
	listed := map[string]bool{}
	for i, change := range s.Changes {
		if i+1 < len(s.Changes) && !s.Changes[i+1].Published.After(s.From) {
			continue
		}
		for _, d := range change.Directives.InForce(s.From) {
			if text := d.String(); !listed[text] {
				listed[text], all = true, append(all, d)
			}
		}
	}
	return all
}

func countsText[K ~string](order []K, counts map[K]int) string {
	var parts []string
	for _, key := range order {
		if counts[key] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[key], key))
		}
	}
	if len(parts) == 0 {
		return "no devices"
	}
	return strings.Join(parts, ", ")
}

// Description is the release's message, with what else sets it apart.
func (c Change) Description() string {
	text := c.Message
	if c.Restores > 0 {
		text += fmt.Sprintf(" (restores release %d)", c.Restores)
	}
	if c.Rollout != nil {
		text += " (" + c.Rollout.String() + ")"
	} else if c.Staged {
		text += " (during a rollout)"
	}
	if c.AfterGap {
		text += " (the release before it is not on record)"
	}
	return strings.TrimSpace(text)
}
