package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/zedkube/zedkube/internal/host"
)

const lockInterval = 50 * time.Millisecond

// Prune removes every image and unfinished download. It waits for a Fetch that is under way.
func Prune(ctx context.Context, stateDir string) error {
	root := imagesDir(stateDir)
	lock, err := lockDir(ctx, root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	return removeOthers(root, "")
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

// maxStrikes is how many wrong sums put a URL out of a download.
const maxStrikes = 2

// strikes is the path of a file that counts one URL's wrong sums. The count outlasts
// a Fetch, or each retry after an outage would download the same wrong file again.
type strikes string

func (f *folder) strikesDir() string { return filepath.Join(f.dir, ".strikes") }

func (f *folder) strikes(u *url.URL) strikes {
	return strikes(filepath.Join(f.strikesDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(u.String())))))
}

func (f *folder) clearStrikes() { _ = os.RemoveAll(f.strikesDir()) }

// count is 0 if the file is missing or damaged, which costs only another try.
func (s strikes) count() int {
	text, _ := os.ReadFile(string(s))
	count, _ := strconv.ParseUint(string(text), 10, 8)
	return int(count)
}

func (s strikes) set(count int) error {
	if err := host.WriteDurably(string(s), []byte(strconv.Itoa(count))); err != nil {
		return diskError{err}
	}
	return nil
}
