package trust

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// entry is a hold on a file, folder or symlink, which stays the same one if its name is given to another.
type entry struct {
	file *os.File
	info fs.FileInfo
	path string // for messages
}

// openEntry has no effect on a device or a FIFO, and does not follow a symlink.
func openEntry(folder int, name, path string) (entry, error) {
	fd, err := unix.Openat(folder, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, err
	}
	e := entry{file: os.NewFile(uintptr(fd), path), path: path}
	if e.info, err = e.file.Stat(); err != nil {
		e.close()
		return entry{}, err
	}
	return e, nil
}

func (e entry) fd() int               { return int(e.file.Fd()) }
func (e entry) stat() *syscall.Stat_t { return e.info.Sys().(*syscall.Stat_t) }
func (e entry) close()                { _ = e.file.Close() }

// target returns what a symlink points to.
func (e entry) target() (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(e.fd(), "", buffer)
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func (e entry) isReadOnly() bool {
	var mount unix.Statfs_t
	return unix.Fstatfs(e.fd(), &mount) == nil && mount.Flags&unix.ST_RDONLY != 0
}
