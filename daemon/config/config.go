// Package config reads policyd's settings from wherever device management puts them.
//
// [Load] merges, weakest first, the defaults, the configuration file, the join token file and
// the managed store: the HKLM policy key on Windows, a configuration profile on macOS.
// It always returns settings that are safe to run with, beside any error.
package config

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/viper"

	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Invalid is the code of every fault in the configuration.
const Invalid problem.Code = "config"

// Config is what the service runs with.
type Config struct {
	JoinToken          string        `mapstructure:"join_token"`
	Proxy              string        `mapstructure:"proxy"`
	CAFile             string        `mapstructure:"ca_file"`
	ReportOnly         bool          `mapstructure:"report_only"`
	HooksInRegistry    bool          `mapstructure:"hooks_in_registry"`
	SettingsInRegistry bool          `mapstructure:"settings_in_registry"`
	PollInterval       time.Duration `mapstructure:"poll_interval"`
	RescanInterval     time.Duration `mapstructure:"rescan_interval"`
	LogLevel           slog.Level    `mapstructure:"log_level"`
}

// Setting is one value, fit to print, and where it came from.
type Setting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// Load returns the settings in force. A fault costs only the settings that it may have been
// meant for. Of those, the switches keep their last valid state, and a machine that cannot
// tell whether it should enforce is given no join token.
func Load(layout platform.Layout) (Config, error) {
	m := merge(layout)
	m.rememberSwitches(layout)

	values := viper.New()
	for _, key := range Keys {
		value, _ := key.parse(m.chosen[key.Name].text) // merge chooses only valid text
		values.Set(key.Name, value)
	}
	var config Config
	err := values.UnmarshalExact(&config)
	return config, errors.Join(append(m.faults, err)...)
}

// Describe lists what [Load] would return, with secrets hidden. It writes nothing.
// It also finds the faults that the service would meet only when it uses a value.
func Describe(layout platform.Layout) ([]Setting, error) {
	m := merge(layout)
	settings := make([]Setting, len(Keys))
	for i, key := range Keys {
		chosen := m.chosen[key.Name]
		settings[i] = Setting{Key: key.Name, Value: key.show(chosen.text), Source: chosen.source}
		if err := key.try(chosen.text); err != nil {
			m.fault(problem.New(Invalid, key.Kind.remedy(), "%s: %s: %w", chosen.source, key.Name, err))
		}
	}
	return settings, errors.Join(m.faults...)
}

// entry is one setting as a source spells it.
type entry struct{ name, text, source string }

// merged is the outcome of reading every source.
type merged struct {
	chosen     map[string]entry // by key name
	doubted    map[string]bool  // keys that a fault may have been meant to set
	remembered map[string]string
	faults     []error
}

func merge(layout platform.Layout) *merged {
	m := &merged{chosen: map[string]entry{}, doubted: map[string]bool{}, remembered: readSwitches(layout)}
	for _, key := range Keys {
		m.chosen[key.Name] = entry{text: key.Default, source: "default"}
	}
	if m.switchedOn() && isEmpty(layout.ConfigFile) { // as a tool that failed leaves it
		m.fault(problem.New(Invalid, `to return to the defaults, delete it or write "version: 1"`, "%s is empty", layout.ConfigFile), keyNames()...)
	}
	m.add(readFile(layout))
	if token, err := readTokenFile(layout); err != nil {
		m.fault(err, joinToken)
	} else {
		m.add(token, nil)
	}
	m.add(readManaged(layout))
	m.settleDoubts()
	return m
}

// add lays one source over those before it. What the source states clearly ends any doubt.
func (m *merged) add(entries []entry, err error) {
	if err != nil {
		m.fault(err, keyNames()...)
	}
	valid := map[string]entry{}
	var repeated []string
	for _, e := range entries {
		key, suspects, err := check(e)
		if err != nil {
			m.fault(err, suspects...)
			continue
		}
		if first, taken := valid[key.Name]; taken && first.text != e.text {
			m.fault(problem.New(Invalid, "keep one of the two", "%s: %s is set twice", e.source, key.Name), key.Name)
			repeated = append(repeated, key.Name)
		}
		valid[key.Name] = e
	}
	for name, e := range valid {
		if !slices.Contains(repeated, name) {
			m.chosen[name], m.doubted[name] = e, false
		}
	}
}

func (m *merged) fault(err error, suspects ...string) {
	m.faults = append(m.faults, err)
	for _, name := range suspects {
		m.doubted[name] = true
	}
}

func (m *merged) settleDoubts() {
	for name, text := range m.remembered {
		if m.doubted[name] {
			m.chosen[name] = entry{text: text, source: "the last valid configuration"}
		}
	}
	if m.doubted[reportOnly] && m.chosen[joinToken].text != "" {
		m.chosen[joinToken] = entry{source: "held back until it is clear whether to enforce"}
	}
}
