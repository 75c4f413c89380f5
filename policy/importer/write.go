package importer

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"example.com/policyd/bundle"
	"example.com/policyd/policy/folder"
	"example.com/policyd/problem"
)

// write writes nothing unless each file is new, is already just so, or is a settings file with no settings.
func write(dir string, outputs []bundle.Source) (names []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var fresh []bundle.Source
	for _, out := range outputs {
		names = append(names, out.Path)
		present, err := root.ReadFile(out.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			fresh = append(fresh, out)
		case err == nil && bytes.Equal(present, out.Data):
		case err == nil && out.Path == folder.SettingsFile: // the only output
			if filled := fill(present, out.Data); filled != nil {
				return names, root.WriteFile(out.Path, filled, 0o644)
			}
			fallthrough
		default:
			return nil, problem.New("exists", "import hooks under another --name; import settings into an empty folder, and merge the two by hand",
				"%s is already there, and differs; nothing was written", filepath.Join(dir, out.Path))
		}
	}
	for _, out := range fresh {
		if err := create(root, out); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func create(root *os.Root, out bundle.Source) error {
	mode := fs.FileMode(0o644)
	if out.Executable {
		mode = 0o755
	}
	if err := root.MkdirAll(path.Dir(out.Path), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(out.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(out.Data)
	return errors.Join(err, f.Close())
}
