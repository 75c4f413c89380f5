package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"example.com/policyd/problem"
)

// Format is a way to print a report.
type Format struct {
	Name, MediaType string

	row   func(*bytes.Buffer, *Device, Period) error // may write nothing
	write func(*bufio.Writer, *Summary, *spool) error
}

// ParseFormat finds a format by its name.
func ParseFormat(name string) (Format, error) {
	formats := []Format{
		{"text", "text/plain; charset=utf-8", textRow, writeText},
		{"json", "application/json", jsonRow, writeJSON},
		{"csv", "text/csv; charset=utf-8", csvRow, writeCSV},
		{"html", "text/html; charset=utf-8", htmlRow, writeHTML},
		{"oscal", "application/oscal+json", oscalRow, writeOSCAL},
	}
	if i := slices.IndexFunc(formats, func(f Format) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return formats[i], nil
	}
	return Format{}, problem.New(CodeOptions, "choose text, json, csv, html or oscal", "there is no format %q", name)
}

func jsonRow(b *bytes.Buffer, d *Device, _ Period) error {
	return jsonv2.MarshalWrite(b, d, jsonv1.DefaultOptionsV1())
}

// writeJSON prints the summary indented, and then each device on one line.
func writeJSON(w *bufio.Writer, s *Summary, rows *spool) error {
	summary, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s,\n  \"devices\": [", bytes.TrimSuffix(summary, []byte("\n}")))
	err = writeElements(w, rows, "\n    ")
	fmt.Fprint(w, "\n  ]\n}\n")
	return err
}

// writeElements prints rows as the elements of a JSON array, the first after the given text.
func writeElements(w *bufio.Writer, rows *spool, first string) error {
	separator := first
	return rows.each(func(_, row []byte) {
		_, _ = w.WriteString(separator) // Flush reports errors
		_, _ = w.Write(row)
		separator = ",\n    "
	})
}
