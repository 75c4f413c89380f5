package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// startMixedRollout brings a first stage to 60 devices with every kind of trouble that a page counts.
func (o *office) startMixedRollout() {
	o.Push(map[string]string{
		"managed-settings.json": `{"allowManagedHooksOnly": true, "model": "tenth"}`,
		"policy.yaml":           "rollout:\n  stages:\n    - {percent: 70, soak: 1h, failureBudget: 90}\n    - {percent: 90, soak: 1h}\n",
	}, "--overwrite").OK()
	fleet := fleetsim.Fleet{Via: &http.Transport{}, Directed: true, Fail: func(facts attest.Facts, index *bundle.Index) error {
		if facts.Agent == "" && strings.Contains(fmt.Sprint(index.Targets), "tenth") {
			return problem.New("disk-full", "free some space", "no space left")
		}
		return nil
	}}
	devices := o.join(&fleet, 60, func(i int) attest.Facts {
		facts := fleetsim.Laptop(100 + i)
		if facts.Agent, facts.OS, facts.Arch = fmt.Sprint("1.", i%13), bundle.Linux, "amd64"; i%5 == 0 {
			facts.Agent = ""
		}
		return facts
	})
	for i, device := range devices[:len(devices)-1] { // the last never reports
		ctx := o.t.Context()
		testenv.Check(o.t, device.Sync(ctx, 0))
		testenv.Check(o.t, device.Report(ctx, func(r *attest.Report) {
			r.Activity.NoteSession("copilot", attest.Session{Bundle: r.Bundle, Version: fmt.Sprint("1.0.", i%2), Time: time.Now()})
			r.Activity.Rules = map[string]attest.RuleCount{"no-drop": {Denied: 1}}
			switch i % 5 {
			case 1:
				r.Present = []string{"cursor"}
			case 2:
				r.Findings.Conflicts = []attest.Source{{Path: "/etc/other.json", Note: "it outranks the settings"}}
			}
		}))
		if i%3 == 0 {
			loss := event.Record{Time: time.Now(), DroppedBefore: 1, Event: event.Event{Format: event.Format, Kind: event.Loss, ID: event.NewID()}}
			testenv.Check(o.t, device.Upload(ctx, []event.Record{loss}))
		}
	}
}

// checkCounts follows every count of devices to its list, which must be as long as the count says.
func (o *office) checkCounts() {
	o.startMixedRollout()
	rig.Eventually(o.t, "the stage to soak", func() bool { return strings.Contains(o.Ctl("rollout", "status").Stdout, "soaking until") })
	o.open("rollout")
	if sentence := o.evaluate("rollout.innerText"); !regexp.MustCompile(`soaking until [\d :-]+ UTC`).MatchString(sentence) {
		o.t.Errorf("the soak is not in UTC: %s", sentence)
	}
	o.shows("rules", "They cannot reach every agent on", "a conflict", "an ungoverned agent")

	number := regexp.MustCompile(`(?:^|\s)(\d+)(?:\s|$)`)
	var followed []string
	for _, page := range []string{"", "clients", "rules", "events", "events?client=cursor&days=2", "events?device=sim-000103", "rule?name=no-drop"} {
		o.open(page)
		links := o.evaluate(`JSON.stringify([...document.querySelectorAll("main a[href^=devices]")].map(a => [a.getAttribute("href"), a.innerText]))`)
		for _, link := range rig.Decode[[][2]string](o.t, links) {
			count := number.FindStringSubmatch(link[1])
			if count == nil || slices.Contains(followed, link[0]) {
				continue
			}
			if listed := o.listed(link[0]); listed != count[1] {
				o.t.Errorf("%q says %q, and %s lists %s", page, link[1], link[0], listed)
			} else if listed != "0" {
				followed = append(followed, link[0])
			}
		}
	}
	for _, kind := range []string{
		"stage=2", "stage=1&name=installed", "stage=1&name=failed", "stage=1&name=conflict", "stage=1&name=awaited", "only=failure",
		"only=directed", "only=undirected", "only=unreached", "name=all", "name=none", "name=late", "name=lossy", "name=ungoverned",
		"only=agent&name=other", "only=agent&name=unknown", "only=version", "only=foreign", "only=matched", "only=good", "only=cloned", "only=ungoverned",
	} {
		if !slices.ContainsFunc(followed, func(link string) bool { return strings.Contains(link, kind) }) {
			o.t.Errorf("no count led to a list with %s", kind)
		}
	}
	o.shows("devices?only=stage&stage=1&name=failed&q=nothing", "that failed in stage 1 of release 10 0")
	o.shows("devices?only=stage&name=happy", `no name "happy"`)
}

// listed returns the total of a list of devices, without leaving the open page.
func (o *office) listed(page string) string {
	return o.evaluate(fmt.Sprintf(`(x => (x.open("GET", %q, false), x.send(), x.responseText.match(/id="total">(\d+)/)?.[1]))(new XMLHttpRequest)`, page))
}
