package guard

import (
	"io"
	"io/fs"
	"os"
	"syscall"
)

// readFile is os.ReadFile without the start of Go's network poller, which would add a twentieth to each call.
func readFile(path string) (string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	text := make([]byte, info.Size())
	_, err = io.ReadFull(file, text)
	return string(text), err
}
