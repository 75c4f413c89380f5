package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxPayload leaves room for a call that creates a very large file.
const maxPayload = 64 << 20

// payload is a JSON object: a hook's input, or a tool's arguments.
// A map, unlike a struct, tells "command" from "Command" as Copilot does.
type payload map[string]any

func readPayload(stdin io.Reader) (payload, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, maxPayload+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxPayload:
		return nil, fmt.Errorf("the input is longer than %d bytes", maxPayload)
	}
	return parsePayload(bytes.TrimPrefix(data, []byte("\uFEFF")))
}

func parsePayload(data []byte) (payload, error) {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, fmt.Errorf("the input is not JSON: %w", err)
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("the input is not a JSON object")
	}
	return object, nil
}

// get returns the value of the first of the keys that is present.
func (p payload) get(keys ...string) any {
	for _, key := range keys {
		if value := p[key]; value != nil {
			return value
		}
	}
	return nil
}

func (p payload) text(keys ...string) string {
	text, _ := p.get(keys...).(string)
	return text
}

// texts returns the strings under all of the keys, each of which may hold one or a list.
func (p payload) texts(keys ...string) (texts []string) {
	for _, key := range keys {
		list, ok := p[key].([]any)
		if !ok {
			list = []any{p[key]}
		}
		for _, item := range list {
			if text, ok := item.(string); ok && text != "" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
