package report

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/internal/display"
)

const csvHeader = "name,serial,state,cause,overdue,id,group,os,agent,unlisted,joined,retired,heard,release,bundle," +
	"installed,seen_running,last_session,copilot,old_copilot,exceptions,outranking,drift_count,drifts,chain_faults"

const csvPeriodHeader = ",outcome,lapses,in_compliance_percent,compliant_seconds,excepted_seconds,pending_seconds,breach_seconds,unobserved_seconds"

func csvRow(b *bytes.Buffer, d *Device, p Period) error {
	yes := strconv.FormatBool
	list := func(notes []string) string { return strings.Join(notes, " | ") }
	cells := []string{
		d.Name, d.Serial, string(d.State), d.Cause, yes(d.Overdue), string(d.ID), d.Group, string(d.OS), d.Agent, yes(d.Unlisted),
		exactTime(d.Joined), exactTime(d.Retired), exactTime(d.Heard), d.releaseText(), string(d.Bundle),
		yes(d.Installed), yes(d.SeenRunning), exactTime(d.LastSession), d.Copilot, yes(d.OldCopilot),
		list(d.exceptionNotes()), list(d.sourceNotes()), strconv.Itoa(len(d.Drifts)), list(d.driftNotes()), list(d.faultNotes()),
	}
	if t := d.Time; !p.Instant() {
		cells = append(cells, string(d.Outcome), list(d.lapseNotes()), strings.TrimSuffix(d.complianceText(), "%"),
			t.Compliant.Seconds(), t.Excepted.Seconds(), t.Pending.Seconds(), t.Breach.Seconds(), t.Unobserved.Seconds())
	}
	cells = append(cells, string(d.Guard), list(d.Clients.Ungoverned()), list(d.clientNotes()), d.Owner, yes(d.Replaced))
	for i, cell := range cells {
		cells[i] = display.Cell(cell)
	}
	return csv.NewWriter(b).WriteAll([][]string{cells})
}

func writeCSV(w *bufio.Writer, s *Summary, rows *spool) error {
	header := csvHeader
	if !s.Instant() {
		header += csvPeriodHeader
	}
	_, _ = w.WriteString(header + ",guard,ungoverned,clients,owner,replaced\n") // Flush reports errors
	return rows.each(func(_, row []byte) { _, _ = w.Write(row) })
}

func exactTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
