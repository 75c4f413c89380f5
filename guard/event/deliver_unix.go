//go:build unix

package event

import "syscall"

// deliver never blocks: with a full backlog or buffer, the call fails at once.
func deliver(socket string, message []byte) error {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(fd) }()
	if err := syscall.SetNonblock(fd, true); err != nil {
		return err
	}
	// The default on macOS is 8 KiB.
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 2*MaxSize); err != nil {
		return err
	}
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}); err != nil {
		return err
	}
	_, err = syscall.Write(fd, message)
	return err
}
