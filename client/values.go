package client

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Values lists, by type, the settings that a client reads from the registry or from macOS preferences, each as a string.
// It ignores any other name there.
type Values struct {
	Text     []string // bare
	Booleans []string // true or false
	// The rest are JSON text.
	Lists, Objects []string
	JSON           []string // of another type, or of one that the client does not insist on

	// Lenient lists those of the above for which the client loads a file with a value of any type.
	Lenient []string
}

// Names lists them all.
func (v Values) Names() []string {
	return slices.Concat(v.Text, v.Booleans, v.Lists, v.Objects, v.JSON)
}

// Has reports whether the client reads a name. Windows ignores letter case in names.
func (v Values) Has(name string) bool { return hasName(v.Names(), name) }

// MayRead is Has, but takes any name for a client whose names are not listed.
func (v Values) MayRead(name string) bool {
	return len(v.Names()) == 0 || v.Has(name)
}

// WellFormed reports whether text has the syntax that a name needs. It does not judge the meaning.
func (v Values) WellFormed(name, text string) bool {
	switch {
	case hasName(v.Booleans, name):
		return json.Unmarshal([]byte(text), new(bool)) == nil
	case v.Has(name) && !hasName(v.Text, name):
		return json.Valid([]byte(text))
	}
	return true
}

// Mistyped returns a setting of a JSON document whose value has another type than the client needs, or "".
func (v Values) Mistyped(document []byte) string {
	var root map[string]any
	_ = json.Unmarshal(document, &root) // what is not JSON has no settings
	strict := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(v.Lenient, name) })
	}
	return cmp.Or(mistyped[string](root, strict(v.Text)), mistyped[bool](root, strict(v.Booleans)),
		mistyped[[]any](root, strict(v.Lists)), mistyped[map[string]any](root, strict(v.Objects)))
}

// mistyped returns the first of some settings that is not a T, or the start of its name if that is no object.
func mistyped[T any](root map[string]any, names []string) string {
	for _, name := range names {
		object, keys := root, strings.Split(name, ".")
		for i, key := range keys {
			value, present := object[key]
			_, fits := value.(T)
			if i < len(keys)-1 {
				object, fits = value.(map[string]any)
			}
			if present && !fits {
				return strings.Join(keys[:i+1], ".")
			}
		}
	}
	return ""
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
}

// FileOnly returns the names among a document's registry values that the client reads only from the slot's file.
// If there are any, the file is installed beside the registry form, and the client merges the two.
func (s Spec) FileOnly(values map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), s.Values.Has)
}
