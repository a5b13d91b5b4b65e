package pubsub

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const fileSuffix = ".json"

func (t Topic) file(key string) string { return filepath.Join(t.dir(), key+fileSuffix) }

// writeFile replaces a key's file. If it cannot, it removes the old one, so that
// nobody takes that for the present value.
func (t Topic) writeFile(key string, data []byte) (fs.FileInfo, error) {
	info, err := t.replaceFile(key, data)
	if err == nil {
		return info, nil
	}
	if removeErr := os.Remove(t.file(key)); removeErr != nil {
		return nil, err
	}
	return t.replaceFile(key, data) // on a full disk, the old file's room may be enough
}

// replaceFile is atomic. It does not sync, since the root is meant to be empty
// after a boot. renameio cannot serve here: it adds up to 20 bytes to a file's
// name, for which the longest keys leave no room.
func (t Topic) replaceFile(key string, data []byte) (fs.FileInfo, error) {
	if err := os.MkdirAll(t.dir(), 0o700); err != nil {
		return nil, err
	}
	// With one name for all writes, what a crash leaves cannot pile up.
	temporary := filepath.Join(t.dir(), ".tmp")
	_ = os.Remove(temporary)
	defer func() { _ = os.Remove(temporary) }()
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return nil, err
	}
	info, err := os.Lstat(temporary)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(temporary, t.file(key)); err != nil {
		return nil, err
	}
	return info, nil
}

// unchanged reports whether a key's file is still the one that was written.
func (t Topic) unchanged(key string, written fs.FileInfo) bool {
	now, err := os.Lstat(t.file(key))
	return err == nil && written != nil && os.SameFile(now, written) &&
		now.Size() == written.Size() && now.ModTime().Equal(written.ModTime())
}

// load returns what an earlier publisher left, skipping what is not a value.
func (t Topic) load() map[string]item {
	items := map[string]item{}
	entries, _ := os.ReadDir(t.dir()) // Publish reports a folder that cannot be used
	for _, entry := range entries {
		key, ok := strings.CutSuffix(entry.Name(), fileSuffix)
		if !ok || checkName("key", key) != nil || !entry.Type().IsRegular() {
			continue
		}
		if data, info := readValue(t.file(key)); data != nil {
			items[key] = item{value: data, sent: data, file: info}
		}
	}
	return items
}

func readValue(path string) ([]byte, fs.FileInfo) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, nil
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxValueSize {
		return nil, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxValueSize))
	if err != nil || !json.Valid(data) {
		return nil, nil
	}
	return data, info
}
