package document

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"example.com/policyd/internal/finding"
	"example.com/policyd/problem"
)

// Text is a string that remembers where it was written.
type Text struct {
	Value string
	At    finding.Position
}

// Decode fills the value that into points to, and reports whether it found no error. A nil n gives false.
//
// A struct's fields are tagged `yaml:"name"` or `yaml:"name,required"`, optionally with `enum:"a,b"` and, for
// [Schema], `doc:"..."`. Other keys are errors, and a field of type [finding.Position] gets the struct's position.
// Fields may be strings, booleans, numbers, pointers, slices, maps, structs, [Text], *[Node], any, or an
// [encoding.TextUnmarshaler], whose error may be a [problem.Problem] with the fix as its remedy.
//
// What people type is accepted where it has one meaning: a single value for a list of one, yes and no,
// any letter case in an enum, and null for a value left out.
func (n *Node) Decode(into any, found *finding.List) bool {
	if n == nil {
		return false
	}
	before := len(*found)
	n.decode(reflect.ValueOf(into).Elem(), field{name: "the file"}, found)
	return len(*found) == before
}

// field is what a struct's tags say of one key.
type field struct {
	name, doc string
	enum      []string
	required  bool
	index     []int
}

// knownFields keeps each type's fields, since every item of a list asks for them.
var knownFields sync.Map

func fieldsOf(t reflect.Type) (fields []field) {
	if known, ok := knownFields.Load(t); ok {
		return known.([]field)
	}
	for _, member := range reflect.VisibleFields(t) {
		tag := member.Tag
		if name, option, _ := strings.Cut(tag.Get("yaml"), ","); name != "" && name != "-" {
			fields = append(fields, field{name, tag.Get("doc"), strings.FieldsFunc(tag.Get("enum"), func(r rune) bool { return r == ',' }), option == "required", member.Index})
		}
	}
	knownFields.Store(t, fields)
	return fields
}

func (n *Node) decode(into reflect.Value, f field, found *finding.List) {
	if into.Type() == reflect.TypeFor[*Node]() {
		into.Set(reflect.ValueOf(n))
		return
	}
	if n.Kind == Null {
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *Text:
		target.At = n.At
		n.decode(reflect.ValueOf(&target.Value).Elem(), f, found)
		return
	case encoding.TextUnmarshaler:
		if !n.scalar(f, found) {
			return
		}
		if fault := problem.Summarize(target.UnmarshalText([]byte(n.Text))); fault != nil {
			if fault.Remedy == "" {
				fault.Remedy = "correct the value"
			}
			found.Error(n.At, CodeBadValue, fault.Remedy, "%s: %s", f.name, fault.Cause)
		}
		return
	}
	switch into.Kind() {
	case reflect.Interface:
		into.Set(reflect.ValueOf(n.Value()))
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		n.decode(into.Elem(), f, found)
	case reflect.Slice:
		n.decodeSlice(into, f, found)
	case reflect.Map:
		n.decodeMap(into, f, found)
	case reflect.Struct:
		n.decodeStruct(into, f, found)
	case reflect.String:
		n.decodeString(into, f, found)
	case reflect.Bool:
		word := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(n.Text))
		if word >= 0 || n.Expect(Bool, f.name, found) {
			into.SetBool(word%2 == 1)
		}
	default:
		n.decodeNumber(into, f, found)
	}
}

func (n *Node) scalar(f field, found *finding.List) bool {
	return n.Kind == Number || n.Kind == Bool || n.Expect(String, f.name, found)
}

func (n *Node) decodeString(into reflect.Value, f field, found *finding.List) {
	if !n.scalar(f, found) {
		return
	}
	if len(f.enum) == 0 {
		into.SetString(n.Text)
	} else if i := slices.IndexFunc(f.enum, func(choice string) bool { return strings.EqualFold(choice, n.Text) }); i >= 0 {
		into.SetString(f.enum[i])
	} else {
		found.Error(n.At, CodeBadValue, finding.Suggest(n.Text, f.enum), "%s cannot be %.60q", f.name, n.Text)
	}
}

func (n *Node) decodeNumber(into reflect.Value, f field, found *finding.List) {
	if !n.Expect(Number, f.name, found) {
		return
	}
	switch number, _ := strconv.ParseFloat(n.Text, 64); {
	case into.CanFloat():
		into.SetFloat(number)
	case number != math.Trunc(number) || math.Abs(number) > math.MaxInt32:
		found.Error(n.At, CodeBadValue, "write a whole number below two billion", "%s cannot be %s", f.name, n.Text)
	default:
		into.SetInt(int64(number))
	}
}

func (n *Node) decodeSlice(into reflect.Value, f field, found *finding.List) {
	items := n.Items
	if n.Kind != Array {
		items = []*Node{n}
	}
	items = slices.DeleteFunc(slices.Clone(items), func(item *Node) bool { return item.Kind == Null })
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		item.decode(into.Index(i), field{name: "an item of " + f.name, enum: f.enum}, found)
	}
}

func (n *Node) decodeMap(into reflect.Value, f field, found *finding.List) {
	if !n.Expect(Object, f.name, found) {
		return
	}
	into.Set(reflect.MakeMapWithSize(into.Type(), len(n.Members)))
	for _, member := range n.Members {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		(&Node{Kind: String, At: member.At, Text: member.Key}).decode(key, field{name: f.name}, found)
		member.Value.decode(value, field{name: member.Key, enum: f.enum}, found)
		into.SetMapIndex(key, value)
	}
}

func (n *Node) decodeStruct(into reflect.Value, f field, found *finding.List) {
	for i := range into.NumField() {
		if into.Field(i).Type() == reflect.TypeFor[finding.Position]() && into.Field(i).CanSet() {
			into.Field(i).Set(reflect.ValueOf(n.At))
		}
	}
	fields := fieldsOf(into.Type())
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
		if value := n.Get(f.name); f.required && n.Kind == Object && (value == nil || value.Kind == Null) {
			found.Error(n.At, CodeMissingKey, strings.TrimSuffix(fmt.Sprintf("add %s: %s", f.name, f.doc), ": "), "%s is missing", f.name)
		}
	}
	if n.Kind != Object {
		found.Error(n.At, CodeWrongType, "write KEY: VALUE pairs here, from: "+strings.Join(names, ", "), "%s must be %s, not %s", f.name, Object, n.describe())
		return
	}
	var above field
	for _, member := range n.Members {
		if i := slices.Index(names, member.Key); i >= 0 {
			above = fields[i]
			member.Value.decode(into.FieldByIndex(above.index), above, found)
		} else if member.Key != "$schema" {
			remedy := finding.Suggest(member.Key, names)
			if above.index != nil && HoldsKey(into.FieldByIndex(above.index).Type(), member.Key) {
				remedy = "move it inside " + above.name + ", which has such a key; in YAML, indent it further"
			}
			found.Error(member.At, CodeUnknownKey, remedy, "%s has no key %.60q", f.name, member.Key)
		}
	}
}

// HoldsKey reports whether a struct, or the structs in a list or map, have a key.
func HoldsKey(t reflect.Type, key string) bool {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && slices.ContainsFunc(fieldsOf(t), func(f field) bool { return f.name == key })
}
