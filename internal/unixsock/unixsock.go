// Package unixsock listens on and dials Unix sockets whose paths may be longer
// than a socket address, and whose last owner may have crashed.
// It carries pubsub's topics and the agent's control channel, and needs only the standard library.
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
	"sync"
	"syscall"
	"time"
)

// ErrInUse means that a running process listens on the path.
var ErrInUse = errors.New("another process is listening")

const (
	maxAddress = 107      // the longest path that a socket address holds
	openPath   = 0x200000 // O_PATH, which package syscall lacks on amd64
)

// Dial connects to the socket at path.
func Dial(ctx context.Context, network, path string) (net.Conn, error) {
	address := path
	if len(path) > maxAddress || !filepath.IsAbs(path) { // a leading @ would be abstract
		fd, err := syscall.Open(path, openPath|syscall.O_CLOEXEC, 0)
		if err != nil {
			return nil, pathError("connect to", path, err)
		}
		defer func() { _ = syscall.Close(fd) }()
		address = descriptorPath(fd)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, pathError("connect to", path, err)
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
	lock, err := os.OpenFile(filepath.Join(dir.Name(), ".socket-lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, nil, pathError("lock", lock.Name(), err)
	}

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
		return nil, nil, pathError("listen on", path, err)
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

// pathError leaves out any name that stood in for path, so that the same fault gives the same message each time.
func pathError(op, path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

func descriptorPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

// PeerUID asks the kernel which user is at the other end: the one who has dialled, or begun to listen.
func PeerUID(conn syscall.Conn) (uint32, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var cred *syscall.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) {
		cred, credErr = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(err, credErr); err != nil {
		return 0, err
	}
	return cred.Uid, nil
}

// acceptPause is the wait after a failed accept, as when descriptors run out.
const acceptPause = 100 * time.Millisecond

// Listener is a socket that only its owner and root can open.
type Listener struct {
	network, path string

	mu      sync.Mutex        // guards the fields below
	current *net.UnixListener // nil once closed
	file    fs.FileInfo
}

// Listen makes the folder and the socket. It replaces a stale socket, and fails
// with ErrInUse on a live one.
func Listen(network, path string) (*Listener, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	current, file, err := claim(network, path)
	if err != nil {
		return nil, err
	}
	return &Listener{network: network, path: path, current: current, file: file}, nil
}

// Path is the absolute path of the socket.
func (l *Listener) Path() string { return l.path }

// Serve runs handle for each connection, at most limit at once, and hangs up on
// the rest. It returns when the listener is closed and every handler has ended.
func (l *Listener) Serve(limit int, handle func(*net.UnixConn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	slots := make(chan struct{}, limit)
	for {
		l.mu.Lock()
		current := l.current
		l.mu.Unlock()
		if current == nil {
			return
		}
		conn, err := current.AcceptUnix()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				<-time.After(acceptPause)
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			handlers.Go(func() {
				handle(conn)
				_ = conn.Close()
				<-slots
			})
		default:
			_ = conn.Close()
		}
	}
}

// Restore makes the socket again if someone has deleted it.
func (l *Listener) Restore() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.ownsPathLocked() {
		return nil
	}
	next, file, err := claim(l.network, l.path)
	if err != nil {
		return err
	}
	_ = l.current.Close()
	l.current = next
	l.file = file
	return nil
}

// Close stops listening and removes the socket. Connections stay open.
func (l *Listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		return nil
	}
	var err error
	if l.ownsPathLocked() {
		err = os.Remove(l.path)
	}
	err = errors.Join(err, l.current.Close())
	l.current = nil
	return err
}

func (l *Listener) ownsPathLocked() bool {
	now, err := os.Lstat(l.path)
	return err == nil && os.SameFile(now, l.file)
}
