package installer

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
)

const (
	ourHooksKey = platform.HooksKey + `\` + hooksSubkey
	hooksSubkey = "00-policyd"
	policyValue = "Policy"

	// While claimValue exists the settings key is ours. It lies outside that key, where Copilot would take it for a setting.
	claimKey   = `SOFTWARE\policyd\Installer`
	claimValue = "Settings"
)

// keys is what the registry holds. It is zero where there is none.
type keys struct {
	allHooks, hooks, settings, claim platform.Key
	neighbours                       []attest.Source
}

// registryClaim holds the settings that were there before ours.
type registryClaim struct {
	Format   int                       `json:"format"`
	Previous map[string]platform.Value `json:"previous,omitempty"`
}

func readKeys(registry platform.Registry) (found keys, err error) {
	if registry == nil {
		return found, nil
	}
	read := func(name string) platform.Key {
		key, failed := registry.Read(name)
		err = cmp.Or(err, failed)
		return key
	}
	found.allHooks, found.hooks = read(platform.HooksKey), read(ourHooksKey)
	found.settings, found.claim = read(platform.SettingsKey), read(claimKey)
	for _, name := range found.allHooks.Subkeys {
		if name = platform.HooksKey + `\` + name; !strings.EqualFold(name, ourHooksKey) {
			other, _ := registry.Read(name)
			found.neighbours = append(found.neighbours, attest.Source{Path: registry.Name(name), SHA256: keys{hooks: other}.hooksSum()})
		}
	}
	return found, err
}

func (k keys) hooksSum() bundle.Digest {
	if value := k.hooks.Values[policyValue]; value.Type == platform.StringValue {
		return bundle.Sum([]byte(value.Text))
	}
	return ""
}

func (k keys) settingsSum() bundle.Digest {
	if len(k.settings.Values) == 0 {
		return ""
	}
	texts := map[string]string{}
	for name, value := range k.settings.Values {
		if texts[name] = value.Text; value.Type != platform.StringValue {
			texts[name] = "\x00not a string"
		}
	}
	return bundle.ValuesDigest(texts)
}

func (k keys) ownsSettings() bool {
	_, claimed := k.claim.Values[claimValue]
	return claimed
}

// heldByOthers reports whether someone else's settings are in the registry, or may be.
func (k keys) heldByOthers() bool {
	return !k.ownsSettings() && (len(k.settings.Values) > 0 || k.unreadable())
}

func (k keys) unreadable() bool {
	return k.settings.Type != platform.Missing && k.settings.Values == nil
}

// available reports whether we may put values in the settings key.
func (k keys) available(values map[string]string, takeover bool) bool {
	return !k.heldByOthers() || !k.unreadable() && (takeover || k.settingsSum() == bundle.ValuesDigest(values))
}

func text(s string) platform.Value { return platform.Value{Type: platform.StringValue, Text: s} }

// planKey makes a key, or repairs its owner and ACL.
func planKey(kind attest.Kind, name string, found platform.Key, installed bool) []step {
	switch {
	case found.Type == platform.Missing:
		return []step{{action: secureKey, kind: kind, dir: name}}
	case len(found.Faults) > 0:
		return []step{{action: secureKey, kind: kind, dir: name, why: string(found.Faults[0]), tampered: installed}}
	}
	return nil
}

func whyValues(found, want bundle.Digest, tampered bool) string {
	if found == "" {
		return whyMissing(tampered)
	}
	return difference(entry{platform.Info{Type: platform.File}, found}, want, tampered)
}

func planHooksKey(found keys, want []byte, active *installation) []step {
	if len(want) == 0 {
		if found.hooks.Type == platform.Missing {
			return nil
		}
		return append(planKey(attest.Hooks, ourHooksKey, found.hooks, false),
			step{action: deleteKey, kind: attest.Hooks, dir: ourHooksKey, why: whyUnwanted})
	}
	installed := active != nil && active.Sums[ourHooksKey] != ""
	steps := append(planKey(attest.Hooks, platform.HooksKey, found.allHooks, installed), planKey(attest.Hooks, ourHooksKey, found.hooks, installed)...)
	s := step{action: setValue, kind: attest.Hooks, dir: ourHooksKey, name: policyValue, value: text(string(want))}
	s.tampered = active.altered(ourHooksKey, found.hooksSum(), nil)
	if s.why = whyValues(found.hooksSum(), bundle.Sum(want), s.tampered); s.why == "" {
		return steps
	}
	// A value whose name differs in case is the same value to Windows, and would keep its spelling.
	for _, name := range slices.Sorted(maps.Keys(found.hooks.Values)) {
		if name != policyValue && strings.EqualFold(name, policyValue) {
			steps = append(steps, step{action: unsetValue, kind: attest.Hooks, dir: ourHooksKey, name: name})
		}
	}
	return append(steps, s)
}

// planSettingsKey makes the settings key hold want or, if that is empty, what it held before we claimed it.
func planSettingsKey(found keys, want map[string]string, active *installation) []step {
	if len(want) == 0 {
		return planKeyRelease(found)
	}
	var steps []step
	if !found.ownsSettings() {
		claim, _ := json.Marshal(registryClaim{Format: 1, Previous: found.settings.Values})
		steps = []step{
			{action: secureKey, kind: attest.Settings, dir: claimKey},
			{action: setValue, kind: attest.Settings, dir: claimKey, name: claimValue, value: text(string(claim))},
		}
	}
	installed := active != nil && active.Sums[platform.SettingsKey] != ""
	steps = append(steps, planKey(attest.Settings, platform.SettingsKey, found.settings, installed)...)
	values := map[string]platform.Value{}
	for name, value := range want {
		values[name] = text(value)
	}
	tampered := active.altered(platform.SettingsKey, found.settingsSum(), nil)
	return append(steps, planValues(found.settings.Values, values, whyValues(found.settingsSum(), bundle.ValuesDigest(want), tampered), tampered)...)
}

func planKeyRelease(found keys) []step {
	if !found.ownsSettings() {
		return nil
	}
	if found.unreadable() {
		return planKey(attest.Settings, platform.SettingsKey, found.settings, false)
	}
	var claim registryClaim
	_ = json.Unmarshal([]byte(found.claim.Values[claimValue].Text), &claim) // a spoilt one has nothing to restore
	steps := planValues(found.settings.Values, claim.Previous, whyUnwanted, false)
	if len(claim.Previous) > 0 {
		steps = append(planKey(attest.Settings, platform.SettingsKey, found.settings, false), steps...)
	} else if len(found.settings.Subkeys) == 0 {
		steps = append(steps, step{action: deleteKey, kind: attest.Settings, dir: platform.SettingsKey})
	}
	return append(steps, step{action: deleteKey, kind: attest.Settings, dir: claimKey})
}

// planValues changes settings one value at a time, as Windows must. Copilot may start between any two writes,
// so old switches go first and new ones come last, and no restriction goes before all the new ones are there.
func planValues(found, want map[string]platform.Value, why string, tampered bool) []step {
	var phases [4][]step
	add := func(action action, name string, phase int) {
		phases[phase] = append(phases[phase], step{
			action: action, kind: attest.Settings, dir: platform.SettingsKey, name: name, value: want[name], why: why, tampered: tampered,
		})
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		switch {
		case reflect.DeepEqual(found[name], want[name]):
		case isSwitch(name):
			add(setValue, name, 2)
		default:
			add(setValue, name, 1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		switch _, wanted := want[name]; {
		case wanted:
		case isSwitch(name):
			add(unsetValue, name, 0)
		default:
			add(unsetValue, name, 3)
		}
	}
	return slices.Concat(phases[:]...)
}

// isSwitch reports whether a setting grants something, or turns on what other settings describe.
func isSwitch(name string) bool {
	return name == "permissions.allow" || name == "enabledPlugins" || strings.HasSuffix(name, ".enabled")
}
