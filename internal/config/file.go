package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
)

// DefaultPath is the file that is read when none is named.
const DefaultPath = "/etc/zedkube/zedkube.yaml"

const (
	maxSize    = 256 << 10
	askTheNode = "zedkube check-config on the node, or the agent's log, says more"
)

var (
	errBlank  = errors.New("it is empty; write {} for the defaults")
	errNoKeys = errors.New("it has no keys any more; write {} to go back to the defaults")
)

// File is a node's configuration file, with what is known of its past. Once it has had keys,
// a file that is gone or empty is a mistake: it would put every rule back to its default.
type File struct {
	// Path is absolute.
	Path  string
	named bool // by --config, so it must exist

	good []byte // the last content that has been accepted; nil if there has been none
	// What earlier agents had left when the file was opened, or nil.
	noted *Folders
	ran   *Config
}

// Load reads the file at path. An empty path means DefaultPath if that exists, and the defaults otherwise.
func Load(path string) (Config, error) {
	_, cfg, err := Open(path)
	return cfg, err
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
	// If the last good content is lost, only keys can have moved the folders.
	hasHadKeys := f.good != nil && !isEmpty(f.good) || f.good == nil && f.noted != nil
	data, err := textfile.Read(f.Path, maxSize)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !f.named && !hasHadKeys:
		return Default(), nil
	case err != nil:
		return Config{}, fileMistake("", err) // err names the file
	case hasHadKeys && isEmpty(data):
		return Config{}, fileMistake(f.Path, errNoKeys)
	}
	cfg, err := parseFile(f.Path, data)
	if err == nil {
		f.good = data
	}
	return cfg, err
}

// isEmpty reports whether a file has nothing but comments.
func isEmpty(data []byte) bool {
	text, textErr := textfile.Decode(data)
	root, yamlErr := parseYAML(text)
	return root == nil && textErr == nil && yamlErr == nil
}

// Check judges a file by its content alone, whatever an agent on this host has run. The path - stands for stdin.
func Check(path string, stdin io.Reader) (Config, error) {
	read := func() ([]byte, error) { return textfile.Read(path, maxSize) }
	if path == "-" {
		read = func() ([]byte, error) { return textfile.ReadAll(stdin, maxSize) }
	}
	data, err := read()
	if err != nil {
		return Config{}, err
	}
	return parseFile(path, data)
}

// parseFile is Parse, but refuses a file with nothing in it. That is what a crash or a failed template leaves.
func parseFile(name string, data []byte) (Config, error) {
	if text, err := textfile.Decode(data); err == nil && len(bytes.TrimSpace(text)) == 0 {
		return Config{}, fileMistake(name, errBlank)
	}
	return Parse(name, data)
}

// Parse lays data over the defaults and checks the result. Errors start with
// name, and relative paths resolve against its folder.
func Parse(name string, data []byte) (Config, error) {
	dir, dirErr := filepath.Abs(filepath.Dir(name))
	text, textErr := textfile.Decode(data)
	if err := cmp.Or(dirErr, textErr); err != nil {
		return Config{}, fileMistake(name, err)
	}
	cfg, lines, err := decode(text)
	if err == nil {
		c := checker{lines: lines, dir: dir}
		c.config(&cfg)
		err = c.err
	}
	if bad, ok := errors.AsType[*mistake](err); ok {
		bad.file = name
		return Config{}, bad
	}
	return cfg, err
}

// mistake is what is wrong with a file. Any of its places may be unknown.
type mistake struct {
	file   string
	line   int
	key    string // always one of Config's, and so never a misplaced value
	cause  error
	public string // stands for cause off the host, and has no value; empty if there is nothing safe to say
}

// fixedMistake takes a message that has no value from the file.
func fixedMistake(line int, key, message string) *mistake {
	return &mistake{line: line, key: key, cause: errors.New(message), public: message}
}

// fileMistake takes a cause that is about the whole file, and has no value from it.
func fileMistake(file string, cause error) *mistake {
	return &mistake{file: file, cause: cause, public: cause.Error()}
}

func (m *mistake) Error() string {
	place := m.file
	if place != "" && m.line > 0 {
		place = fmt.Sprintf("%s:%d", m.file, m.line)
	}
	return labelled(place, phrase.Line(labelled(m.key, m.cause.Error())))
}

func (m *mistake) Unwrap() error { return m.cause }

func labelled(label, text string) string {
	if label == "" {
		return text
	}
	return label + ": " + text
}

// show quotes a value for an error. It is not for URLs, which may hold a password or a token.
func show(value string) string { return fmt.Sprintf("%.60q", value) }

// Refuse makes a mistake of a key that is well written, but names something that this host lacks.
func (f *File) Refuse(key string, cause error) error {
	text, _ := textfile.Decode(f.good) // Reload has accepted it
	_, lines, _ := decode(text)
	return &mistake{file: f.Path, line: lines[key], key: key, cause: cause, public: "this host cannot use what it names; the agent's log says why"}
}

// Describe turns an error about the file, or nil, into what the rules read. That leaves the host, and any
// value may be a secret. So it has the line and the key, and only such words as are known to quote no value.
func (f *File) Describe(err error) model.ConfigMistake {
	if err == nil {
		return model.ConfigMistake{}
	}
	bad, ok := errors.AsType[*mistake](err)
	if !ok {
		return model.ConfigMistake{File: f.Path, Message: "it has a mistake; " + askTheNode}
	}
	message := labelled(bad.key, cmp.Or(bad.public, "it is not valid; "+askTheNode))
	if bad.line > 0 {
		message = fmt.Sprintf("line %d: %s", bad.line, message)
	}
	return model.ConfigMistake{File: f.Path, Message: message}
}
