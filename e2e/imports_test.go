package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// A name that ends in a slash bans all below it.
var bannedImports = map[string]map[string][]string{
	"policyd": {
		"root has no use for SQL":              {"database/sql", "modernc.org/", "github.com/jackc/", "example.com/policyd/server/"},
		"root speaks no SSH":                   {"golang.org/x/crypto/ssh"},
		"only people sign in":                  {"github.com/coreos/go-oidc/", "golang.org/x/oauth2"},
		"a device holds no admin key":          {"github.com/sigstore/sigstore/pkg/signature/kms", "example.com/policyd/admin"},
		"policyctl compiles, and policyd puts": {"example.com/policyd/policy", "example.com/policyd/policy/", "example.com/policyd/client/copilot", "example.com/policyd/client/copilot/", "github.com/dlclark/"},
		"test shims stay out of releases":      {"example.com/policyd/testkit/wineshim"},
	},
	"policy-server": {
		"the server stores bundles, and never compiles one": {"example.com/policyd/policy", "example.com/policyd/policy/", "example.com/policyd/client/copilot", "example.com/policyd/client/copilot/"},
	},
	"policy-guard": {
		"it runs on every tool call, and never leaves the machine": {"net", "net/http", "crypto/tls", "github.com/spf13/", "github.com/theupdateframework/"},
	},
}

// allowedImports are the exceptions. The dashboard describes a release with policy/diff, which reads bundles by way of the others.
var allowedImports = map[string][]string{
	"policy-server": {"policy/diff", "policy/declarative", "policy/folder", "client/copilot", "client/copilot/hookplan", "client/copilot/toolname"},
}

func TestProgramsLinkOnlyWhatTheyNeed(t *testing.T) {
	for program, reasons := range bannedImports {
		for _, system := range bundle.Systems() {
			list := exec.Command("go", "list", "-deps", "./cmd/"+program)
			list.Dir, list.Env = testenv.ModuleDir(t), append(os.Environ(), "GOOS="+string(system))
			for imported := range strings.FieldsSeq(rig.Run(t, list).OK()) {
				if slices.Contains(allowedImports[program], strings.TrimPrefix(imported, "example.com/policyd/")) {
					continue
				}
				for reason, banned := range reasons {
					for _, name := range banned {
						if imported == name || strings.HasSuffix(name, "/") && strings.HasPrefix(imported, name) {
							t.Errorf("%s for %s links %s: %s", program, system, imported, reason)
						}
					}
				}
			}
		}
	}
}
