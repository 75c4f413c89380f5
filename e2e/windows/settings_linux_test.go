package windows

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/client"
	"example.com/policyd/client/copilot"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/winetest"
)

// The CLI does not report these from any source. They are for other clients, or stand for another setting.
var unreported = []string{"communication.support.url", "permissions.model", "policyHelper.refreshIntervalMs", "vscode.temporaryAllowLocalHarness"}

func TestEverySettingReachesCopilot(t *testing.T) {
	winetest.Offline(t, func() {
		document := rig.ReadFile(t, "testdata/every-setting.json")
		pushed := copilot.RegistryValues(rig.Decode[copilot.Settings](t, document))
		for _, name := range copilot.SettingNames() {
			if key := name[strings.LastIndex(name, ".")+1:]; !strings.Contains(document, `"`+key+`":`) {
				t.Errorf("the test lacks the setting %s", name)
			}
		}
		p := newPC(t, map[string]string{"managed-settings.json": document})
		cli := p.OpenCopilot()
		expectRead := func(from string, reads func(name string) bool) {
			t.Helper()
			read, err := cli.Settings()
			if testenv.Check(t, err); read.Error != "" {
				t.Fatalf("from %s: %s", from, read.Error)
			}
			var settings copilot.Settings
			testenv.Check(t, json.Unmarshal(read.Accepted, &settings))
			want := maps.Clone(pushed)
			maps.DeleteFunc(want, func(name, _ string) bool { return !reads(name) })
			if diff := cmp.Diff(want, copilot.RegistryValues(settings)); diff != "" {
				t.Errorf("from %s (-pushed +read):\n%s", from, diff)
			}
		}
		reported := func(name string) bool { return !slices.Contains(unreported, name) }

		p.Run(policyd, "sync")
		expectRead("the file", reported)
		p.Run(policyd, "config", "set", "settings_in_registry=true")
		p.Run(policyd, "sync")
		p.company.Ctl("status").Expect(0, "1 compliant")
		expectRead("the registry and the file", reported)

		slot, _ := client.Lookup(client.CopilotSettings)
		testenv.Check(t, os.Remove(p.Path(settingsFile)))
		expectRead("the registry alone", slot.Values.Has)
		for _, name := range slot.Values.Names() {
			if text, ok := pushed[name]; !ok || !slot.Values.WellFormed(name, text) {
				t.Errorf("the table lists %s, which was pushed as %q", name, text)
			}
		}
	})
}

func TestWhatVoidsSettingsIsReported(t *testing.T) {
	winetest.Offline(t, func() {
		p := newPC(t, rig.Settings("auto"))
		cli := p.OpenCopilot()
		expectVoid := func(cause string) {
			t.Helper()
			read, err := cli.Settings()
			testenv.Check(t, err)
			_, _ = p.Try(policyd, "sync") // both fail in a conflict
			status, _ := p.Try(policyd, "status")
			if read.Error == "" {
				t.Errorf("%s: Copilot accepted %s", cause, read.Accepted)
			}
			p.expect("the status", status, "conflict", true)
			p.expect("the status", status, cause, true)
		}
		p.Run("reg", "add", settingsKey, "/v", "allowManagedHooksOnly", "/d", "True", "/f")
		expectVoid("allowManagedHooksOnly: someone else's value is malformed")

		p.Run("reg", "delete", settingsKey, "/f")
		p.Run(policyd, "config", "set", "settings_in_registry=true")
		p.Run(policyd, "sync")
		testenv.Check(t, os.WriteFile(p.Path(settingsFile), []byte("{"), 0o644))
		expectVoid("managed-settings.json: someone else's settings file")
	})
}
