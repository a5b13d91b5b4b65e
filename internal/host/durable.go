package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// WriteDurably replaces the file at path, with mode 0600, so that a power cut
// leaves either the old content or the new, and after it returns only the new.
// It creates missing folders. Calls for one path must not overlap.
func WriteDurably(path string, data []byte) error {
	dir := filepath.Dir(path)
	err := makeDirs(dir)
	if err == nil {
		err = replace(path, data)
	}
	if err == nil {
		err = syncDir(dir)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, withoutTemporaryName(err))
	}
	return nil
}

const temporarySuffix = ".tmp"

// replace uses a fixed temporary name, so that what a crash leaves is removed by
// the next write and cannot pile up.
func replace(path string, data []byte) error {
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+temporarySuffix)
	_ = os.Remove(temporary)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

// withoutTemporaryName keeps a file that no longer exists out of the message.
func withoutTemporaryName(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && strings.HasSuffix(pathErr.Path, temporarySuffix) {
		return pathErr.Err
	}
	return err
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
