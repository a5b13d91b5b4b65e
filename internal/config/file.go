package config

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

var errNoKeys = valueless{errors.New("it has no keys any more; write {} to go back to the defaults")}

// File is a node's configuration file, with what is known of its past. Once it has had keys,
// a file that is gone or empty is a mistake: it would put every rule back to its default.
type File struct {
	// Path is absolute.
	Path  string
	named bool // by --config, so it must exist

	good []byte // the last content that has been accepted; nil if there has been none
	past past   // as of Open
}

// Open is Load, and also returns the File to reload. It does so with a mistake too.
func Open(path string) (*File, Config, error) { return open(path, DefaultPath) }

func open(path, defaultPath string) (*File, Config, error) {
	f := &File{Path: cmp.Or(path, defaultPath), named: path != ""}
	if absolute, err := filepath.Abs(f.Path); err == nil { // otherwise the read fails too, and says why
		f.Path = absolute
	}
	f.recall(Default().StateDir)
	cfg, err := f.Reload()
	return f, cfg, err
}

// Reload reads the file again.
func (f *File) Reload() (Config, error) {
	hasHadKeys := f.hasHadKeys()
	data, err := textfile.Read(f.Path, maxSize)
	if errors.Is(err, fs.ErrNotExist) && !f.named && !hasHadKeys {
		return Default(), nil
	}
	if err != nil {
		return Config{}, valueless{err}
	}
	cfg, err := parseFile(f.Path, data)
	switch {
	case hasHadKeys && (errors.Is(err, errBlank) || err == nil && isEmpty(data)):
		return Config{}, &mistake{file: f.Path, cause: errNoKeys}
	case err != nil:
		return Config{}, err
	}
	f.good = data
	return cfg, nil
}

func (f *File) hasHadKeys() bool {
	if f.good != nil {
		return !isEmpty(f.good)
	}
	return f.past.folders != nil // the last good content is lost, but only keys can have moved the folders
}

// Refuse makes a mistake of a key that is well written, but names something that this host lacks.
func (f *File) Refuse(key string, cause error) error {
	text, _ := textfile.Decode(f.good) // Reload has accepted it
	keys, _ := readOutline(text)
	line := keys.line(key)
	bad := &fault{line: line, key: key, message: cause.Error(), public: "this host cannot use what it names; the agent's log says why"}
	return &mistake{file: f.Path, line: line, cause: bad}
}

// isEmpty reports whether a file that parses has nothing but comments.
func isEmpty(data []byte) bool {
	text, _ := textfile.Decode(data)
	documents, _ := parseDocuments(text)
	return len(documents) == 0
}
