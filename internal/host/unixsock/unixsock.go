// Package unixsock listens on and dials Unix sockets whose paths may be longer
// than a socket address, and whose last owner may have crashed.
package unixsock

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/report/plain"
)

// ErrInUse means that a running process listens on the path.
var ErrInUse = errors.New("another process is listening")

// maxAddress is the longest path that a socket address holds.
const maxAddress = 107

// Dial connects to the socket at path.
func Dial(ctx context.Context, network, path string) (net.Conn, error) {
	address := path
	if len(path) > maxAddress || !filepath.IsAbs(path) { // a leading @ would be abstract
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, plain.PathError("connect to", path, err)
		}
		defer func() { _ = unix.Close(fd) }()
		address = descriptorPath(fd)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, plain.PathError("connect to", path, err)
	}
	return conn, nil
}

// Absent reports whether an error of Dial means that nothing listens.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// claim listens on path, and returns the identity of the socket file.
func claim(network, path string) (*net.UnixListener, fs.FileInfo, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, nil, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = dir.Close() }()
	// Of two processes that start together, one must find the other's socket.
	lock := flock.New(filepath.Join(dir.Name(), ".socket-lock"))
	if err := lock.Lock(); err != nil {
		return nil, nil, plain.PathError("lock", lock.Path(), err)
	}
	defer func() { _ = lock.Close() }()

	conn, err := Dial(context.Background(), network, path)
	if err == nil {
		_ = conn.Close()
	}
	switch {
	case err == nil, errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EPROTOTYPE):
		return nil, nil, fmt.Errorf("%s: %w", path, ErrInUse)
	case !Absent(err):
		return nil, nil, err
	}
	listener, info, err := bind(network, int(dir.Fd()), path)
	if err != nil {
		return nil, nil, plain.PathError("listen on", path, err)
	}
	return listener, info, nil
}

// bind listens under a temporary name and then renames the socket, so that it
// never shows with a wider mode, or before it accepts.
func bind(network string, dir int, path string) (*net.UnixListener, fs.FileInfo, error) {
	// The name is short, to fit an address. It differs for each socket in a folder,
	// since the lock keeps nobody out once its file has been deleted.
	name := fmt.Sprintf(".new-%08x", crc32.ChecksumIEEE([]byte(filepath.Base(path))))
	temporary := filepath.Join(filepath.Dir(path), name)
	address := temporary
	if len(temporary) > maxAddress {
		address = descriptorPath(dir) + "/" + name
	}
	_ = os.Remove(temporary) // left by a crash; if it stays, listening fails
	listener, err := net.ListenUnix(network, &net.UnixAddr{Net: network, Name: address})
	if err != nil {
		return nil, nil, err
	}
	listener.SetUnlinkOnClose(false)
	info, err := moveIntoPlace(temporary, path)
	if err != nil {
		_ = listener.Close()
		_ = os.Remove(temporary)
		return nil, nil, err
	}
	return listener, info, nil
}

func moveIntoPlace(temporary, path string) (fs.FileInfo, error) {
	if err := os.Chmod(temporary, 0o600); err != nil {
		return nil, err
	}
	info, err := os.Lstat(temporary)
	if err != nil {
		return nil, err
	}
	return info, os.Rename(temporary, path)
}

func descriptorPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
