package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

const policyKeySource = `HKLM\` + PolicyKey

// openPolicyKey returns the zero key if there is none to consult.
func openPolicyKey(layout platform.Layout, access uint32) (registry.Key, error) {
	if layout.Root != "" {
		return 0, nil
	}
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, PolicyKey, access|registry.WOW64_64KEY)
	if err != nil && !errors.Is(err, registry.ErrNotExist) {
		return 0, fmt.Errorf("%s: %w", policyKeySource, err)
	}
	return key, nil
}

func readManaged(layout platform.Layout) ([]entry, error) {
	defer holdGroupPolicy()()
	key, err := openPolicyKey(layout, registry.QUERY_VALUE)
	if key == 0 {
		return nil, err
	}
	defer key.Close()
	names, err := key.ReadValueNames(0)
	var entries []entry
	for _, name := range names {
		if name == "" { // the key's default value
			continue
		}
		text, readErr := readValue(key, name)
		if readErr != nil {
			err = errors.Join(err, problem.New(Invalid, "use REG_SZ or REG_DWORD", "%s: %s: %w", policyKeySource, name, readErr))
			continue
		}
		entries = append(entries, entry{name, strings.TrimSpace(text), policyKeySource})
	}
	return entries, err
}

func readValue(key registry.Key, name string) (string, error) {
	if number, _, err := key.GetIntegerValue(name); err == nil {
		return fmt.Sprint(number), nil
	}
	text, kind, err := key.GetStringValue(name)
	if kind == registry.EXPAND_SZ {
		return registry.ExpandString(text)
	}
	return text, err
}

// holdGroupPolicy keeps us from reading while a refresh has deleted the values and not yet
// rewritten them. It gives up after a while, as Group Policy may itself be running our installer.
func holdGroupPolicy() (release func()) {
	userenv := windows.NewLazySystemDLL("userenv.dll")
	held, done := make(chan struct{}), make(chan struct{})
	go func() {
		section, _, _ := userenv.NewProc("EnterCriticalPolicySection").Call(1)
		close(held)
		if <-done; section != 0 {
			_, _, _ = userenv.NewProc("LeaveCriticalPolicySection").Call(section)
		}
	}()
	select {
	case <-held:
	case <-time.After(10 * time.Second):
	}
	return func() { close(done) }
}

func forgetManaged(layout platform.Layout) error {
	key, err := openPolicyKey(layout, registry.QUERY_VALUE|registry.SET_VALUE)
	if key == 0 {
		return err
	}
	defer key.Close()
	names, err := key.ReadValueNames(0)
	for _, name := range names {
		if fold(name) == fold(joinToken) {
			err = errors.Join(err, key.DeleteValue(name))
		}
	}
	return err
}
