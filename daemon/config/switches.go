package config

import (
	"encoding/json"
	"maps"
	"path/filepath"

	"example.com/policyd/platform"
)

// switches is the stored state of the settings that a typing mistake must not flip.
type switches struct {
	Version int               `json:"version"`
	Values  map[string]string `json:"values"`
}

func switchesFile(layout platform.Layout) string {
	return filepath.Join(layout.StateDir, "switches.json")
}

// readSwitches returns every switch as it last stood, which is its default if nothing is stored.
func readSwitches(layout platform.Layout) map[string]string {
	var stored switches
	if data, err := layout.ReadTrusted(switchesFile(layout)); err == nil {
		_ = json.Unmarshal(data, &stored)
	}
	values := map[string]string{}
	for _, key := range Keys {
		if key.Kind == Switch {
			values[key.Name] = key.Default
			if _, err := key.parse(stored.Values[key.Name]); err == nil {
				values[key.Name] = stored.Values[key.Name]
			}
		}
	}
	return values
}

// switchedOn reports whether any switch was last on.
func (m *merged) switchedOn() bool {
	for _, text := range m.remembered {
		if on, _ := parseSwitch(text); on {
			return true
		}
	}
	return false
}

// rememberSwitches stores the switches if they changed. If it cannot, the next Load tries again.
func (m *merged) rememberSwitches(layout platform.Layout) {
	now := switches{Version: 1, Values: map[string]string{}}
	for name := range m.remembered {
		now.Values[name] = m.chosen[name].text
	}
	if !maps.Equal(now.Values, m.remembered) {
		data, _ := json.Marshal(now)
		_ = layout.WriteFile(switchesFile(layout), data, platform.Private)
	}
}
