package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// DefaultPath is the file that Load reads when it is given none.
const DefaultPath = "/etc/zedkube/zedkube.yaml"

const maxSize = 256 << 10

// Load reads the file at path. An empty path means DefaultPath if that exists,
// and the defaults otherwise.
func Load(path string) (Config, error) { return load(path, DefaultPath) }

func load(path, fallback string) (Config, error) {
	_, cfg, err := open(path, fallback)
	return cfg, err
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

var errBlank = valueless{errors.New("it is empty; write {} for the defaults")}

// parseFile is Parse, but refuses a file with nothing in it. That is what a crash or a failed template leaves.
func parseFile(name string, data []byte) (Config, error) {
	if text, err := textfile.Decode(data); err == nil && len(bytes.TrimSpace(text)) == 0 {
		return Config{}, &mistake{file: name, cause: errBlank}
	}
	return Parse(name, data)
}

// Parse lays data over the defaults and checks the result. Errors start with
// name, and relative paths resolve against its folder.
func Parse(name string, data []byte) (Config, error) {
	cfg, err := parse(name, data)
	if bad, ok := errors.AsType[*fault](err); ok {
		return Config{}, &mistake{file: name, line: bad.line, cause: err}
	}
	if err != nil {
		return Config{}, &mistake{file: name, cause: err}
	}
	return cfg, nil
}

func parse(name string, data []byte) (Config, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return Config{}, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return Config{}, valueless{err}
	}
	cfg, keys, err := decode(text)
	if err != nil {
		return Config{}, err
	}
	c := checker{keys: keys, dir: dir}
	c.config(&cfg)
	c.watchable(cfg)
	return cfg, c.err
}

// watchable refuses the paths that a watch would take for a pattern which it cannot follow.
func (c *checker) watchable(cfg Config) {
	for _, watched := range []struct{ key, path string }{
		{"runDir", cfg.RunDir}, {"deviceConfig.file", cfg.DeviceConfig.File}, {"sentinelFile", cfg.SentinelFile},
		{"eve.overrideFile", cfg.EVE.OverrideFile}, {"notify.urlFile", cfg.Notify.URLFile},
	} {
		if slices.Contains(strings.Split(watched.path, "/"), "*") {
			c.fail(watched.key, "* is not expanded; write the whole path")
		}
	}
}

// mistake is an error about a file, with its line if that is known.
type mistake struct {
	file  string
	line  int
	cause error
}

func (m *mistake) Error() string {
	if m.line == 0 {
		return fmt.Sprintf("%s: %v", m.file, m.cause)
	}
	return fmt.Sprintf("%s:%d: %v", m.file, m.line, m.cause)
}

func (m *mistake) Unwrap() error { return m.cause }

// fault is a mistake on one line.
type fault struct {
	line         int
	key, message string
	public       string // stands for message off the host, and has no value; empty if there is nothing safe to say
}

// fixedFault is a fault whose message has no value from the file.
func fixedFault(line int, key, message string) *fault {
	return &fault{line: line, key: key, message: message, public: message}
}

func (f *fault) Error() string {
	if f.key == "" {
		return plain.Line(f.message)
	}
	return plain.Line(f.key + ": " + f.message)
}

// show quotes a value for an error. It is not for URLs, which may hold a password or a token.
func show(value string) string { return fmt.Sprintf("%.60q", value) }
