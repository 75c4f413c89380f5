package main

import (
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/policy"
	"example.com/policyd/policy/diff"
	"example.com/policyd/policy/finding"
	"example.com/policyd/problem"
)

// compileFolder compiles a policy folder, and prints its findings. It fails if they include errors.
func compileFolder(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	compiled, err := policy.Compile(dir, time.Now())
	if err != nil {
		return nil, err
	}
	findingsIn(dir, compiled.Findings).WriteText(cmd.ErrOrStderr())
	if compiled.Findings.HasErrors() {
		return nil, cli.Found(problem.New("refused", "fix what is listed above", "the policy has errors"))
	}
	return compiled, nil
}

// findingsIn names each file from the working folder, so that a terminal can open it.
func findingsIn(dir string, found finding.List) finding.List { return found.In(dir) }

// compilePolicy is compileFolder for commands that would seem to succeed on the wrong folder.
func compilePolicy(cmd *cobra.Command, dir string) (*policy.Compiled, error) {
	compiled, err := compileFolder(cmd, dir)
	if err == nil && compiled.Empty {
		return nil, problem.New("usage", "name the folder that holds guard.yaml, hooks or managed-settings.json; usage: "+cmd.UseLine(), "%s has no policy in it", dir)
	}
	return compiled, err
}

func sideOf(compiled *policy.Compiled) diff.Side {
	return diff.Side{Policy: &compiled.Policy, Bundles: compiled.Bundles}
}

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
func (f *systemFlag) Type() string   { return "name" }

func (f *systemFlag) Set(name string) error {
	system, known := map[string]bundle.OS{"linux": bundle.Linux, "macos": bundle.MacOS, "darwin": bundle.MacOS, "windows": bundle.Windows}[strings.ToLower(name)]
	if !known {
		return errors.New("choose linux, macos or windows")
	}
	*f = systemFlag(system)
	return nil
}
