package staging

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/policyd/bundle"
)

var devices = []bundle.DeviceID{"a", "b", "c"}

// randomExceptions returns a policy whose bundles are named after what they lift.
func randomExceptions(random *rand.Rand) bundle.Policy {
	var p bundle.Policy
	holders := map[string]bundle.DeviceID{} // empty for the whole group
	for i := range random.IntN(4) {
		e := bundle.Exception{Name: fmt.Sprint(i), Lifts: []string{string(rune('x' + random.IntN(2)))}, Until: noon.Add(time.Duration(2*i+random.IntN(2)) * time.Hour)}
		p.Exceptions, holders[e.Name] = append(p.Exceptions, e), []bundle.DeviceID{"", "a", "b"}[random.IntN(3)]
	}
	timeline := func(id bundle.DeviceID) (spans bundle.Timeline) {
		held := slices.DeleteFunc(slices.Clone(p.Exceptions), func(e bundle.Exception) bool { return holders[e.Name] != "" && holders[e.Name] != id })
		for i, first := range held {
			span := bundle.Span{Until: first.Until}
			for _, e := range held[i:] {
				span.Bundle, span.Exceptions = span.Bundle+bundle.Digest(e.Lifts[0]), append(span.Exceptions, e.Name)
			}
			spans = append(spans, span)
		}
		return append(spans, bundle.Span{})
	}
	group := bundle.Group{Timeline: timeline("")}
	for _, id := range devices[:2] {
		group.Special = append(group.Special, bundle.Override{Devices: []bundle.DeviceID{id}, Timeline: timeline(id)})
	}
	p.Groups = map[string]bundle.Group{bundle.DefaultGroup: group}
	return p
}

func TestWithinLiftsOnlyWhatBothPoliciesLift(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		p, limit := randomExceptions(random), randomExceptions(random)
		cut := within(&p, &limit, nil, noon)
		for _, id := range devices {
			for hour := range 7 {
				lifted := func(p *bundle.Policy) string {
					return string(p.Choose(bundle.Device{ID: id, Group: bundle.DefaultGroup}, noon.Add(time.Duration(hour)*time.Hour)).Bundle)
				}
				got, had, allowed := lifted(&cut), lifted(&p), lifted(&limit)
				covered := strings.Trim(had, allowed) == ""
				if strings.Trim(got, had) != "" || strings.Trim(got, allowed) != "" || covered && got != had {
					t.Fatalf("seed %d, device %s, hour %d: lifts %q, where it had %q and may have %q", seed, id, hour, got, had, allowed)
				}
			}
		}
	}
}

func TestWithdrawShortensTheCurrentPolicyAlone(t *testing.T) {
	late, early := noon.Add(2*time.Hour), noon.Add(time.Hour)
	published := excepting(late)
	draft := &bundle.Manifest{Created: noon, Current: published, Rollout: &bundle.Rollout{Next: excepting(late)}}
	if Withdraw(draft, nil) {
		t.Error("it withdrew an exception that is kept")
	}
	draft.Rollout.Next = excepting(early)
	if want, was := excepting(early), excepting(late); !Withdraw(draft, nil) || !Same(&draft.Current, &want, noon) || !Same(&published, &was, noon) {
		t.Errorf("the draft has %+v, and the release before it %+v", draft.Current, published)
	}
}
