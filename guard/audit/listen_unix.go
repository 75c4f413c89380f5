//go:build unix

package audit

import (
	"errors"
	"net"
	"os"
	"syscall"
)

type listener struct{ *net.UnixListener }

func listen(socket string) (*listener, error) {
	if conn, err := net.Dial("unix", socket); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(socket) // left by a crash
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(socket, 0o666); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &listener{l}, nil
}

func (l *listener) accept() (connection, error) { return l.AcceptUnix() }
