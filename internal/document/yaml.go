package document

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/policyd/internal/finding"
)

// ReadYAML reads one YAML document, expanding aliases and merge keys. A file with no value gives a Null node.
// It returns nil, after a finding, if there is no value to work with.
func ReadYAML(file string, data []byte, found *finding.List) *Node {
	text, ok := decodeText(file, data, found)
	if !ok {
		return nil
	}
	reader := yamlReader{file: file, text: text, pasted: pastedLines(text), found: found, room: MaxSize}
	node := &Node{Kind: Null, At: finding.Start(file)}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return node
		} else if err != nil {
			if span := pastedIntoYAML.FindIndex(text); span != nil {
				reportPasted(file, text, span[0], span[1], found)
			} else {
				reportYAMLError(file, text, err, found)
			}
			return nil
		}
		switch next := reader.convert(parsed.Content[0], 1); {
		case reader.failed:
			return nil
		case node.Kind == Null && next.Kind != Null:
			node = next
		case next.Kind != Null:
			found.Error(next.At, CodeSyntax, "remove the --- line and merge the two parts", "the file has a second YAML document")
			return nil
		}
	}
}

type yamlReader struct {
	file   string
	text   []byte
	pasted map[int][2]int
	found  *finding.List
	room   int // bytes that the expanded document may still take
	failed bool
}

func (r *yamlReader) convert(source *yaml.Node, depth int) *Node {
	node := &Node{Kind: Null, At: finding.Position{File: r.file, Line: source.Line, Column: source.Column}}
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	r.room -= 1 + len(source.Value)
	switch {
	case r.failed:
	case r.room < 0:
		r.failed = true
		tooLarge(node.At, " once its aliases are expanded", r.found)
	case source.Kind == yaml.ScalarNode:
		node.Kind, node.Text = scalarKind(source), source.Value
		if span, suspect := r.pasted[source.Line]; suspect && source.Style == 0 && spoiledScalar.MatchString(source.Value) {
			r.failed = true
			reportPasted(r.file, r.text, span[0], span[1], r.found)
		}
	case depth > MaxDepth:
		r.failed = true
		tooDeep(node.At, r.found)
	case source.Kind == yaml.SequenceNode:
		node.Kind = Array
		for _, item := range source.Content {
			node.Items = append(node.Items, r.convert(item, depth+1))
		}
	default:
		node.Kind, node.Members = Object, r.members(source.Content, depth)
	}
	return node
}

// scalarKind takes dates, and numbers that JSON cannot spell, for strings.
func scalarKind(scalar *yaml.Node) Kind {
	switch tag := scalar.ShortTag(); {
	case tag == "!!null":
		return Null
	case tag == "!!bool" && (strings.EqualFold(scalar.Value, "true") || strings.EqualFold(scalar.Value, "false")):
		return Bool
	case tag == "!!int" || tag == "!!float":
		if number, err := strconv.ParseFloat(scalar.Value, 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			return Number
		}
	}
	return String
}

func (r *yamlReader) members(pairs []*yaml.Node, depth int) []Member {
	var object members
	var merged []*Node
	for i := 0; i < len(pairs) && !r.failed; i += 2 {
		key, value := r.convert(pairs[i], depth+1), r.convert(pairs[i+1], depth+1)
		r.warnOfCut(key.Text, pairs[i+1], value.At)
		switch {
		case key.Kind == Array || key.Kind == Object:
			r.found.Error(key.At, CodeSyntax, "put quotes around it", "a key cannot be %s", key.Kind)
		case pairs[i].ShortTag() != "!!merge":
			object.add(Member{key.Text, key.At, value}, r.found)
		case value.Kind == Array:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		if r.failed || !other.Expect(Object, "what << merges", r.found) {
			break
		}
		for _, member := range other.Members {
			if _, own := object.seen[member.Key]; !own {
				object.add(member, r.found)
			}
		}
	}
	return object.list
}

// warnOfCut notices prose that names a chat channel or a ticket, as in "Ask in #security".
func (r *yamlReader) warnOfCut(key string, value *yaml.Node, at finding.Position) {
	isProse := key == "reason" || key == "banner" || key == "description"
	if comment := value.LineComment; isProse && value.Style == 0 && len(comment) > 1 && comment[1] != ' ' && comment[1] != '#' {
		r.found.Warn(at, CodeCutText, "put quotes around the text, or a space after # if it is a comment", "# starts a comment, so the %s is only %.80q", key, value.Value)
	}
}
