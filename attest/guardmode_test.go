package attest_test

import (
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

func TestAGuardThatIsNotInstalledHasNoMode(t *testing.T) {
	for _, mode := range []bundle.GuardMode{bundle.GuardLogging, bundle.GuardEnforcing} {
		index := &bundle.Index{GuardLevel: 1, GuardMode: mode, Targets: map[bundle.OS]bundle.Target{bundle.Linux: {}}}
		for _, c := range []struct {
			items []attest.Item
			want  bundle.GuardMode
		}{
			{nil, ""},
			{[]attest.Item{{Kind: "settings"}}, ""},
			{[]attest.Item{{Kind: attest.Guard}, {Kind: attest.Files}}, ""},
			{[]attest.Item{{Kind: attest.Guard}, {Kind: "hooks"}}, mode},
		} {
			status := &attest.Status{Facts: attest.Facts{OS: bundle.Linux}, Bundle: bundle.Sum(nil), Findings: attest.Findings{Items: c.items}}
			if got := attest.ExamineOwn(index, nil, status).Guard; got != c.want {
				t.Errorf("with %+v the guard is %q, want %q", c.items, got, c.want)
			}
		}
	}
}
