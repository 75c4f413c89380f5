// Package client lists the coding agents that policyd governs, as one table of data.
//
// A slot is one document that a client reads. A bundle names slots, never
// paths, so [Table] bounds what a release can make root write. The installer,
// the server and reports loop over it and know no client by name. Each client's
// formats are in its own package below this one.
package client

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// Client is a coding agent.
type Client struct {
	Name  string // as users type it
	Title string // as users read it
	// It is present if one of Programs or Applications is on the machine, or one of UserFolders is in a user's home.
	Programs, UserFolders []string
	Applications          PerOS

	Strength Strength
	// Default says that a policy which lists no clients governs this one.
	Default bool
	// CanAsk says that a hook can have the user approve a call. Otherwise a rule that asks denies.
	CanAsk   bool
	Protocol *HookProtocol
	Slots    []Spec // in the order of installation
}

// Strength says how well a client holds to our policy against its own user.
type Strength string

// The strengths. docs/clients.md lists the gaps.
const (
	Enforced         Strength = "enforced"
	EnforcedWithGaps Strength = "enforced with known gaps"
	Advisory         Strength = "advisory" // a user or a repository can switch our hook off, or it was never tried
)

// Find returns the client of that name from [Table], and whether there is one.
func Find(name string) (Client, bool) {
	at := slices.IndexFunc(Table, func(c Client) bool { return c.Name == name })
	if at < 0 {
		return Client{}, false
	}
	return Table[at], true
}

// Slot names one document of one client, as "client/document". Bundles store it, so it never changes.
type Slot string

// Client returns the name of the slot's client.
func (s Slot) Client() string { return path.Dir(string(s)) }

// Spec describes a slot.
type Spec struct {
	Slot Slot
	// Kind names the slot in attestations and status, and never changes. New slots use their own name.
	Kind string
	// Level is the first agent level that installs the slot. A release that fills it needs that level.
	Level int

	Folder PerOS  // the client's machine-wide folder, from which down policyd repairs owners and access
	File   string // below Folder, with slashes
	// DropIn says that the client loads every file of that extension in the file's folder, and that this name is ours.
	// Otherwise someone else may own the file, and replacing it takes a backup.
	DropIn bool
	// RunsHooks says that the document names programs, so it is installed only once they are in place.
	RunsHooks bool
	// CopiesRules says that the document repeats guard rules in the client's own form. A device leaves out those that a grant lifts.
	CopiesRules bool

	Syntax  Syntax
	MaxSize int64 // in bytes, past which the client does not load the file; 0 for no limit

	Values      Values
	Registry    RegistryForm
	OutrankedBy Sources
	Neighbours  Neighbours
	// RejectionStopsWork says that the client rejects a file that is unsafe or malformed, and then stops users' work.
	// So someone else's file matters even if the policy leaves the slot empty.
	RejectionStopsWork bool
}

// PerOS holds a path for each system. One for Windows starts with %ProgramData%, %ProgramFiles% or C:.
type PerOS struct{ Linux, MacOS, Windows string }

// RegistryForm is the registry's alternative to a slot's file. It is zero if there is none.
type RegistryForm struct {
	Key string // below HKEY_LOCAL_MACHINE; for a drop-in, the client loads its sibling keys too
	// Value holds the whole document of a drop-in. Any other slot has a value for each setting.
	Value string
	// Switches are patterns for the settings that grant something, or turn on what others describe.
	// They are set last and removed first.
	Switches []string
}

// Sources are places, other than a slot's file, from which the client takes the same policy.
type Sources struct {
	RegistryKey string // below HKEY_LOCAL_MACHINE
	Preferences string // a domain of macOS managed preferences
}

// Syntax is a document's file format.
type Syntax string

// The syntaxes.
const (
	JSON Syntax = "JSON" // strict: no byte order mark, comment or trailing comma, and an object at the top
	TOML Syntax = "TOML" // placeholders stand only in basic strings, which take JSON's escapes
)

// Valid reports whether a client could parse the document.
func (s Syntax) Valid(document []byte) bool {
	if s == TOML {
		return toml.Unmarshal(document, &map[string]any{}) == nil
	}
	var object map[string]json.RawMessage
	return s == JSON && json.Unmarshal(document, &object) == nil && object != nil
}

// Slots returns every client's slots, in the order of installation.
func Slots() []Spec {
	var slots []Spec
	for _, client := range Table {
		slots = append(slots, client.Slots...)
	}
	return slots
}

// Lookup returns a slot's row, and whether this program knows the slot.
func Lookup(slot Slot) (Spec, bool) {
	for _, client := range Table {
		if at := slices.IndexFunc(client.Slots, func(spec Spec) bool { return spec.Slot == slot }); at >= 0 {
			return client.Slots[at], true
		}
	}
	return Spec{}, false
}
