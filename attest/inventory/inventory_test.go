package inventory

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/policyd/problem"
	"example.com/policyd/testkit/testenv/property"
)

const intune = `Device ID,Device name,Last check-in,Serial number,Model,OS
1,LT-001,2026-10-24 21:17:13.4425533,5CG1234XYZ,"EliteBook 840, G9",Windows
2,Büro Mac,2026-10-24 08:00:00.0000000,C02XK1JHJG5H,MacBook Pro,macOS
3,BUILD-7,2026-10-20 10:00:00.0000000,To Be Filled By O.E.M.,Custom,Linux
`

var machines = []Machine{{Name: "LT-001", Serial: "5CG1234XYZ"}, {Name: "Büro Mac", Serial: "C02XK1JHJG5H"}, {Name: "BUILD-7"}}

func TestExportsAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(intune, ",", "\t"))
	semicolons := strings.ReplaceAll(intune, ",", ";")
	for name, text := range map[string]string{
		"as it comes":    intune,
		"BOM":            "\ufeff" + intune,
		"UTF-16, tabs":   utf16,
		"semicolons":     semicolons,
		"sep line":       "sep=;\r\n" + semicolons,
		"CRLF":           strings.ReplaceAll(intune, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(intune, "\n", "\r"),
		"title":          "All devices, October,,,,\nName,Laptops\n\n" + intune,
		"empty rows":     strings.ReplaceAll(intune, "\n", "\n,,,,,\n\n"),
		"heading case":   strings.Replace(intune, "Serial number", " SERIAL_NUMBER ", 1),
		"German":         strings.NewReplacer("Serial number", "Seriennummer", "Device name", "Gerätename").Replace(intune),
		"joined exports": intune + "\ufeff" + intune,
		"duplicates":     intune + "4,lt-001.corp,,5cg1234xyz,,Windows\n6,,,5CG1234XYZ,,\n5,build-7,,0,,Linux\n",
		"total row":      intune + "Total,3,,,,\n",
		"no-break space": strings.ReplaceAll(intune, " ", "\u00a0"),
		"phones":         intune + "4,Phone,,F17XK1,,iOS/iPadOS\n5,,,,,Android (fully managed)\n",
		"kept as text":   strings.NewReplacer("5CG1234XYZ", `="5CG1234XYZ"`, "C02X", "'C02X").Replace(intune),
		"note in a cell": strings.Replace(intune, "Custom", "\"Custom\nbuild\"", 1),
		"Jamf":           "Computer Name,Asset Tag,Serial Number\nLT-001,,5CG1234XYZ\nBüro Mac,7,C02XK1JHJG5H\nBUILD-7,,1.23457E+11",
	} {
		list, err := Parse(strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(machines, list.Machines); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOnlyComputersAreCounted(t *testing.T) {
	for console, text := range map[string]string{
		"Graph":         "deviceName,serialNumber,operatingSystem,chassisType\npc,AB1,Windows,tablet\nx,AB2,iOS,phone\ny,AB3,AndroidForWork,\n",
		"Entra":         "displayName,operatingSystem\npc,MacMDM\nx,IPhone\ny,Printer\n",
		"Jamf API":      "site.name,general.name,hardware.serialNumber,general.platform,hardware.model\nHQ,pc,AB1,Mac,\nHQ,x,AB2,,iPad Air\nHQ,y,AB3,tvOS,\n",
		"Kandji":        "Device Name,Serial Number,Platform\npc,AB1,Mac\nx,AB2,iPad\ny,AB3,AppleTV\n",
		"Workspace ONE": "Friendly Name,Serial Number,Platform,Model\npc,AB1,Apple,MacBook Air\nx,AB2,Apple,\ny,AB3,Android,Pixel 9\n",
		"JumpCloud":     "hostname,serialNumber,osFamily\npc,AB1,linux\nx,AB2,ios\ny,AB3,android\n",
		"Fleet":         "hostname,hardware_serial,platform\npc,AB1,arch\nx,AB2,ipados\ny,AB3,ios\n",
		"Defender":      "Device Name,OS Platform,Device Type\npc,Windows11,Workstation\nx,Other,Printer\ny,,Mobile\n",
		"a spreadsheet": "Name,Serial,Type\npc,AB1,Mobile workstation\nx,AB2,Smartphone\ny,AB3,Tablet\n",
	} {
		list, err := Parse(strings.NewReader(text))
		if err != nil || list.Count != 1 || list.Machines[0].Name != "pc" || list.LeftOut() != "2 as not a computer" {
			t.Errorf("%s: %+v, %v", console, list, err)
		}
	}
}

func TestEveryRowIsAccountedFor(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		row := rapid.StringMatching(`(Total|Name|a|A|b),(Serial|AB1|ab1|AB2|7|),(Windows|iOS|)`)
		rows := append(rapid.SliceOf(row).Draw(t, "rows"), "last,CD3,Linux")
		list, err := Parse(strings.NewReader("Title\nName,Serial,OS\n" + strings.Join(rows, "\n")))
		if err != nil || list.Count+list.Duplicates+list.Mobile+list.Captions != 1+len(rows) {
			t.Fatalf("%+v, %v", list, err)
		}
	})
}

func TestBadListsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "no column is headed",
		"User,Mail\nada,a@example.com\n":   "no column is headed",
		"Serial number\n\n":                "lists no computers",
		"N\x00a\x00m\x00e\x00":             "UTF-16 without",
		"Title\nName,Serial\n\"a,1\nb,2\n": "line 3 opens a quotation mark",
		"Name,Serial\na,b,C02X\n":          "line 2 has 3 cells",
		"Name,Serial\na,C02X\nTotal: 1\n":  "line 3 has 1 of",
		"Name,Serial,OS\n,None,Windows\n":  "line 2 has neither",
		strings.Repeat("x", 2<<20):         "a line of over 1 MB",
	} {
		if _, err := Parse(strings.NewReader(text)); !problem.Is(err, CodeInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestZipFiles(t *testing.T) {
	read := func(entry string) (*List, error) {
		var data bytes.Buffer
		archive := zip.NewWriter(&data)
		w, _ := archive.Create(entry)
		_, _ = w.Write([]byte(intune))
		_ = archive.Close()
		file := filepath.Join(t.TempDir(), "export")
		if err := os.WriteFile(file, data.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(file)
	}
	if list, err := read("DevicesWithInventory.csv"); err != nil || !slices.Equal(list.Machines, machines) {
		t.Errorf("Intune's zip file: %v, %v", list, err)
	}
	if _, err := read("xl/workbook.xml"); err == nil || !strings.Contains(err.Error(), "workbook") {
		t.Errorf("a workbook: %v", err)
	}
}

func TestMatch(t *testing.T) {
	m := NewMatcher(&List{Machines: []Machine{
		{Name: "LT-001", Serial: "5CG1234XYZ"}, {Name: "Ada’s MacBook"}, {Name: "twin", Serial: "AB1"}, {Name: "twin", Serial: "AB2"}, {Name: "vm", Serial: "4711"}, {Name: "oem", Serial: "Default string"}, {Name: "10.0.0.1"},
		{Name: "blade-1", Serial: "CH7"}, {Name: "blade-2", Serial: "CH7"},
	}})
	for _, c := range []struct {
		serial, name string
		want         int
	}{
		{" 5cg1234xyz", "renamed", 0},
		{"", "lt-001.corp.example.com", 0},
		{"OTHER1", "LT-001", -1},
		{"C02NEW", "Adas-MacBook.local", 1},
		{"", "twin", -1},
		{"AB2", "twin", 3},
		{"004711", "", 4},
		{"Default string", "another", -1},
		{"Default string", "OEM", 5},
		{"", "10.0.0.2", -1},
		{"", "", -1},
		{"CH7", "blade-2.corp", 8},
		{"CH7", "blade-3", -1},
		{"CH7", "vm", -1},
	} {
		got, ok := m.Match(c.serial, c.name)
		if !ok {
			got = -1
		}
		if got != c.want {
			t.Errorf("Match(%q, %q) = %d, want %d", c.serial, c.name, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(intune)
	f.Add("sep=;\rName;Serial\r\"a\";=\"01\"\r")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		m := NewMatcher(list)
		for i, machine := range list.Machines {
			if got, ok := m.Match(machine.Serial, machine.Name); machine.Serial != "" && (!ok || got != i) {
				t.Errorf("%q does not find its own row", machine.Serial)
			}
		}
	})
}
