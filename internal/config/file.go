package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

// File is the configuration file of a running agent. Unlike at the start, a file that
// is gone, empty or cut short is a mistake: it would put every rule back to its default.
type File struct {
	// Path is absolute.
	Path string
	good []byte // the last content that has been accepted; nil if there was no file
}

// Open is Load, and also returns the File to reload.
func Open(path string) (*File, Config, error) { return open(path, DefaultPath) }

func open(path, fallback string) (*File, Config, error) {
	name := cmp.Or(path, fallback)
	absolute, err := filepath.Abs(name)
	if err != nil {
		return nil, Config{}, err
	}
	data, err := textfile.Read(name, maxSize)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return &File{Path: absolute}, Default(), nil
	}
	if err != nil {
		return nil, Config{}, err
	}
	cfg, err := Parse(name, data)
	return &File{Path: absolute, good: data}, cfg, err
}

// Reload reads the file again.
func (f *File) Reload() (Config, error) {
	data, err := textfile.Read(f.Path, maxSize)
	if f.good == nil && errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
	if err != nil {
		return Config{}, err
	}
	cfg, err := Parse(f.Path, data)
	switch {
	case err != nil:
		return Config{}, err
	case isEmpty(data) && !isEmpty(f.good):
		return Config{}, fmt.Errorf("%s: it has no keys any more; write {} to go back to the defaults", f.Path)
	case endsInMidLine(data, f.good):
		return Config{}, fmt.Errorf("%s: it seems to be cut short; if it is whole, end its last line", f.Path)
	}
	f.good = data
	return cfg, nil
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
