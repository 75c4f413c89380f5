package installer

import (
	"slices"
	"strings"
	"testing"

	"example.com/policyd/client"
	"example.com/policyd/client/copilot/realcli"
	"example.com/policyd/client/copilot/realcli/realclitest"
)

func TestASettingIsMistypedOnlyIfCopilotRejectsIt(t *testing.T) {
	cli := realclitest.Open(t, realcli.Sandbox{})
	spec, _ := client.Lookup(client.CopilotSettings)
	for _, name := range append(spec.Values.Names(), "permissions", "sandbox", "sandbox.userPolicy", "telemetry") {
		for _, value := range []string{`"a"`, `5`, `true`, `[]`, `{}`, `null`} {
			document := value
			for _, key := range slices.Backward(strings.Split(name, ".")) {
				document = `{"` + key + `": ` + document + `}`
			}
			mistyped, rejected := spec.Values.Mistyped([]byte(document)) != "", !realclitest.Validate(t, cli, document).Valid
			// No setting with a checked type takes a number. Other values may be rejected for what they say.
			if mistyped && !rejected || value == "5" && rejected && !mistyped && !slices.Contains(spec.Values.JSON, name) {
				t.Errorf("%s: mistyped %t, rejected %t", document, mistyped, rejected)
			}
		}
	}
}
