// Package privatefile writes the files in which an admin or a server keeps secrets or evidence.
package privatefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write replaces a file in one step with one that only its owner can read, making its folder if need be.
func Write(path string, data []byte) error {
	return Stream(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is [Write] for content that is written bit by bit. If write fails, the old file stays.
func Stream(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err = write(temporary); err == nil {
		err = temporary.Sync()
	}
	if err := errors.Join(err, temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// Output is [Stream] for a path that a user named. It follows a link, and writes to a pipe or a device rather than replace it.
func Output(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		special, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(special), special.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return Stream(path, write)
}
