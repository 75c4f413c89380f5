// Package compile is what policyctl needs of each client besides Copilot, and the parts that they share.
//
// A [Client] describes the admin's settings for it, and joins them with the [Guard], which is the same for all.
// Package compilers lists the clients.
package compile

import (
	"maps"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/shape"
)

// Client lints and compiles for one client.
type Client interface {
	Info() Info
	// Settings describes what the client accepts in the admin's file.
	Settings() *shape.Shape
	// Compile returns the documents for a system, and the programs that they need. It does not change settings.
	Compile(system bundle.OS, guard Guard, settings Object) (documents bundle.Documents, requires []string)
	// Payload returns what the client sends to its hook for a call, or nil if it has no such tool.
	Payload(call Call) Object
}

// Info is a client's row in the table, and where the admin's settings for it go.
type Info struct {
	client.Client
	SettingsFile string      // under clients/NAME/, in the syntax of Slot
	Slot         client.Slot // which the file ends up in
	// Strict says that any bad value keeps the client from starting, so a key that we cannot check is refused.
	Strict bool
	// NoSecrets lists the keys that only sound as if they held a secret.
	NoSecrets []string
	// Lockouts lists the dotted names of settings with which a valid but wrong value keeps users from working.
	Lockouts []string
}

// InfoOf describes the client of a slot.
func InfoOf(slot client.Slot, settingsFile string) Info {
	row, _ := client.Find(slot.Client())
	return Info{Client: row, SettingsFile: settingsFile, Slot: slot}
}

// Object is a JSON object or a TOML table.
type Object = map[string]any

// Merge returns settings with ours laid over them. Objects merge, and in a list our items come first.
func Merge(settings, ours Object) Object {
	merged := Object{}
	maps.Copy(merged, settings)
	for key, value := range ours {
		switch value := value.(type) {
		case Object:
			theirs, _ := merged[key].(Object)
			merged[key] = Merge(theirs, value)
		case []any:
			theirs, _ := merged[key].([]any)
			merged[key] = slices.Concat(value, theirs)
		default:
			merged[key] = value
		}
	}
	return merged
}
