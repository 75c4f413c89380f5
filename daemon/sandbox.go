package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/platform"
)

// Under systemd the service sees the machine through mounts that are made as it starts, and can write only in its
// own folders and the clients'. It cannot make one of those again, or see a new mount option. A restart does both.
const (
	sandboxPoll = 2 * time.Second
	// sandboxRetry is the least time between two restarts for a folder that one did not mend.
	sandboxRetry = 5 * time.Minute
)

var errSandboxStale = errors.New("a folder that policyd writes to is new, or was removed, replaced or mounted anew, so the service restarts")

// PrepareSandbox makes the folders that the sandbox opens for writing. It runs outside the sandbox, before the service.
// A link in the place of a client's folder may hold someone's policy, so it stays until it has stopped an install.
func PrepareSandbox(layout platform.Layout) error {
	err, unneeded := layout.Prepare(), ungovernedFolders(layout)
	for _, folder := range layout.OwnedFolders() {
		if _, statErr := os.Lstat(folder); statErr != nil && !unneeded[folder] || blocksInstall(layout, folder) {
			dir, makeErr := layout.MakeDir(folder)
			dir.Close()
			err = errors.Join(err, platform.Explain(makeErr))
		}
	}
	return err
}

// clientFoldersFile lists, a line each, the folders of the clients that the policy governs beside the default one.
func clientFoldersFile(layout platform.Layout) string {
	return filepath.Join(layout.StateDir, "client-folders")
}

// ungovernedFolders returns the folders of the clients that the policy leaves alone, which policyd must not make.
func ungovernedFolders(layout platform.Layout) map[string]bool {
	listed, _ := layout.ReadTrusted(clientFoldersFile(layout))
	folders := map[string]bool{}
	for _, place := range layout.Places {
		if owner, _ := client.Find(place.Slot.Client()); !owner.Default && !slices.Contains(strings.Split(string(listed), "\n"), place.Top) {
			folders[place.Top] = true
		}
	}
	return folders
}

// requestFolders notes which clients' folders a bundle writes to. If the sandbox keeps policyd out of a new one,
// it waits for the restart that follows, so that the release does not count as failed.
func requestFolders(ctx context.Context, layout platform.Layout, b *bundle.Bundle) error {
	if platform.OS != bundle.Linux {
		return nil
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	var wanted string
	var closed bool
	for _, place := range layout.Places {
		if owner, _ := client.Find(place.Slot.Client()); !owner.Default && b.Targets[platform.OS].Documents[place.Slot] != "" {
			wanted += place.Top + "\n"
			closed = closed || slices.Contains(mountFlags(string(mounts), place.Top), "ro")
		}
	}
	listed, _ := layout.ReadTrusted(clientFoldersFile(layout))
	if string(listed) != wanted && layout.WriteFile(clientFoldersFile(layout), []byte(wanted), platform.Private) == nil && closed {
		pause(ctx, 5*sandboxPoll, nil)
	}
	return ctx.Err()
}

// blocksInstall reports whether the last pass failed because the sandbox kept it from making a folder.
func blocksInstall(layout platform.Layout, folder string) bool {
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		return false
	}
	status, _, _ := disk{layout}.readStatus()
	return status.Code == platform.CodeReadOnly && strings.Contains(status.Cause, folder)
}

// RunInSandbox is [Run], but fails once the service needs a new sandbox.
func RunInSandbox(ctx context.Context, layout platform.Layout, log *slog.Logger) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	started, first, leftOut := time.Now(), sandboxStamp(layout), ungovernedFolders(layout)
	go func() {
		for ; running.Err() == nil; pause(running, sandboxPoll, nil) {
			stale, ungoverned := sandboxStamp(layout) != first, ungovernedFolders(layout)
			for _, folder := range layout.OwnedFolders() {
				stale = stale || leftOut[folder] && !ungoverned[folder] || time.Since(started) > sandboxRetry && blocksInstall(layout, folder)
			}
			if stale {
				stop(errSandboxStale)
			}
		}
	}()
	if err := Run(running, layout, log); err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(running)
}

// sandboxStamp describes what the sandbox was made from: each folder's mount inside it, and on the machine.
func sandboxStamp(layout platform.Layout) string {
	inside, _ := os.ReadFile("/proc/self/mounts")
	outside, _ := os.ReadFile("/proc/1/mounts")
	var stamp []byte
	for _, folder := range layout.OwnedFolders() {
		stamp = fmt.Appendln(stamp, mountFlags(string(inside), folder), mountFlags(string(outside), folder))
	}
	return string(stamp)
}

// mountFlags returns those options of the mount that holds a folder which keep policyd from writing or users from running programs.
func mountFlags(mounts, folder string) (flags []string) {
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	longest := ""
	for line := range strings.Lines(mounts) {
		fields := strings.Fields(line) // device, mount point, type, options
		if len(fields) < 4 || len(fields[1]) < len(longest) || !platform.Within(folder, fields[1]) {
			continue
		}
		longest = fields[1]
		flags = slices.DeleteFunc(strings.Split(fields[3], ","), func(option string) bool { return option != "ro" && option != "noexec" })
	}
	return flags
}
