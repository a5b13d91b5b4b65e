package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

// File is a node's configuration file, with what is known of its past. Once it has had keys,
// a file that is gone, empty or cut short is a mistake: it would put every rule back to its default.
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
	hasHadKeys := !isEmpty(f.good) || f.past.folders != nil && f.good == nil
	data, err := textfile.Read(f.Path, maxSize)
	if errors.Is(err, fs.ErrNotExist) && !f.named && !hasHadKeys {
		return Default(), nil
	}
	if err != nil {
		return Config{}, err
	}
	cfg, err := parseFile(f.Path, data)
	switch {
	case hasHadKeys && (errors.Is(err, errBlank) || err == nil && isEmpty(data)):
		return Config{}, &mistake{file: f.Path, cause: errors.New("it has no keys any more; write {} to go back to the defaults")}
	case err != nil:
		return Config{}, err
	case endsInMidLine(data, f.good):
		return Config{}, &mistake{file: f.Path, cause: errors.New("it seems to be cut short; if it is whole, end its last line")}
	}
	f.good = data
	return cfg, nil
}

// Refuse makes a mistake of a key that is well written, but names something that this host lacks.
func (f *File) Refuse(key string, cause error) error {
	text, _ := textfile.Decode(f.good) // Reload has accepted it
	keys, _ := readOutline(text)
	return &mistake{file: f.Path, line: keys.line(key), cause: fmt.Errorf("%s: %w", key, cause)}
}

// Describe turns an error about the file, or nil, into what the rules read.
func (f *File) Describe(err error) model.ConfigMistake {
	if err == nil {
		return model.ConfigMistake{}
	}
	described := model.ConfigMistake{File: f.Path, Message: err.Error()}
	if m, ok := errors.AsType[*mistake](err); ok {
		described.Message = m.cause.Error()
		if m.line > 0 {
			described.Message = fmt.Sprintf("line %d: %v", m.line, m.cause)
		}
	}
	return described
}

// isEmpty reports whether a file that parses has nothing but comments.
func isEmpty(data []byte) bool {
	text, _ := textfile.Decode(data)
	documents, _ := parseDocuments(text)
	return len(documents) == 0
}

// endsInMidLine reports whether data is the start of whole, up to somewhere within a line.
func endsInMidLine(data, whole []byte) bool {
	rest, isStart := bytes.CutPrefix(whole, data)
	if !isStart || len(data) == 0 || len(rest) == 0 {
		return false
	}
	aroundTheCut := whole[len(data)-1 : len(data)+1]
	return !bytes.ContainsAny(aroundTheCut, "\r\n\x00") // NUL is half of a line end in UTF-16
}
