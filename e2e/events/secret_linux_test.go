package events

import (
	"strings"
	"testing"

	"example.com/policyd/testkit/rig"
)

func TestASearchForAPasswordDoesNotCopyItToTheAuditTrail(t *testing.T) {
	t.Parallel()
	company := rig.New(t)
	company.Push(rig.Settings("auto")).OK()
	company.Ctl("events", "--text", "quince4tart").OK()
	company.Ctl("events", "--text", "terraform destroy").OK()
	if trail := company.Ctl("audit").Expect(0, "terraform destroy").Stdout; strings.Contains(trail, "quince") || strings.Count(trail, "search events") != 2 {
		t.Error(trail)
	}
}
