package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/slashpath"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// layers is the order of docs/architecture.md, lowest first. A package belongs to the longest entry that holds it,
// and may import only from its own entry and from earlier ones.
var layers = strings.Fields(`
	problem internal guard/effect guard/redact guard/event guard/live
	client/copilot/toolname client bundle client/* platform attest sync evidence
	guard installer daemon server/api policy server admin packaging/mdm internal/cli cmd
	testkit client/copilot/realcli/realclitest packaging bench demo e2e`)

func layerOf(pkg string) (layer int) {
	longest := -1
	for i, entry := range layers {
		if (pkg == entry || strings.HasPrefix(pkg, strings.TrimSuffix(entry, "/*")+"/")) && len(entry) > longest {
			layer, longest = i, len(entry)
		}
	}
	if longest < 0 {
		return len(layers)
	}
	return layer
}

// apart lists the imports that the order would allow, but that would tie together what changes for different reasons.
var apart = [][2]string{{"server/store", "attest/report"}, {"server", "policy"}, {"server", "daemon"}, {"policy", "daemon"}, {"guard", "platform"}}

// excused is allowed despite apart: the dashboard describes a release as policyctl does, from its bundles alone.
var excused = [2]string{"server/dashboard", "policy/diff"}

func TestImportsPointOneWay(t *testing.T) {
	const module = "example.com/policyd/"
	for _, system := range bundle.Systems() {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
		list.Dir, list.Env = testenv.ModuleDir(t), append(os.Environ(), "GOOS="+string(system))
		for line := range strings.Lines(rig.Run(t, list).OK()) {
			names := strings.Fields(line)
			pkg := strings.TrimPrefix(names[0], module)
			if layerOf(pkg) == len(layers) {
				t.Errorf("%s is in no layer", pkg)
			}
			for _, name := range names[1:] {
				imported, ours := strings.CutPrefix(name, module)
				tied := slices.ContainsFunc(apart, func(pair [2]string) bool {
					return slashpath.Within(pkg, pair[0]) && slashpath.Within(imported, pair[1])
				})
				if ours && (tied && excused != [2]string{pkg, imported} || layerOf(imported) > layerOf(pkg)) {
					t.Errorf("%s imports %s on %s", pkg, imported, system)
				}
			}
		}
	}
}
