package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

// WriteDurably replaces the file at path, with mode 0600, so that a power cut
// leaves either the old content or the new, and after it returns only the new.
// It creates missing folders. Calls for one path must not overlap.
func WriteDurably(path string, data []byte) error {
	if err := writeTemporary(path, data, (*renameio.PendingFile).CloseAtomicallyReplace); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// WriteIfChanged is WriteDurably, unless the file has that content already. So a node with a full disk goes on with what it has stored.
func WriteIfChanged(path string, data []byte) error {
	if old, err := textfile.Read(path, int64(len(data))); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return WriteDurably(path, data)
}

// WritableFolder returns dir, or the folder in which it would be made. It fails unless this user can write there.
func WritableFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch parent := filepath.Dir(dir); {
	case errors.Is(err, fs.ErrNotExist) && parent != dir:
		return WritableFolder(parent)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return "", fmt.Errorf("cannot write to %s: %w", dir, err)
	}
	return dir, nil
}

// checkRoom fails if WriteDurably would find no room for data. It leaves the file as it is.
func checkRoom(path string, data []byte) error {
	return writeTemporary(path, data, (*renameio.PendingFile).Sync)
}

// writeTemporary writes data to a file beside path, and hands that to finish.
// The file is removed unless finish has renamed it.
func writeTemporary(path string, data []byte, finish func(*renameio.PendingFile) error) (err error) {
	dir := filepath.Dir(path)
	if err := makeDirs(dir); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer func() { // the temporary name is new each time, and would make one fault look like many
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = &fs.PathError{Op: "write", Path: path, Err: errno}
		}
	}()
	removeLeftovers(path)
	file, err := renameio.TempFile(dir, path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return finish(file)
}

// removeLeftovers removes the temporary files of writes that crashed. renameio
// ends their names with a number.
func removeLeftovers(path string) {
	dir := filepath.Dir(path)
	hidden := "." + filepath.Base(path)
	entries, _ := os.ReadDir(dir) // the write reports a folder that cannot be used
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), hidden)
		if ours && strings.Trim(suffix, "0123456789") == "" {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// makeDirs is os.MkdirAll that also syncs each new entry.
func makeDirs(dir string) error {
	_, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDirs(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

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
