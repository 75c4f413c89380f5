package fleet

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/testkit/testenv/property"
)

func TestCountingByTraitsEqualsCountingEachDevice(t *testing.T) {
	some := rapid.SliceOfN(rapid.SampledFrom([]string{"copilot", "claude"}), 0, 2)
	version := rapid.SampledFrom([]string{"1.0", "1.1"})
	property.Check(t, func(t *rapid.T) {
		f := New(nil, nil)
		for revision := range rapid.Int64Range(1, 20).Draw(t, "changes") {
			s := &store.Summary{Facts: attest.Facts{Agent: version.Draw(t, "agent")}}
			s.Seen = attest.Observation{Present: some.Draw(t, "present"), Governed: some.Draw(t, "governed")}
			for _, name := range some.Draw(t, "running") {
				s.Activity.NoteSession(name, attest.Session{Version: version.Draw(t, "version")})
				s.Activity.Rules = map[string]attest.RuleCount{name: {Denied: revision}}
			}
			id := bundle.DeviceID(fmt.Sprint(rapid.IntRange(1, 8).Draw(t, "device")))
			f.Keep(&Member{Device: bundle.Device{ID: id}, Standing: api.Active, Summary: s, Revision: revision})
		}
		want := api.Status{Clients: attest.FleetClients{}, Agents: attest.Versions{}, Rules: map[string]api.RuleTotals{}}
		for _, m := range f.Members() {
			clients := m.clients()
			want.Clients.Add(clients, 1)
			want.Ungoverned += count(len(clients.Ungoverned()) > 0)
			want.Agents[m.Summary.Facts.Agent]++
			if n, met := m.Summary.Activity.Rules["claude"]; met {
				total := want.Rules["claude"]
				total.Devices, total.Denied = total.Devices+1, total.Denied+n.Denied
				want.Rules["claude"] = total
			}
		}
		got := View{Members: f.Members(), Rules: map[string]bool{"claude": true}}.Status()
		if diff := cmp.Diff(want, api.Status{Clients: got.Clients, Agents: got.Agents, Rules: got.Rules, Ungoverned: got.Ungoverned}); diff != "" {
			t.Fatal(diff)
		}
	})
}
