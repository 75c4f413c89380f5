package policy

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/policyd/policy/folder"
	"example.com/policyd/problem"
)

//go:embed starter
var starter embed.FS

// WriteStarter writes a small policy to dir, which must be new or hold only hidden files such as .git.
func WriteStarter(dir string) error {
	entries, _ := os.ReadDir(dir) // if it cannot be read, writing fails below
	if i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name()[0] != '.' }); i >= 0 {
		return problem.New("folder-not-empty", "name a new folder; to use this one as it is, run policyctl push on it", "%s already holds %s, and was left alone", dir, entries[i].Name())
	}
	files, err := fs.Sub(starter, "starter")
	if err != nil {
		return err
	}
	for _, empty := range []string{folder.HooksDir, folder.ScriptsDir} {
		if err := os.MkdirAll(filepath.Join(dir, empty), 0o777); err != nil {
			return err
		}
	}
	return os.CopyFS(dir, files)
}
