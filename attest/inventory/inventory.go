// Package inventory reads the company's device list, and says which devices are one machine.
//
// [Read] takes a device console's CSV export, and a [Matcher] finds the listed machine that a device runs on.
//
// The fleet's machines are its devices that are not retired, revoked or [Replaced], and the listed machines that
// have no such device. The server and reports both count by that definition.
package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/policyd/problem"
)

// Format is the version of a stored list.
const Format = 1

// Limits of a list.
const (
	MaxMachines   = 2_000_000
	MaxStoredSize = 256 << 20
	maxFileSize   = 2 << 30
	maxLineLength = 1 << 20
	maxCellLength = 512
)

// CodeInvalid marks a device list that cannot be used.
const CodeInvalid problem.Code = "inventory-invalid"

// Machine is one entry of the company's list. It has a name, a usable serial number, or both.
type Machine struct {
	Name   string `json:"name,omitempty"`
	Serial string `json:"serial,omitempty"`
	Owner  string `json:"owner,omitempty"` // as the list names its user
}

func (m Machine) unidentified() bool { return m.Name == "" && m.Serial == "" }

// Info describes a list.
type Info struct {
	Source     string    `json:"source"`          // the file's name
	Date       time.Time `json:"date,omitzero"`   // from when a stored list applies
	Stored     time.Time `json:"stored,omitzero"` // when the server took it
	Count      int       `json:"count"`
	Duplicates int       `json:"duplicates"`         // rows that repeated a machine
	Mobile     int       `json:"mobile"`             // rows left out as phones, tablets and other things that are no computer
	Captions   int       `json:"captions,omitempty"` // rows left out as titles, totals and repeated headers
	NoSerial   int       `json:"noSerial"`           // machines that only their name can match
}

// LeftOut says in words which of the file's rows are not counted.
func (i Info) LeftOut() string {
	var parts []string
	add := func(count int, why string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, why))
		}
	}
	add(i.Duplicates, "as a repeat of another row")
	add(i.Mobile, "as not a computer")
	add(i.Captions, "as a title, header or total")
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// List is the company's machines, each once.
type List struct {
	Format int `json:"format"`
	Info
	Machines []Machine `json:"machines"`
}

// Decode reads a list as it is stored.
func Decode(data []byte) (*List, error) {
	const remedy = "store the list again with policyctl inventory add"
	list := new(List)
	err := json.Unmarshal(data, list)
	switch {
	case err != nil:
		return nil, problem.New(CodeInvalid, remedy, "the stored device list is not valid: %w", err)
	case list.Format != Format:
		return nil, problem.New(CodeInvalid, "upgrade this program", "the device list has format %d, and this program reads format %d", list.Format, Format)
	case list.Date.IsZero() || list.Count != len(list.Machines) || list.Count == 0 || list.Count > MaxMachines || slices.ContainsFunc(list.Machines, Machine.unidentified):
		return nil, problem.New(CodeInvalid, remedy, "the stored device list lacks its date or its machines")
	}
	return list, nil
}
