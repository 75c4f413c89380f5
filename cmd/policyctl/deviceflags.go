package main

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// deviceFlags describe the device whose policy a command is about.
type deviceFlags struct {
	group, id string
	system    systemFlag
	at        time.Time // zero for now
}

func (f *deviceFlags) add(cmd *cobra.Command) {
	f.system = systemFlag(runtime.GOOS)
	cmd.Flags().StringVar(&f.group, "group", bundle.DefaultGroup, "the group that the device joined")
	cmd.Flags().StringVar(&f.id, "device", "", "a device's id, to apply its assignment and exceptions; without --group, the server gives its group and system")
	cmd.Flags().Var(&f.system, "os", "linux, macos or windows")
	_ = cmd.RegisterFlagCompletionFunc("os", cobra.FixedCompletions([]string{"linux", "macos", "windows"}, cobra.ShellCompDirectiveNoFileComp))
}

// choose returns the bundle that a policy gives the device.
func (f *deviceFlags) choose(cmd *cobra.Command, side diff.Side) (*bundle.Choice, error) {
	if len(f.id) == len(bundle.Sum(nil).Short()) {
		ids, err := wholeIDs(cmd, []string{strings.ToLower(f.id)})
		if err != nil {
			return nil, err
		}
		f.id = string(ids[strings.ToLower(f.id)])
	}
	device := bundle.Device{ID: bundle.DeviceID(strings.ToLower(f.id)), Group: f.group}
	if device.ID != "" && !device.ID.Valid() {
		return nil, problem.New("usage", `give the whole id, as "policyctl devices" prints it, or its first 12 digits`, "%q is not a device id", f.id)
	}
	if device.ID != "" && !cmd.Flags().Changed("group") {
		if err := f.lookUp(cmd, &device, side.Policy); err != nil {
			return nil, err
		}
	}
	return side.Choose(device, cmp.Or(f.at, time.Now()))
}

// directives returns the blocks and grants in force on the device that made a choice.
func (f *deviceFlags) directives(side diff.Side, choice *bundle.Choice) bundle.Directives {
	return side.Directives.InForce(cmp.Or(f.at, time.Now())).For(bundle.Device{ID: bundle.DeviceID(strings.ToLower(f.id)), Group: choice.Group})
}

// wholeIDs asks the server for the ids that start with some digits.
func wholeIDs(cmd *cobra.Command, short []string) (map[string]bundle.DeviceID, error) {
	session, err := openSession(cmd)
	if problem.Is(err, admin.CodeNotLoggedIn) {
		return nil, problem.New(admin.CodeNotLoggedIn, "log in, or give the whole id", "only a server knows which device %s is", short[0])
	} else if err != nil {
		return nil, err
	}
	ids := map[string]bundle.DeviceID{}
	for _, digits := range slices.Compact(slices.Sorted(slices.Values(short))) {
		if ids[digits], err = session.DeviceID(cmd.Context(), digits); err != nil {
			return nil, err
		}
		if !strings.HasPrefix(string(ids[digits]), digits) { // it is only some device's name
			return nil, problem.New(wire.CodeNotFound, "policyctl devices lists the ids", "no device's id starts with %s", digits)
		}
	}
	return ids, nil
}

// lookUp asks the server for a device's group and system. With no server, the policy alone must settle its group.
func (f *deviceFlags) lookUp(cmd *cobra.Command, device *bundle.Device, policy *bundle.Policy) error {
	session, err := openSession(cmd)
	if problem.Is(err, admin.CodeNotLoggedIn) || err == nil && session.Static() {
		if len(policy.Groups) == 1 || policy.Assignments[device.ID] != "" {
			return nil
		}
		return problem.New("usage", "pass --group, or log in", "only a server knows which group device %s joined", device.ID)
	} else if err != nil {
		return err
	}
	known, err := session.FindDevice(cmd.Context(), string(device.ID), api.Active)
	if problem.Is(err, wire.CodeNotFound) {
		return problem.New(wire.CodeNotFound, "policyctl devices lists the ids; for a device that the server does not have, pass --group", "no active device has the id %s", device.ID)
	} else if err != nil {
		return err
	}
	if !cmd.Flags().Changed("os") && slices.Contains(bundle.Systems(), known.OS) {
		f.system = systemFlag(known.OS)
	}
	device.Group, err = session.JoinedGroup(cmd.Context(), device.ID)
	return err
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
