package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Set checks KEY=VALUE assignments, then writes them to the configuration file in one step.
// An empty value changes nothing, so an installer can pass every property, given or not.
func Set(layout platform.Layout, assignments []string) error {
	changes, err := parseAssignments(assignments)
	if len(changes) == 0 {
		return err
	}
	if err := layout.Prepare(); err != nil {
		return err
	}
	document, err := readDocument(layout)
	if err != nil {
		return err
	}
	apply(document, changes)
	return writeDocument(layout, document)
}

// Render returns a configuration file that holds only the given assignments.
func Render(assignments []string) ([]byte, error) {
	changes, err := parseAssignments(assignments)
	if err != nil {
		return nil, err
	}
	document := emptyDocument()
	apply(document, changes)
	return yaml.Marshal(document)
}

func parseAssignments(assignments []string) ([]entry, error) {
	var changes []entry
	for _, assignment := range assignments {
		name, text, found := strings.Cut(assignment, "=")
		if !found {
			return nil, problem.New("usage", "write each as KEY=VALUE", "an argument has no = sign")
		}
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		key, _, err := check(entry{name, text, "command line"})
		if err != nil {
			return nil, err
		}
		changes = append(changes, entry{name: key.Name, text: text})
	}
	return changes, nil
}

func apply(document *yaml.Node, changes []entry) {
	settings := document.Content[0]
	if len(settings.Content) == 0 {
		put(settings, "version", formatVersion)
	}
	for _, change := range changes {
		put(settings, change.name, change.text)
	}
}

// ForgetJoinToken removes a used token from the files and the policy key. A macOS profile
// belongs to the MDM, and keeps it.
func ForgetJoinToken(layout platform.Layout) error {
	return errors.Join(layout.Remove(TokenFile(layout)), forgetInFile(layout), forgetManaged(layout))
}

func forgetInFile(layout platform.Layout) error {
	document, err := readDocument(layout)
	if err != nil || !remove(document.Content[0], joinToken) {
		return err
	}
	apply(document, nil)
	return writeDocument(layout, document)
}

func put(settings *yaml.Node, name, text string) {
	key := &yaml.Node{Kind: yaml.ScalarNode, Value: name}
	if i := find(settings, name); i >= 0 {
		key.HeadComment = settings.Content[i].HeadComment
	}
	remove(settings, name)
	settings.Content = append(settings.Content, key, &yaml.Node{Kind: yaml.ScalarNode, Value: text})
}

func find(settings *yaml.Node, name string) int {
	for i := 0; i < len(settings.Content); i += 2 {
		if fold(settings.Content[i].Value) == fold(name) {
			return i
		}
	}
	return -1
}

func remove(settings *yaml.Node, name string) (removed bool) {
	for i := find(settings, name); i >= 0; i = find(settings, name) {
		settings.Content, removed = slices.Delete(settings.Content, i, i+2), true
	}
	return removed
}

func writeDocument(layout platform.Layout, document *yaml.Node) error {
	data, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return layout.WriteFile(layout.ConfigFile, data, platform.Private)
}
