//go:build unix

package audit

import (
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"
)

func listen(socket string) (net.Listener, error) {
	if conn, err := net.Dial("unix", socket); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(socket) // left by a crash
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(socket, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// peer returns the user id that the kernel recorded when the other end connected.
func peer(conn net.Conn) (string, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return "", err
	}
	var uid uint32
	controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) })
	return strconv.FormatUint(uint64(uid), 10), errors.Join(controlErr, err)
}
