package audit

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func peerUID(fd uintptr) (string, error) {
	credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(uint64(credentials.Uid), 10), nil
}
