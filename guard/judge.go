package guard

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/policyd/guard/dialect"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/redact"
	"example.com/policyd/guard/rules"
	"example.com/policyd/guard/workspace"
)

// judge applies the rules to a tool call. A fault in the call meets the rule for unreadable calls.
func (h *hook) judge(c dialect.Call, result outcome) outcome {
	home := h.host.home()
	steps, scriptErr := Steps(c, effect.NewPlace(result.event.Dir, home))
	unreadable := cmp.Or(result.err, scriptErr)
	if unreadable != nil {
		steps = append(steps, effect.Step{Tool: c.Tool, Hazards: []effect.Hazard{effect.Unreadable}})
	}
	e, machine := withCall(result.event, c), h.host.workspace(result.event.Dir)
	if !h.unlogged && !h.noReport {
		e.Context = contextOf(c, steps, machine, home)
	}

	hits, err := h.match(steps, machine)
	if err != nil {
		return h.failed(e, err)
	}
	if i := slices.IndexFunc(hits, func(hit rules.Hit) bool { return hit.Rule == rules.Unreadable }); i >= 0 {
		e.Cause = redact.Text(unreadable.Error())
		hits[i].Reason += " (" + e.Cause + ")"
	}
	return h.decide(e, hits)
}

// judgePrompt applies the rules to a token in a prompt. No client can ask about a prompt, so a rule that asks denies it.
func (h *hook) judgePrompt(prompt string, result outcome) outcome {
	step := textStep(prompt)
	if step.Input = ""; len(step.Hazards) == 0 {
		return result
	}
	hits, err := h.match([]effect.Step{step}, workspace.New("", ""))
	if err != nil {
		return h.failed(result.event, err)
	}
	for i, hit := range hits {
		if hit.Action == event.Ask {
			hits[i].Action = event.Deny
		}
	}
	return h.decide(result.event, hits)
}

func (h *hook) match(steps []effect.Step, machine rules.Machine) ([]rules.Hit, error) {
	p := h.policy.Load()
	if p == nil {
		return nil, errors.New("the hook names no rules")
	}
	return p.match(steps, machine)
}

// failed is the outcome when the guard itself cannot work, and so cannot consult its rules.
func (h *hook) failed(e event.Event, err error) outcome {
	if h.kind != event.Tool {
		return outcome{event: e, err: err}
	}
	e.Cause = redact.Text(err.Error())
	hit := rules.Hit{Match: event.Match{Rule: rules.Unreadable, Action: event.Log}}
	if h.failsClosed() {
		hit.Action, hit.Reason = event.Deny, "the guard could not judge this call ("+err.Error()+`); if this lasts, run "policyd doctor"`
	}
	result := h.decide(e, []rules.Hit{hit})
	result.err = err
	return result
}

// decide takes the strongest action of the rules that matched, and gives the reasons of those that ask for it.
func (h *hook) decide(e event.Event, hits []rules.Hit) outcome {
	const maxReasons = 3
	var reasons []string
	for _, action := range []event.Action{event.Deny, event.Ask, event.Log} {
		for _, hit := range hits {
			if hit.Action != action {
				continue
			}
			e.Matches = append(e.Matches, hit.Match)
			if e.Decision = e.Matches[0].Action; action == e.Decision && len(reasons) < maxReasons {
				reasons = append(reasons, "Policy rule "+hit.Rule+": "+hit.Reason)
			}
		}
	}
	if e.Decision == event.Deny || e.Decision == event.Ask && !h.askLater {
		return h.explain(outcome{event: e, answer: dialect.Answer{Decision: e.Decision, Reason: strings.Join(reasons, "\n")}}, hits)
	}
	return outcome{event: e}
}
