package inventory

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/problem"
)

const (
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 50
	saveAsCSV     = `export the list again, or save it as "CSV UTF-8"`
)

// Read reads an export: a CSV file, or the zip file around one that Intune gives.
func Read(file string) (*List, error) {
	list, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("device list %s: %w", file, err)
	}
	list.Source = filepath.Base(file)
	return list, nil
}

func read(file string) (*List, error) {
	if archive, err := zip.OpenReader(file); err == nil {
		defer archive.Close()
		return parseZip(&archive.Reader)
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, problem.New(CodeInvalid, "give the path of a CSV export from your device console", "%w", errors.Unwrap(err))
	}
	defer f.Close()
	return Parse(f)
}

func parseZip(archive *zip.Reader) (*List, error) {
	tables := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		return !strings.EqualFold(path.Ext(f.Name), ".csv") || strings.HasPrefix(f.Name, "__MACOSX/")
	})
	if len(tables) != 1 {
		return nil, problem.New(CodeInvalid, saveAsCSV, "it is a workbook or a zip file with %d CSV files, and not one", len(tables))
	}
	table, err := tables[0].Open()
	if err != nil {
		return nil, problem.New(CodeInvalid, saveAsCSV, "%w", err)
	}
	defer table.Close()
	return Parse(table)
}

// Parse reads a CSV export, also after a spreadsheet has saved it again.
func Parse(r io.Reader) (*List, error) {
	text := bufio.NewReader(&lineReader{r: textfile.NewReader(r)})
	h, above, rest, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	b := builder{header: h, list: &List{Format: Format}, seen: map[Machine]bool{}}
	for _, line := range above {
		if headingKey(line) != "" && !strings.HasPrefix(line, "sep=") {
			b.list.Captions++
		}
	}
	rows := newCSVReader(rest, h.separator)
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, problem.New(CodeInvalid, saveAsCSV, "%w", err)
		}
		if err := b.add(row); err != nil {
			line, _ := rows.FieldPos(0)
			return nil, problem.New(CodeInvalid, "correct or remove that line, or "+saveAsCSV, "line %d %w", len(above)+1+line, err)
		}
	}
	if b.list.Count = len(b.list.Machines); b.list.Count == 0 {
		return nil, problem.New(CodeInvalid, "export the list again, with the computers in it", "it lists no computers")
	}
	return b.list, nil
}

// findHeader skips title rows. It returns the header, the lines above it and the text below it.
// A line that names both columns wins over one that names one, which may be a title such as "Name: all Macs".
func findHeader(text *bufio.Reader) (h header, above []string, rest io.Reader, err error) {
	h = header{name: absent, serial: absent}
	var lines []string
	number := 0
	for len(lines) < maxTitleLines && h.known() < 2 && err == nil {
		var line string
		if line, err = text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return h, nil, nil, problem.New(CodeInvalid, saveAsCSV, "%w", err)
		}
		lines = append(lines, line)
		if candidate := parseHeader(line); candidate.known() > h.known() {
			h, number = candidate, len(lines)
		}
	}
	if h.known() == 0 {
		return h, nil, nil, problem.New(CodeInvalid, `export the columns "Serial number" and "Device name" or "Computer Name" as CSV, or give yours those headings`,
			"no column is headed as a serial number or a device name")
	}
	return h, lines[:number-1], io.MultiReader(strings.NewReader(strings.Join(lines[number:], "")), text), nil
}

// builder turns rows into a list.
type builder struct {
	header
	list *List
	seen map[Machine]bool
}

func (b *builder) add(row []string) error {
	filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
	machine := Machine{Name: cellAt(row, b.name), Serial: cellAt(row, b.serial), Owner: cellAt(row, b.owner)}
	key := Machine{Name: hostKey(machine.Name), Serial: SerialKey(machine.Serial)} // blades and clones share a serial number
	if key.Serial == "" {
		key.Name, machine.Serial = nameKey(machine.Name), ""
	}
	switch {
	case !slices.ContainsFunc(row, filled):
	case b.repeatedIn(row) || isTotal(row[0], machine.Serial):
		b.list.Captions++
	case slices.ContainsFunc(row, b.swallowedRows):
		return errors.New("opens a quotation mark that is not closed")
	case len(row) > len(b.cells) && slices.ContainsFunc(row[len(b.cells):], filled):
		return fmt.Errorf("has %d cells, and the header has %d", len(row), len(b.cells))
	case !b.kinds.isComputer(row):
		b.list.Mobile++
	case len(row) <= max(b.name, b.serial) && key.Serial == "":
		return fmt.Errorf("has %d of the header's %d cells", len(row), len(b.cells))
	case machine.unidentified():
		return errors.New("has neither a name nor a usable serial number")
	case len(machine.Name)+len(machine.Serial) > maxCellLength:
		return fmt.Errorf("has a name and serial number of over %d bytes", maxCellLength)
	case b.seen[key]:
		b.list.Duplicates++
	case len(b.list.Machines) == MaxMachines:
		return fmt.Errorf("is past the limit of %d machines", MaxMachines)
	default:
		b.seen[key], b.seen[Machine{Serial: key.Serial}] = true, true // the second is how a row without a name repeats it
		machine.Owner = strings.ToValidUTF8(machine.Owner[:min(len(machine.Owner), maxCellLength)], "")
		b.list.Machines = append(b.list.Machines, machine)
		if key.Serial == "" {
			b.list.NoSerial++
		}
	}
	return nil
}

// swallowedRows recognises a cell that runs on into the rows below it, which would hide those machines.
func (b *builder) swallowedRows(cell string) bool {
	_, below, found := strings.Cut(cell, "\n")
	return found && strings.Count(below, string(b.separator)) >= len(b.cells)-1
}

// cellAt returns a copy of a cell's text, without the marks that make a spreadsheet keep it as text.
func cellAt(row []string, i int) string {
	if i == absent || i >= len(row) {
		return ""
	}
	cell := strings.Join(strings.Fields(row[i]), " ")
	if quoted, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(quoted, `"`) {
		cell = quoted[:len(quoted)-1]
	}
	return strings.Clone(strings.ToValidUTF8(strings.TrimPrefix(cell, "'"), "\ufffd"))
}

// isTotal recognises the row in which a spreadsheet counts the others.
func isTotal(first, serial string) bool {
	first = headingKey(first)
	return (first == "total" || first == "grandtotal") && (headingKey(serial) == first || strings.Trim(serial, "0123456789") == "")
}

// lineReader enforces the limits of size, and ends every line with LF, also where Excel for Mac wrote CR alone.
type lineReader struct {
	r           io.Reader
	total, line int
	afterCR     bool
}

func (l *lineReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if bytes.IndexByte(p[:n], 0) >= 0 {
		return 0, errors.New("it is not text, or is UTF-16 without a byte order mark")
	}
	kept := p[:0]
	for _, c := range p[:n] {
		skip := c == '\n' && l.afterCR
		l.afterCR = c == '\r'
		if l.line++; c == '\r' || c == '\n' {
			c, l.line = '\n', 0
		}
		if !skip {
			kept = append(kept, c)
		}
	}
	if l.total += n; l.total > maxFileSize || l.line > maxLineLength {
		return 0, fmt.Errorf("it is over %d GB, or has a line of over %d MB", maxFileSize>>30, maxLineLength>>20)
	}
	return len(kept), err
}
