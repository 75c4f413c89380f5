//go:build unix

package platform

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"example.com/policyd/bundle"
)

// Watch calls changed when something happens in one of the folders, or to a folder above them.
// The folders need not exist. One that is made or replaced later is reported as stale, and needs a new Watch.
// With an error, stop is nil unless some folders are being watched.
func (l Layout) Watch(folders []string, changed func(stale bool)) (stop func(), err error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	whole := map[string]bool{} // false for a folder that is only on the way
	for _, folder := range folders {
		whole[folder] = true
		for above := filepath.Dir(folder); len(above) > max(len(l.Root)-1, 1); above = filepath.Dir(above) {
			if _, known := whole[above]; !known {
				whole[above] = false
			}
		}
	}
	for folder := range whole {
		if failed := watcher.Add(folder); !isAny(failed, []error{fs.ErrNotExist, fs.ErrPermission, unix.ENOTDIR, unix.ELOOP}) {
			err = cmp.Or(err, failed)
		}
	}
	go func() {
		for {
			select {
			case event, open := <-watcher.Events:
				if !open {
					return
				}
				_, named := whole[event.Name]
				if named || whole[filepath.Dir(event.Name)] && !IsTemporary(filepath.Base(event.Name)) {
					changed(named || OS == bundle.MacOS) // kqueue watches each file, and may miss its successor
				}
			case err := <-watcher.Errors:
				if errors.Is(err, fsnotify.ErrEventOverflow) {
					changed(true)
				}
			}
		}
	}()
	return func() { go watcher.Close() }, err // closing takes milliseconds
}
