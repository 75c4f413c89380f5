package guard

import (
	"cmp"
	"time"

	"example.com/policyd/guard/denials"
	"example.com/policyd/guard/event"
	"example.com/policyd/guard/rules"
)

// keepPatience bounds the wait for a slow home folder, since a client lets a call run if its hook is late.
const keepPatience = 500 * time.Millisecond

// explain tells the model and the user what to do about a denial in a real session, and notes it for "policyd why".
func (h *hook) explain(result outcome, hits []rules.Hit) outcome {
	p, e := h.policy.Load(), &result.event
	if p == nil || p.Format == 0 || e.Decision != event.Deny {
		return result
	}
	if e.ID == "" {
		e.ID = event.NewID()
	}
	advice := "Do not work around this with another command, tool or script, unless a safer way is given above. Tell the user, who can see what to do next with"
	if h.kind == event.Prompt { // only the user reads this
		advice = "The prompt was not sent. Send it again without the token, or see"
	}
	result.answer.Reason += "\n" + advice + ": policyd why " + e.ID
	if p.Contact != "" {
		result.answer.Reason += "\nContact: " + p.Contact
	}
	result.denial = &denials.Denial{ID: e.ID, Time: time.Now().UTC().Truncate(time.Second), Call: cmp.Or(e.Subject(), "a prompt"), Dir: e.Dir}
	for _, hit := range hits {
		if hit.Action == event.Deny {
			result.denial.Causes = append(result.denial.Causes, denials.Cause{Rule: hit.Rule, Reason: hit.Reason, Block: hit.Block})
		}
	}
	return result
}

func keepDenial(d *denials.Denial) {
	if d == nil {
		return
	}
	done := make(chan error, 1)
	go func() { done <- denials.Add(*d) }()
	select {
	case <-done: // a home that cannot be written is no fault of the call
	case <-time.After(keepPatience):
	}
}
