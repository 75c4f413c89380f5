package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

const (
	formatVersion = "1"
	maxFileSize   = 64 << 10
)

// TokenFile is where a join token can be copied as it is.
func TokenFile(layout platform.Layout) string {
	return filepath.Join(filepath.Dir(layout.ConfigFile), "join-token")
}

// readSource returns the content of a file that only an administrator can have written, or nil if there is none.
func readSource(layout platform.Layout, path string) ([]byte, error) {
	data, err := layout.ReadTrusted(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case len(data) > maxFileSize:
		return nil, problem.New(Invalid, "check that it is the right file", "%s is larger than %d KiB", path, maxFileSize>>10)
	}
	return data, err
}

func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0
}

func readText(layout platform.Layout, path string) ([]byte, error) {
	data, err := readSource(layout, path)
	if data == nil {
		return nil, err
	}
	return textfile.Decode(data)
}

func readTokenFile(layout platform.Layout) ([]entry, error) {
	text, err := readText(layout, TokenFile(layout))
	if token := strings.TrimSpace(string(text)); token != "" {
		return []entry{{joinToken, token, TokenFile(layout)}}, err
	}
	return nil, err
}

func readFile(layout platform.Layout) ([]entry, error) {
	document, err := readDocument(layout)
	if err != nil {
		return nil, err
	}
	var entries []entry
	var faults []error
	for pairs := document.Content[0].Content; len(pairs) > 0; pairs = pairs[2:] {
		key, value := pairs[0], pairs[1]
		source := fmt.Sprintf("%s:%d", layout.ConfigFile, key.Line)
		switch {
		case value.Kind != yaml.ScalarNode:
			faults = append(faults, problem.New(Invalid, `write each setting as "key: value", with no indentation`, "%s: a key takes one plain value", source))
		case fold(key.Value) != "version":
			entries = append(entries, entry{key.Value, scalarText(value), source})
		case value.Value != formatVersion:
			return nil, problem.New(Invalid, "upgrade policyd, or write version: "+formatVersion, "%s: this policyd cannot read version %q", source, value.Value)
		}
	}
	return entries, errors.Join(faults...)
}

func scalarText(node *yaml.Node) string {
	if node.Tag == "!!null" {
		return ""
	}
	return strings.TrimSpace(node.Value)
}

// readDocument returns the configuration file as a document whose one child is a mapping.
func readDocument(layout platform.Layout) (*yaml.Node, error) {
	text, err := readText(layout, layout.ConfigFile)
	if err != nil {
		return nil, err
	}
	document, err := parseDocument(text)
	if err != nil {
		return nil, problem.New(Invalid, `write one "key: value" on each line`, "%s: %w", layout.ConfigFile, err)
	}
	return document, nil
}

func emptyDocument() *yaml.Node {
	return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
}

func parseDocument(text []byte) (*yaml.Node, error) {
	found := emptyDocument()
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag == "!!null":
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d is not a key and a value", document.Content[0].Line)
		case found.Line > 0:
			return nil, fmt.Errorf("line %d starts a second document", document.Line)
		default:
			found = document
		}
	}
}
