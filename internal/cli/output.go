package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
)

// Text makes a user's text safe to print on one line of a terminal.
func Text(s string) string { return escape(s, "") }

// Lines is [Text] for text whose line breaks and tabs are meant.
func Lines(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var safe strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// JSONFlag adds --json to a command that prints with [Print].
func JSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// Print writes a command's result to stdout: value under --json, and otherwise what text writes.
func Print(cmd *cobra.Command, value any, text func(io.Writer)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		text(cmd.OutOrStdout())
		return nil
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Table prints aligned columns, passing every cell through [Text].
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table with an optional header. End it with Flush.
func NewTable(w io.Writer, header ...any) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(header) > 0 {
		t.Row(header...)
	}
	return t
}

// Row adds one line.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Text(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.w, strings.Join(texts, "\t"))
}

// Flush prints the table.
func (t Table) Flush() { _ = t.w.Flush() }

// Count writes a number with its noun: "1 device", "2 devices".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Time writes a moment in the user's zone, or "never" for none.
func Time(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04 MST")
}
