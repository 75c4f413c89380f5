package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

// archiveFlags make policyctl show read a release from an evidence archive, with no server.
type archiveFlags struct {
	file, at string
	pin      pinFlag
}

func (f *archiveFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "evidence", "", "read the release from the evidence archive `FILE`, offline")
	cmd.Flags().StringVar(&f.at, "at", "", "with --evidence: the policy at the end of this `DATE` (UTC), or at a time")
	f.pin.add(cmd)
}

// load returns the release that an optional argument names, and sets the time at which the device looks at it.
func (f *archiveFlags) load(cmd *cobra.Command, args []string, device *deviceFlags) (diff.Side, error) {
	question := evidence.PolicyQuestion{At: f.at, Device: bundle.DeviceID(strings.ToLower(device.id)), Group: device.group}
	if len(args) > 0 {
		if question.Release, _ = releaseNumber(args[0]); question.Release < 1 {
			return diff.Side{}, problem.New("usage", "give a release's number, which policyctl verify lists", "%q is not a release", args[0])
		}
	}
	if device.id != "" && (!cmd.Flags().Changed("group") || !question.Device.Valid()) {
		return diff.Side{}, problem.New("usage", "policyctl verify --format csv lists both", "with --evidence, --device needs the whole id, and --group")
	}
	archive, err := os.Open(f.file)
	if err != nil {
		return diff.Side{}, err
	}
	defer archive.Close()
	found, err := evidence.ReadPolicy(cmd.Context(), archive, bundle.Digest(f.pin), question)
	if err != nil {
		return diff.Side{}, archiveFault(err)
	}
	m, notes := found.Manifest, cmd.ErrOrStderr()
	fmt.Fprintf(notes, "Verified the seal and release %d, signed by %s.\n", m.Version, display.Text(strings.Join(found.Signers, ", ")))
	fmt.Fprintf(notes, "Shown: the policy of release %d, as at %s. Its groups: %s.\n", found.Shown.Version,
		found.At.UTC().Format(time.RFC3339), display.Text(strings.Join(slices.Sorted(maps.Keys(found.Shown.Groups)), ", ")))
	if found.Rollout != nil {
		fmt.Fprintf(notes, "Release %d: %s.\n", m.Newest().Version, found.Rollout)
	}
	if question.Release == 0 || f.at != "" {
		selection := "Group " + display.Text(device.group)
		if device.id != "" {
			selection = "The device"
		}
		fmt.Fprintf(notes, "By their signed reports, devices then ran: %s. %s: %s.\n", found.Fleet, selection, found.Selected)
	}
	f.pin.warnIfUnset(notes, string(found.Root))
	device.at = found.At
	return diff.Side{Policy: found.Shown, Bundles: found.Bundles, Directives: m.Directives}, nil
}
