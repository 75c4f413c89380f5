package audit

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func peerUID(fd uintptr) (string, error) {
	credentials, err := unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(uint64(credentials.Uid), 10), nil
}
