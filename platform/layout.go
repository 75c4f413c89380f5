// Package platform is how policyd touches a machine: its paths, files, registry and facts.
//
// Start with [NewLayout]. Every file operation goes through a [Dir], an open
// folder that was checked on the way down, so root never follows a link that a
// user planted. Per-OS files hold only system calls. The verdicts on owners,
// modes and ACLs are pure functions, tested on every system.
package platform

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/internal/slashpath"
	"example.com/policyd/problem"
)

// OS is the system that this program runs on.
const OS = bundle.OS(runtime.GOOS)

// Layout says where things are on one machine.
type Layout struct {
	Root string // "" on the real machine

	StateDir   string // only root can enter
	StatusFile string // all can read
	ConfigFile string // alone in a folder that only root can enter
	LogDir     string // only admins can enter
	Socket     string // a named pipe on Windows
	StoreDir   string // scripts and the guard, in folders named by digest
	// SpareStoreDir stands in while StoreDir is mounted noexec; Linux only.
	SpareStoreDir string
	// GuardStoreDir holds the guard on Windows, where AppLocker's default rules let users run programs.
	// Scripts stay in StoreDir, whose path has no space: hooks name them in shell commands, often unquoted.
	GuardStoreDir string
	// ScratchDir is where smoke tests run. Every account can list it and the folders above, and only root can add to it.
	ScratchDir string

	Places             []Place // of the clients' documents, in the order of installation
	ManagedPreferences string  // the folder of settings that an MDM forces; macOS only

	Registry Registry // Windows only

	// ReadOnly refuses every change to a file or folder, for the commands that only look.
	ReadOnly bool

	// Intercept, if set, is called before each file operation, and an error fails it. Tests inject faults with it.
	Intercept func(operation, path string) error

	ours []string // the folders from which down we repair; those above we only report on
	// vendors are those of ours that hold a client's folder, and which the vendor's other products share.
	vendors []string
	locate  func(client.PerOS) string
}

// NewLayout returns the real machine's layout or, given a root, the same one below that folder.
// There the checks stop at the root, and this user stands in for the administrator.
func NewLayout(root string) (Layout, error) {
	if root == "" {
		return systemLayout("")
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return Layout{}, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return Layout{}, problem.New("usage", "give --root a folder", "%s is not a folder", root)
	}
	return systemLayout(root)
}

// Prepare makes policyd's own folders, and sets aside any that a user made first.
func (l Layout) Prepare() error {
	if err := l.makeDirs(l.StateDir, filepath.Dir(l.ConfigFile)); err != nil {
		return err
	}
	return l.PrepareAudit()
}

// PrepareAudit is [Layout.Prepare] for the folders of the audit log and the guard's socket.
func (l Layout) PrepareAudit() error {
	if OS == bundle.Windows {
		return l.makeDirs(l.LogDir)
	}
	return l.makeDirs(l.LogDir, filepath.Dir(l.Socket))
}

func (l Layout) makeDirs(folders ...string) error {
	for _, folder := range folders {
		dir, err := l.MakeDir(folder)
		if err != nil {
			return Explain(err)
		}
		dir.Close()
	}
	return nil
}

// RemoveLeftovers deletes the temporary files in and below a folder that have not been written for some time.
func (l Layout) RemoveLeftovers(folder string, idle time.Duration) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && IsTemporary(entry.Name()) {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()).Abs() >= idle {
				_ = l.Remove(path)
			}
		}
		return err
	})
}

// Owns reports whether policyd repairs path, as it does in its own folders and the clients'.
func (l Layout) Owns(path string) bool {
	return slices.ContainsFunc(l.ours, func(top string) bool { return Within(path, top) })
}

// folderAccess says what a folder must allow.
func (l Layout) folderAccess(path string) Access {
	switch {
	case Within(path, l.StateDir) || Within(path, l.LogDir) || Within(path, filepath.Dir(l.ConfigFile)):
		return Private
	case !l.Owns(path) || slices.Contains(l.vendors, path):
		return Passage
	}
	return Public
}

// holdsState reports whether a folder is, or leads to, one whose content policyd believes or appends to.
func (l Layout) holdsState(path string) bool {
	return l.Owns(path) && (l.folderAccess(path) == Private || Within(l.StateDir, path))
}

// Within reports whether path is folder or lies below it. Both must be clean.
func Within(path, folder string) bool {
	return folder != "" && slashpath.Within(filepath.ToSlash(path), filepath.ToSlash(folder))
}
