package cases

import (
	"context"
	"encoding/json"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/client/copilot/hookplan"
	"example.com/policyd/client/copilot/toolname"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/problem"
)

// ParseCall reads a call as it is typed. The text is a command for a shell tool or none, a patch for apply_patch,
// and otherwise JSON: the tool's arguments, or the fields of an event that has no tool.
func ParseCall(event, tool, text string) (Case, error) {
	c := Case{Event: copilot.Event(event), Tool: tool, Expect: hookrun.Allow}
	var err error
	switch {
	case c.event() == "":
	case !hookplan.IsToolEvent(c.event()):
		err = json.Unmarshal([]byte(text), &c.Input)
	case tool == "" || toolname.Claude(tool) == "Bash":
		c.Command = text
	case tool == "apply_patch":
		c.Args = text
	default:
		err = json.Unmarshal([]byte(text), &c.Args)
	}
	if err != nil {
		return c, problem.New("usage", `write an object, such as '{"path": "README.md"}'`, "the call is not a JSON object: %w", err)
	}
	if fault, fix := c.fault(); fault != "" {
		return c, problem.New("usage", fix, "%s", fault)
	}
	c.Expect = hookrun.None
	return c, nil
}

// Try puts one call to a bundle's hooks for a system and a client, by default the first that it governs.
// It has failed only if a hook broke.
func Try(ctx context.Context, from *bundle.Bundle, system bundle.OS, client string, c Case) (*Result, error) {
	p, err := planOne(from, system, client, c)
	if err != nil {
		return nil, err
	}
	w, err := newWorkspace()
	if err != nil {
		return nil, err
	}
	defer w.close()
	t := newTrial(p, subject{bundle: from, system: system, files: w.filesOf(from)})
	r := t.result
	r.Systems = []bundle.OS{system}
	if err := t.prepare(&t.on); err != nil {
		return nil, err
	}
	if err := t.run(ctx, w); err != nil {
		return nil, err
	}
	if r.Status == Failed && r.Check(r.Verdict) == nil { // exit code 2 is a fair way to deny a call that is not harmless
		r.Status, r.Problem = Passed, ""
	}
	return r, nil
}
