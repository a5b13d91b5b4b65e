package host

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrLocked says that another process holds the lock on a folder.
var ErrLocked = errors.New("another zedkube agent is using it")

// Lock takes dir for this process, creating it if need be, or fails at once with
// ErrLocked. The lock is on the folder itself, so it works on a full or read-only
// disk, and it ends with the process.
func Lock(dir string) (release func(), err error) {
	if err := makeDirs(dir); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() {
		// Closing is not enough while a child that is being started has a copy.
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_UN)
		_ = folder.Close()
	}, nil
}
