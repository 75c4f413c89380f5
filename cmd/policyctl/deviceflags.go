package main

import (
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

// deviceFlags describe the device whose policy a command is about.
type deviceFlags struct {
	group, id string
	system    systemFlag
}

func (f *deviceFlags) add(cmd *cobra.Command) {
	f.system = systemFlag(runtime.GOOS)
	cmd.Flags().StringVar(&f.group, "group", bundle.DefaultGroup, "the group that the device joined")
	cmd.Flags().StringVar(&f.id, "device", "", "a device's id, to apply its assignment and exceptions")
	cmd.Flags().Var(&f.system, "os", "linux, macos or windows")
	_ = cmd.RegisterFlagCompletionFunc("os", cobra.FixedCompletions([]string{"linux", "macos", "windows"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *deviceFlags) choose(side diff.Side) (*bundle.Choice, error) {
	id := bundle.DeviceID(strings.ToLower(f.id))
	if id != "" && !id.Valid() {
		return nil, problem.New("usage", `give the whole id, as "policyctl devices" prints it`, "%q is not a device id", f.id)
	}
	return side.Choose(bundle.Device{ID: id, Group: f.group}, time.Now())
}

type systemFlag bundle.OS

func (f *systemFlag) String() string { return string(*f) }

func (f *systemFlag) Type() string { return "name" }

func (f *systemFlag) Set(name string) error {
	system, known := map[string]bundle.OS{"linux": bundle.Linux, "macos": bundle.MacOS, "darwin": bundle.MacOS, "windows": bundle.Windows}[strings.ToLower(name)]
	if !known {
		return errors.New("choose linux, macos or windows")
	}
	*f = systemFlag(system)
	return nil
}
