package replay

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/internal/display"
	"example.com/policyd/server/api"
)

// Limits that keep memory level however many calls there are.
const (
	maxExampleLength = 160
	maxCandidates    = 10_000 // different calls that are counted for one rule's examples
)

// Summary is the result of a replay.
type Summary struct {
	Count           // of all calls
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`

	Deny  Changed `json:"deny"`
	Ask   Changed `json:"ask"`
	Allow Changed `json:"allow"`

	// Doubts counts the calls whose verdict is uncertain, whether or not it seems to change.
	Doubts map[Doubt]int `json:"doubts"`
}

// Count is some calls, and who made them. A person is an account's name, on any device.
type Count struct {
	Calls     int `json:"calls"`
	People    int `json:"people"`
	Devices   int `json:"devices"`
	Uncertain int `json:"uncertain"` // calls
}

// Changed is the calls whose verdict changes in one way. One that meets two rules is under both.
type Changed struct {
	Count
	Rules []Rule `json:"rules"` // most calls first
}

// Rule is the changes that one rule causes.
type Rule struct {
	Name string `json:"name"`
	Count
	Examples []Example `json:"examples"` // commonest first
}

// Example is the start of a call, and how often it was made.
type Example struct {
	Text  string `json:"text"`
	Calls int    `json:"calls"`
}

// counter makes a [Count].
type counter struct {
	calls, uncertain int
	people, devices  map[string]bool
	examples         map[string]int
}

func (c *counter) add(e *api.Event, v verdict) {
	if c.calls++; v.doubt != "" {
		c.uncertain++
	}
	if c.people == nil {
		c.people, c.devices, c.examples = map[string]bool{}, map[string]bool{}, map[string]int{}
	}
	c.people[strings.ToLower(cmp.Or(e.User, e.UID))], c.devices[cmp.Or(e.Device, e.DeviceName)] = true, true
}

func (c *counter) count() Count { return Count{c.calls, len(c.people), len(c.devices), c.uncertain} }

type tally struct {
	all         counter
	first, last time.Time
	doubts      map[Doubt]int
	changes     map[Change]*counter
	rules       map[Change]map[string]*counter
}

func newTally() *tally {
	return &tally{doubts: map[Doubt]int{}, changes: map[Change]*counter{Deny: {}, Ask: {}, Allow: {}}, rules: map[Change]map[string]*counter{Deny: {}, Ask: {}, Allow: {}}}
}

func (t *tally) add(e *api.Event, v verdict) {
	if t.all.add(e, v); v.doubt != "" {
		t.doubts[v.doubt]++
	}
	if t.first.IsZero() || e.Time.Before(t.first) {
		t.first = e.Time
	}
	if e.Time.After(t.last) {
		t.last = e.Time
	}
	changed := t.changes[v.change]
	if changed == nil {
		return
	}
	changed.add(e, v)
	text := fmt.Sprintf("%.*s", maxExampleLength, cmp.Or(e.Command, strings.Join(slices.Concat([]string{e.Tool}, e.Paths, e.URLs), " ")))
	for _, name := range v.rules {
		rule := cmp.Or(t.rules[v.change][name], new(counter))
		t.rules[v.change][name] = rule
		if rule.add(e, v); len(rule.examples) < maxCandidates || rule.examples[text] > 0 {
			rule.examples[text]++
		}
	}
}

func (t *tally) summary(examples int) *Summary {
	changed := func(change Change) Changed {
		c := Changed{Count: t.changes[change].count(), Rules: []Rule{}}
		for name, counted := range t.rules[change] {
			rule := Rule{Name: name, Count: counted.count(), Examples: []Example{}}
			texts := slices.SortedFunc(maps.Keys(counted.examples), func(a, b string) int {
				return cmp.Or(counted.examples[b]-counted.examples[a], cmp.Compare(a, b))
			})
			for _, text := range texts[:min(len(texts), examples)] {
				rule.Examples = append(rule.Examples, Example{text, counted.examples[text]})
			}
			c.Rules = append(c.Rules, rule)
		}
		slices.SortFunc(c.Rules, func(a, b Rule) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Name, b.Name)) })
		return c
	}
	return &Summary{Count: t.all.count(), First: t.first, Last: t.last, Deny: changed(Deny), Ask: changed(Ask), Allow: changed(Allow), Doubts: t.doubts}
}

func (c Count) describe() string {
	people := fmt.Sprintf("%d people", c.People)
	if c.People == 1 {
		people = "1 person"
	}
	return fmt.Sprintf("%s by %s on %s", display.Count(c.Calls, "call"), people, display.Count(c.Devices, "device"))
}

func (c Count) describeWithDoubt() string {
	if c.Uncertain == 0 {
		return c.describe()
	}
	return fmt.Sprintf("%s (%d uncertain)", c.describe(), c.Uncertain)
}

var doubtCauses = map[Doubt]string{
	Redacted:    "a secret was redacted, and a rule may have matched what stood there",
	Truncated:   "the call was too long to record whole",
	TextOmitted: "a rule reads text that is not recorded, such as the content of a file",
	NoWorkspace: "a rule asks for a working tree, branch or Kubernetes context that is not recorded",
	Unreadable:  "the guard failed to read the call",
}

// WriteText prints the summary. baseline names what the draft was compared with.
func (s *Summary) WriteText(w io.Writer, baseline string) {
	if s.Calls == 0 {
		fmt.Fprintln(w, "No tool calls were recorded in that time, so nothing was replayed.")
		return
	}
	fmt.Fprintf(w, "Replayed %s, from %s to %s, against %s.\n", s.describe(), display.Time(s.First), display.Time(s.Last), display.Text(baseline))
	if s.Deny.Calls == 0 {
		fmt.Fprintln(w, "It would newly deny none of them.")
	}
	s.Deny.writeText(w, "deny")
	s.Ask.writeText(w, "ask about")
	s.Allow.writeText(w, "allow")
	if s.Uncertain > 0 {
		fmt.Fprintf(w, "The verdict on %s is uncertain:\n", display.Count(s.Uncertain, "call"))
	}
	for _, doubt := range slices.Sorted(maps.Keys(s.Doubts)) {
		fmt.Fprintf(w, "  %7d  %s\n", s.Doubts[doubt], doubtCauses[doubt])
	}
}

func (c Changed) writeText(w io.Writer, verb string) {
	if c.Calls > 0 {
		fmt.Fprintf(w, "It would newly %s %s:\n", verb, c.describeWithDoubt())
	}
	for _, rule := range c.Rules {
		fmt.Fprintf(w, "  %s: %s\n", display.Text(rule.Name), rule.describeWithDoubt())
		others := rule.Calls
		for _, example := range rule.Examples {
			fmt.Fprintf(w, "  %7d  %s\n", example.Calls, display.Text(example.Text))
			others -= example.Calls
		}
		if len(rule.Examples) > 0 && others > 0 {
			fmt.Fprintf(w, "  %7d  (other calls)\n", others)
		}
	}
}
