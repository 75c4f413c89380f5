package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/finding"
	"example.com/policyd/problem"
)

// View is what one device gets.
type View struct {
	Group      string            `json:"group"`
	OS         bundle.OS         `json:"os"`
	Bundle     bundle.Digest     `json:"bundle"`
	Exceptions []string          `json:"exceptions,omitempty"`
	Until      time.Time         `json:"until,omitzero"`       // when the first of them ends
	Directives bundle.Directives `json:"directives,omitempty"` // the blocks and grants that the device holds
	Parts      []Part            `json:"parts"`
	// The documents as they are installed, but for their placeholders.
	Hooks     json.RawMessage  `json:"hooks,omitempty"`
	Settings  json.RawMessage  `json:"settings,omitempty"`
	Documents bundle.Documents `json:"documents,omitempty"` // of the other clients, by slot
}

// Part is a guard rule, hook, setting, option, smoke test or file.
type Part struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Value   string `json:"value,omitempty"`
	From    string `json:"from"`              // the last layer to change it: "base", "group NAME" or "exception NAME"
	Source  string `json:"source,omitempty"`  // file and line; a release does not record them
	Removed bool   `json:"removed,omitempty"` // an earlier layer has it, and the device does not
}

// Choose returns the bundle that a policy gives a device at a time.
func (s Side) Choose(device bundle.Device, now time.Time) (*bundle.Choice, error) {
	choice := s.Policy.Choose(device, now)
	if choice == nil {
		group := s.Policy.GroupOf(device)
		return nil, problem.New(bundle.CodeUnknownGroup, finding.Suggest(group, slices.Sorted(maps.Keys(s.Policy.Groups))), "the policy has no group %q", group)
	}
	return choice, nil
}

// Plain returns what a group runs when no exception applies.
func (s Side) Plain(group string) (*bundle.Bundle, error) {
	_, err := s.Choose(bundle.Device{Group: group}, time.Time{})
	return s.plain(group), err
}

// Show describes a choice on one system.
func Show(s Side, choice *bundle.Choice, system bundle.OS) *View {
	chosen := s.Bundles[choice.Bundle]
	target := chosen.Targets[system]
	v := &View{
		Group: choice.Group, OS: system, Bundle: choice.Bundle, Exceptions: choice.Exceptions, Until: choice.Until,
		Parts: []Part{}, Documents: otherDocuments(target),
		Hooks: json.RawMessage(target.Documents[client.CopilotHooks]), Settings: json.RawMessage(target.Documents[client.CopilotSettings]),
	}
	layers := []string{"base", "group " + choice.Group, "exception " + strings.Join(choice.Exceptions, ", ")}
	from, last := map[key]string{}, parts{}
	for i, b := range []*bundle.Bundle{s.plain(bundle.DefaultGroup), s.plain(choice.Group), chosen} {
		layer, files := targetParts(b, system), fileParts(b)
		if b != nil {
			layer.addStrayCopies(b.Targets[system], readRules(b))
		}
		for _, k := range files.keys {
			layer.add(File, k.name, files.values[k])
		}
		for _, change := range compare(last, layer) {
			from[key{change.Kind, change.Name}] = layers[i]
		}
		last = layer
	}
	for _, k := range last.keys {
		v.Parts = append(v.Parts, Part{Kind: k.kind, Name: k.name, Value: last.values[k], From: from[k]})
		delete(from, k)
	}
	for _, k := range slices.SortedFunc(maps.Keys(from), key.compare) {
		v.Parts = append(v.Parts, Part{Kind: k.kind, Name: k.name, From: from[k], Removed: true})
	}
	return v
}

// WriteText prints each part, with where it came from.
func (v *View) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Group %s on %s gets bundle %s", display.Text(v.Group), v.OS, v.Bundle.Short())
	if len(v.Exceptions) > 0 {
		fmt.Fprintf(w, " until %s, under exception %s", v.Until.UTC().Format("2006-01-02 15:04 UTC"), display.Text(strings.Join(v.Exceptions, ", ")))
	}
	fmt.Fprintln(w, ":")
	if len(v.Parts) == 0 {
		fmt.Fprintln(w, "  no hooks and no settings")
	}
	for _, d := range v.Directives {
		fmt.Fprintf(w, "  %s %s\n", d.Kind(), display.Text(d.String()))
	}
	for _, part := range v.Parts {
		if part.Removed {
			writeValue(w, fmt.Sprintf("no %s %s [removed by %s]", part.Kind, part.Name, part.From), "")
		} else {
			writeValue(w, fmt.Sprintf("%s %s [%s]", part.Kind, part.Name, cmp.Or(part.Source, part.From)), part.Value)
		}
	}
}
