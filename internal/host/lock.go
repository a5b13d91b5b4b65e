package host

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gofrs/flock"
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
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY|syscall.O_DIRECTORY))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("lock %s: %w", dir, ErrLocked)
	}
	return func() { _ = lock.Unlock() }, nil
}
