package live

import (
	"maps"
	"strings"
	"testing"

	"example.com/policyd/testkit/rig"
)

func TestAnExceptionLastsUntilTheRolloutHasRemovedWhatItLifts(t *testing.T) {
	t.Parallel()
	const exception = `exceptions: [{group: default, reason: They break the build, until: 2099-01-01, lift: {
  rules: [no-uname], hooks: [scan], settings: [model, "permissions.deny=Shell(make *)"]}}]
`
	folder := func(policyYAML, hooks, settings string, programs ...string) map[string]string {
		files := policy("deny", stages+policyYAML, programs...)
		maps.Copy(files, map[string]string{"hooks/scan.json": `{"hooks": {` + hooks + `}}`, "managed-settings.json": `{"allowManagedHooksOnly": true, ` + settings + `}`})
		return files
	}
	const scan, settings = `"postToolUse": [{"name": "all", "bash": "echo scanning"}]`, `"model": "auto", "permissions": {"deny": ["Shell(make *)", "Shell(ant *)"]}`
	company := rig.New(t)
	company.Push(folder(exception, scan, settings, "uname", "nproc")).OK()
	device := synced(company)
	hook := hookOf(t, device)
	expectLifted := func(lifted bool, denial string) {
		t.Helper()
		device.Policyd("sync").Expect(0, "release 1")
		installed := rig.ReadFile(t, device.HooksFile()) + rig.ReadFile(t, device.SettingsFile)
		for _, text := range []string{"scanning", "model", "make"} {
			if strings.Contains(installed, text) == lifted {
				t.Errorf("%q is installed: %t", text, lifted)
			}
		}
		hook.expect("uname", denial)
	}
	expectLifted(true, "")

	company.Push(folder("", "", `"permissions": {"deny": ["Shell(ant *)"]}`, "nproc")).Expect(0, "in stages")
	expectLifted(true, "")
	company.Push(nil).Expect(0, "No change")

	company.Push(folder("", scan, settings, "uname", "tty")).Expect(0, "in stages", "Exceptions end at once")
	expectLifted(false, "no-uname")
}
