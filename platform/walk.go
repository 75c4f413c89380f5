package platform

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// OpenDir opens a folder, checking each one on the way, and changes nothing.
// If the folder is missing or lies behind a link that we do not follow, Dir is nil. The flaws are returned either way.
func (l Layout) OpenDir(path string) (*Dir, []Flaw, error) {
	var flaws []Flaw
	dir, err := l.walk(path, func(parent *Dir, name string) (*Dir, error) {
		child, info, err := parent.enter(name)
		if child == nil {
			flaws = slices.Concat(parent.Flaws, flawsOf(parent.join(name), info))
		}
		return child, err
	})
	if dir != nil {
		flaws = dir.Flaws
	}
	return dir, flaws, err
}

// MakeDir opens a folder, making it and those above it as needed. It repairs those that are ours, from the top down.
func (l Layout) MakeDir(path string) (*Dir, error) {
	if l.Root != "" && !l.ReadOnly {
		if err := makeRoot(l.Root); err != nil {
			return nil, err
		}
	}
	dir, err := l.walk(path, (*Dir).ensure)
	if dir == nil && err == nil { // the root is gone
		err = &fs.PathError{Op: "open", Path: l.Root, Err: fs.ErrNotExist}
	}
	return dir, err
}

func makeRoot(root string) error {
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	return os.Chmod(root, 0o755)
}

// walk goes down to path, one step at a time, until a step returns nil.
func (l Layout) walk(path string, step func(parent *Dir, name string) (*Dir, error)) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	dir := &Dir{Path: filepath.VolumeName(path) + string(filepath.Separator), layout: &l}
	if Within(path, l.Root) {
		dir.Path = l.Root
	}
	if dir.handle, dir.Info, err = dir.openTop(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir.Path, Err: err}
	}
	if dir.Path != l.Root {
		dir.Flaws = flawsOf(dir.Path, dir.Info)
	}
	for name := range strings.FieldsFuncSeq(path[len(dir.Path):], func(r rune) bool { return r == filepath.Separator }) {
		parent := dir
		dir, err = step(parent, name)
		if parent.Close(); dir == nil {
			return nil, err
		}
	}
	return dir, nil
}

// enter is Open, but follows a link of the system's own, such as /etc on macOS.
func (d *Dir) enter(name string) (*Dir, Info, error) {
	child, info, err := d.Open(name)
	path := d.join(name)
	if info.Type != Link || d.layout.Owns(path) || unsafeFlaw(d.Flaws) != nil || !d.systemOwns(name) {
		return child, info, err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, info, err
	}
	if root, _ := filepath.EvalSymlinks(d.layout.Root); Within(path, d.layout.Root) {
		if !Within(target, root) {
			return nil, info, nil
		}
		target = d.layout.Root + target[len(root):]
	}
	if child, _, err = d.layout.OpenDir(target); child == nil {
		return nil, info, err
	}
	child.Path = path
	return child, child.Info, nil
}

// ensure opens a folder within this one, after making it or, if it is ours, repairing it.
func (d *Dir) ensure(name string) (*Dir, error) {
	child, info, err := d.enter(name)
	path := d.join(name)
	switch {
	case err != nil:
		return nil, err
	case child != nil && (len(info.Faults) == 0 || !d.layout.Owns(path)):
		return child, nil
	}
	child.Close()
	switch {
	case info.Type == Missing:
	case !d.layout.Owns(path):
		return nil, untrusted(Flaw{path, slices.Concat(info.Faults, []Fault{Unreadable})[0]})
	case info.Type == Folder && (!info.Has(WrongOwner) || !d.layout.holdsState(path)):
		return d.restrict(name)
	case !d.privileged():
		return nil, &fs.PathError{Op: "repair", Path: path, Err: fs.ErrPermission}
	default:
		if err := d.SetAside(name); err != nil {
			return nil, err
		}
	}
	if child, err = d.Mkdir(name); err != nil {
		return nil, err
	}
	if err := d.Sync(); err != nil {
		child.Close()
		return nil, err
	}
	return child, nil
}

func unsafeFlaw(flaws []Flaw) *Flaw {
	if at := slices.IndexFunc(flaws, func(f Flaw) bool { return f.Fault.Unsafe() }); at >= 0 {
		return &flaws[at]
	}
	return nil
}
