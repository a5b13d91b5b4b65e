package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const lockInterval = 50 * time.Millisecond

// Prune removes every image and unfinished download, except that with the sum keep,
// which may be empty. It waits for a Fetch that is under way.
func Prune(ctx context.Context, stateDir, keep string) error {
	root := imagesDir(stateDir)
	lock, err := lockDir(ctx, root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	return removeOthers(root, keep)
}

func imagesDir(stateDir string) string { return filepath.Join(stateDir, "images") }

// lockDir locks the directory itself, since a full disk has no room for a lock file.
func lockDir(ctx context.Context, dir string) (*flock.Flock, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, err := lock.TryLockContext(ctx, lockInterval)
	return lock, err
}

// removeOthers removes only folders that are named for a sum. The rest is not ours.
func removeOthers(root, keep string) error {
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if name := entry.Name(); name != keep && isSum(name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, name)))
		}
	}
	return err
}

func isSum(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}

// folder is <stateDir>/images/<sum>. The files of an unfinished download are hidden.
// The image gets its name only once it has been verified.
type folder struct {
	dir  string
	sum  string
	lock *flock.Flock
}

// openFolder takes the lock on all images, and leaves only this one.
func openFolder(ctx context.Context, stateDir, sum string) (*folder, error) {
	root := imagesDir(stateDir)
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockDir(ctx, root)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: filepath.Join(root, sum), sum: sum, lock: lock}
	if err := errors.Join(removeOthers(root, sum), os.MkdirAll(f.dir, 0o700)); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() { _ = f.lock.Unlock() }

// remove gives the space back. If it fails, the next Prune or Fetch tries again.
func (f *folder) remove() { _ = os.RemoveAll(f.dir) }

// finished returns the image that an earlier Fetch has left, or no path. It verifies
// the file again, and removes whatever else a disk fault or an updater has put there.
func (f *folder) finished(ctx context.Context) (path string, size int64, err error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return "", 0, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(f.dir, entry.Name())
		if entry.Type().IsRegular() {
			if sum, size, err := hashFile(ctx, path); err == nil && sum == f.sum {
				return path, size, nil
			}
		}
		if ctx.Err() != nil {
			return "", 0, ctx.Err()
		}
		if err := os.RemoveAll(path); err != nil {
			return "", 0, err
		}
	}
	return "", 0, nil
}

// hashFile returns the SHA-256 sum of what is on the disk.
func hashFile(ctx context.Context, path string) (sum string, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	buffer := make([]byte, bufferSize)
	for ctx.Err() == nil {
		n, err := io.CopyBuffer(hash, io.LimitReader(file, flushEvery), buffer)
		if err != nil {
			return "", 0, err
		}
		if n == 0 {
			return hex.EncodeToString(hash.Sum(nil)), size, nil
		}
		size += n
		dropCache(file)
	}
	return "", 0, ctx.Err()
}
