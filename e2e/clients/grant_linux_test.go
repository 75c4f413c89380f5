package clients

import (
	"strings"
	"testing"

	"example.com/policyd/client"
	"example.com/policyd/testkit/agents"
	"example.com/policyd/testkit/rig"
)

func TestAGrantLiftsGeminisCopyOfARuleOnItsDevicesAlone(t *testing.T) {
	company := push(t, "deny", files{"guard.yaml": "mode: deny" + rules + "  no-nproc: {program: nproc, reason: " + reason + "}\n"})
	granted, other := install(company), install(company)
	copies := func(device *rig.Device) string {
		device.Policyd("sync").OK()
		return rig.ReadFile(t, device.Place(client.GeminiPolicies).Path)
	}
	grant := func(rule string) {
		company.Ctl("grant", rule, "--device", string(granted.Status().Device), "--for", "1d", "--reason", "A survey", "--yes").OK()
	}
	whole := copies(granted)

	grant("no-nproc")
	if copies(granted) == whole || copies(other) != whole {
		t.Errorf("the device with the grant has:\n%s\nand the other:\n%s", copies(granted), copies(other))
	}
	company.Ctl("status").Expect(0, "1 compliant", "1 excepted")
	if got := agents.Gemini.Run(t, agents.Session{Root: granted.Root, Calls: agents.Gemini.Shell("nproc", prefixed)}).Outcomes; !got[0].Ran || !deniedByUs(got[1]) {
		t.Errorf("%+v", got)
	}

	grant("no-tty") // which leaves no copy
	granted.Policyd("sync").Expect(0, "Protected by release 1 (excepted)")
	company.Ctl("directives", "end", "grant-2", "--yes").OK()
	company.Ctl("directives", "end", "grant-3", "--yes").OK()
	if copies(granted) != whole || copies(other) != whole {
		t.Errorf("after the grants:\n%s", copies(granted))
	}
	if report := company.Ctl("report", "--json").OK(); strings.Contains(report, "50-policyd.toml") {
		t.Errorf("a grant counts as drift:\n%s", report)
	}
	company.Ctl("status").Expect(0, "2 compliant")
}
