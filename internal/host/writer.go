package host

import (
	"errors"

	"golang.org/x/sys/unix"
)

// IsBeingWritten reports whether some process has the file open for writing. The kernel
// tells that only to the file's owner and to root. For anyone else the answer is no.
func IsBeingWritten(path string) bool {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }() // which ends the lease
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
