package bundle

import (
	"slices"
	"strings"

	"example.com/policyd/client"
)

// copyHeading is the comment that starts a client's own copy of a guard rule. The rule's name follows it.
const copyHeading = "# Guard rule "

// RuleCopy marks some lines of a document as a copy of a guard rule, so that a device can leave them out under a grant.
func RuleCopy(rule, lines string) string { return copyHeading + rule + "\n" + lines }

// Lifted lists, sorted, the rules that the grants lift for any user.
func (all Directives) Lifted() (rules []string) {
	for _, d := range all {
		if d.Grant != nil {
			rules = append(rules, d.Grant.Rules...)
		}
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

// Lift leaves out the clients' own copies of some rules. A client cannot tell whom a grant is for, so the guard alone applies those.
func (r Rendered) Lift(rules []string) Rendered {
	for slot, document := range r.Documents {
		if spec, _ := client.Lookup(slot); !spec.CopiesRules {
			continue
		}
		var kept []byte
		lifted := false
		for line := range strings.Lines(string(document)) {
			if rule, starts := strings.CutPrefix(line, copyHeading); starts {
				lifted = slices.Contains(rules, strings.TrimSpace(rule))
			}
			if !lifted {
				kept = append(kept, line...)
			}
		}
		r.Documents[slot] = kept
	}
	return r
}
