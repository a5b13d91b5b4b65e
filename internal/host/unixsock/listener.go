package unixsock

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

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
