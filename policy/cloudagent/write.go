package cloudagent

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// CodeNotOurs is the problem of a repository that has its own files where ours would go.
const CodeNotOurs problem.Code = "not-exported"

// Stale lists the paths that [Export.Write] would write or remove.
func (e *Export) Stale(repo *os.Root) ([]string, error) {
	present, err := presentFiles(repo)
	if err != nil {
		return nil, err
	}
	stale := []string{}
	for _, f := range e.Files {
		if !present[f.Path] || !matches(repo, f) {
			stale = append(stale, f.Path)
		}
		delete(present, f.Path)
	}
	for name := range present {
		stale = append(stale, name)
	}
	slices.Sort(stale)
	return stale, nil
}

func presentFiles(repo *os.Root) (map[string]bool, error) {
	present := map[string]bool{}
	for _, top := range []string{HooksFile, FilesDir} {
		err := fs.WalkDir(repo.FS(), top, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				present[name] = true
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(present) > 0 && !present[marker] {
		return nil, problem.New(CodeNotOurs, "move them away, and export again", "%s or %s is there, and was not written by this command", HooksFile, FilesDir)
	}
	return present, nil
}

func matches(repo *os.Root, f bundle.Source) bool {
	info, err := repo.Lstat(f.Path)
	if err != nil || !info.Mode().IsRegular() || runtime.GOOS != "windows" && f.Executable != (info.Mode()&0o100 != 0) {
		return false
	}
	data, err := repo.ReadFile(f.Path)
	if f.Path == HooksFile { // outside the reach of our .gitattributes
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	return err == nil && bytes.Equal(data, f.Data)
}

// Write makes the repository match the export, and returns the paths that changed.
func (e *Export) Write(repo *os.Root) ([]string, error) {
	stale, err := e.Stale(repo)
	if err != nil || len(stale) == 0 {
		return stale, err
	}
	// The hooks go first, as a file that names a missing script blocks every call.
	if err := errors.Join(repo.RemoveAll(HooksFile), repo.RemoveAll(FilesDir)); err != nil {
		return nil, err
	}
	for _, f := range e.Files {
		mode := fs.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := errors.Join(repo.MkdirAll(path.Dir(f.Path), 0o755), repo.WriteFile(f.Path, f.Data, mode)); err != nil {
			return nil, err
		}
	}
	return stale, nil
}
