package policy_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFileThatBundlesShareCountsOnce(t *testing.T) {
	const groups, exceptions, size = 20, 30, 2 << 20
	content := files{"scripts/data.bin": strings.Repeat("\x00", size), "policy.yaml": "exceptions:\n"}
	for i := range groups {
		content[fmt.Sprintf("groups/team%d/managed-settings.json", i)] = fmt.Sprintf(`{"model": "model-%d"}`, i)
	}
	for i := range exceptions {
		content[fmt.Sprintf("hooks/check%d.json", i)] = hookFile("sessionEnd", `{"bash": "true"}`)
		content["policy.yaml"] += fmt.Sprintf("  - {devices: [a%031x], lift: {hooks: [check%[1]d]}, reason: Why, until: 2027-02-01}\n", i)
	}
	compiled := accepted(t, content)
	var whole int64
	for _, b := range compiled.Bundles {
		whole += b.Size()
	}
	if len(compiled.Bundles) != (groups+1)*(exceptions+1) || whole <= 1024<<20 {
		t.Errorf("%d bundles, of %d MB if each were counted whole", len(compiled.Bundles), whole>>20)
	}
}
