package bundle

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"example.com/policyd/client"
	"example.com/policyd/problem"
)

// Problem codes of this package.
const (
	CodeMalformed    problem.Code = "malformed"
	CodeAgentTooOld  problem.Code = "agent-too-old"
	CodeTooLarge     problem.Code = "too-large"
	CodeUnknownGroup problem.Code = "unknown-group"
)

func (index *Index) check() error {
	if err := new(Cache).checkTargets(index.Targets); err != nil {
		return err
	}
	return checkFiles(index.Files)
}

func (c *Cache) checkTargets(targets map[OS]Target) error {
	for system, target := range targets {
		if !slices.Contains(Systems(), system) {
			return tooOld("the bundle has a policy for %q, a system that this program does not know", system)
		}
		for _, slot := range target.slots() {
			if _, known := client.Lookup(slot); !known {
				return tooOld("the bundle fills the slot %q, which this program does not know", slot)
			}
		}
	}
	for _, system := range Systems() {
		target, ok := targets[system]
		if !ok {
			return malformed("the bundle has no policy for %s", system)
		}
		for slot, document := range target.Documents {
			spec, _ := client.Lookup(slot)
			valid := c.documents.Get(slotDocument{slot, document}, func() bool {
				c.held += int64(len(document))
				return document == "" || spec.Syntax.Valid([]byte(document))
			})
			if !valid {
				return malformed("the document %s for %s is not a %s object", slot, system, spec.Syntax)
			}
		}
	}
	return nil
}

func checkFiles(files []File) error {
	if len(files) > MaxFiles {
		return problem.New(CodeTooLarge, "remove what the hooks do not use", "the bundle has %d files, and the limit is %d", len(files), MaxFiles)
	}
	var names Names
	for i, f := range files {
		if err := names.Add(f.Path); err != nil {
			return malformed("%w", err)
		}
		if i > 0 && files[i-1].Path > f.Path {
			return malformed("the bundle's files are out of order at %s", f.Path)
		}
	}
	return nil
}

// formatOf returns the version that a JSON document carries, if this program reads it.
func formatOf(what string, data []byte, limit int) (int, error) {
	if len(data) > limit {
		return 0, malformed("the %s is over %d MB", what, limit>>20)
	}
	var versioned struct{ Format int }
	switch err := json.Unmarshal(data, &versioned); {
	case err != nil:
		return 0, malformed("the %s is not valid: %w", what, err)
	case versioned.Format > Format:
		return 0, tooOld("the %s has format %d, and this program reads format %d", what, versioned.Format, Format)
	case versioned.Format < 1:
		return 0, malformed("the %s has no format version", what)
	}
	return versioned.Format, nil
}

// decode reads signed JSON. An unknown field may ask for something, so it is never skipped.
func decode(what string, data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return malformed("the %s is not valid: %w", what, err)
	}
	return tooOld("the %s has more than this program knows: %s", what, strings.TrimPrefix(err.Error(), "json: "))
}

func malformed(format string, args ...any) error {
	return problem.New(CodeMalformed, "publish the policy again with policyctl push", format, args...)
}

func tooOld(format string, args ...any) error {
	return problem.New(CodeAgentTooOld, "upgrade this program; installed policy stays in force meanwhile", format, args...)
}

func tooLarge(size int64) error {
	return problem.New(CodeTooLarge, "deliver large programs with your MDM, and name them under requires in policy.yaml",
		"the bundle has %d MB, and the limit is %d MB", size>>20, MaxSize>>20)
}
