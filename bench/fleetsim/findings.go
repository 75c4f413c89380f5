package fleetsim

import (
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
)

// installation is a bundle, and what each system reads back once it is installed.
type installation struct {
	index    bundle.Index
	findings map[bundle.OS]attest.Findings
}

func newInstallation(b *bundle.Bundle) *installation {
	in := &installation{index: b.Index, findings: map[bundle.OS]attest.Findings{}}
	for _, system := range bundle.Systems() {
		in.findings[system] = intact(&b.Index, system)
	}
	return in
}

// Installed returns what a system reads back once it has a bundle, and live rules with no blocks or grants.
func Installed(index *bundle.Index, system bundle.OS) attest.Findings {
	return (&installation{index: *index}).directed(intact(index, system), nil)
}

func intact(index *bundle.Index, system bundle.OS) attest.Findings {
	paths := bundle.Paths{PolicyDir: "/simulated/policy/" + index.Digest.Short(), Guard: "/simulated/policy-guard", Socket: "/simulated/guard.sock"}
	found, rendered := attest.Findings{Paths: paths}, index.Render(system, paths)
	add := func(present bool, kind attest.Kind, path, mode string, digest bundle.Digest) {
		if present {
			found.Items = append(found.Items, attest.Item{Kind: kind, Path: path, SHA256: digest, Owner: "root", Mode: mode})
		}
	}
	for _, slot := range client.Slots() {
		document := rendered.Documents[slot.Slot]
		add(len(document) > 0, attest.Kind(slot.Kind), "/simulated/"+slot.File, "0644", bundle.Sum(document))
	}
	add(len(index.Files) > 0, attest.Files, paths.PolicyDir, "0755", bundle.TreeDigest(index.Files))
	add(index.GuardLevel > 0, attest.Guard, paths.Guard, "0755", bundle.Sum([]byte(paths.Guard)))
	return found
}

// directed adds the live rules to what a device reads back.
func (in *installation) directed(found attest.Findings, directives bundle.Directives) attest.Findings {
	digest := bundle.Sum(in.index.Live(found.Paths, directives))
	found.Items = append(slices.Clip(found.Items), attest.Item{Kind: attest.Live, Path: "/simulated/live/rules.json", SHA256: digest, Owner: "root", Mode: "0644"})
	return found
}
