package config

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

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
	return Parse(path, data)
}

// Parse lays data over the defaults and checks the result. Errors start with
// name, and relative paths resolve against its folder.
func Parse(name string, data []byte) (Config, error) {
	cfg, err := parse(name, data)
	if bad, ok := errors.AsType[*fault](err); ok {
		return Config{}, fmt.Errorf("%s:%d: %w", name, bad.line, err)
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", name, err)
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
		return Config{}, err
	}
	cfg, keys, err := decode(text)
	if err != nil {
		return Config{}, err
	}
	c := checker{keys: keys, dir: dir}
	c.config(&cfg)
	return cfg, c.err
}

// fault is a mistake on one line.
type fault struct {
	line         int
	key, message string
}

func (f *fault) Error() string {
	if f.key == "" {
		return plain.Line(f.message)
	}
	return plain.Line(f.key + ": " + f.message)
}

// show quotes a value for an error. It is not for URLs, which may hold a password or a token.
func show(value string) string { return fmt.Sprintf("%.60q", value) }
