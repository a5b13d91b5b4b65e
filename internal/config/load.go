package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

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
	optional := path == ""
	if optional {
		path = fallback
	}
	data, err := textfile.Read(path, maxSize)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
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
	cfg := Default()
	if len(data) > maxSize {
		return cfg, fmt.Errorf("is larger than the limit of %d bytes", maxSize)
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return cfg, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return cfg, err
	}
	if err := checkSpaces(text); err != nil {
		return cfg, err
	}
	root, err := document(text)
	if err != nil || root == nil {
		return cfg, err
	}
	d := decoder{lines: map[string]int{}}
	if err := d.value(root, reflect.ValueOf(&cfg).Elem(), ""); err != nil {
		return cfg, err
	}
	c := checker{lines: d.lines, dir: dir}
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

// show quotes a value for an error, unless it may be a URL, which may hold a secret.
func show(value string) string {
	if strings.Contains(value, "://") || strings.ContainsAny(value, "@?") {
		return "the text"
	}
	return fmt.Sprintf("%.60q", value)
}

// document returns the one YAML document in text, or nil if there is none.
func document(text []byte) (root *yaml.Node, err error) {
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(text, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, &fault{line: doc.Line, message: "a second YAML document; the configuration is one"}
		default:
			root = doc.Content[0]
		}
	}
}

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	lineKey    = regexp.MustCompile(`^[\s-]*(\w+):(\s|$)`)
	noBreak    = regexp.MustCompile(`^[ -]*(?:(\w+): *)?\x{a0}`)
	tabIndent  = regexp.MustCompile(`^[ -]*\t`)
)

// checkSpaces refuses a no-break space in an indent or after a key, as pasted
// from a web page. YAML takes it for a letter, and stumbles later, if at all.
func checkSpaces(text []byte) error {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if m := noBreak.FindSubmatch(line); m != nil {
			return &fault{i + 1, string(m[1]), "a no-break space (U+00A0); YAML needs a plain one"}
		}
	}
	return nil
}

// syntaxFault places a YAML error. The library often names the line on which
// the enclosing block starts, or none, so this looks for the first line up to
// which the text gives the same error.
func syntaxFault(text []byte, err error) error {
	lines := bytes.SplitAfter(text, []byte("\n"))
	low, high := 0, len(lines)-1
	for low < high {
		middle := (low + high) / 2
		if sameError(bytes.Join(lines[:middle+1], nil), err) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	f := &fault{line: low + 1, message: "not valid YAML: " + yamlPrefix.ReplaceAllString(err.Error(), "")}
	if m := lineKey.FindSubmatch(lines[low]); m != nil {
		f.key = string(m[1])
	}
	switch {
	case tabIndent.Match(lines[low]):
		f.message = "indented with a tab; YAML needs spaces"
	case bytes.HasPrefix(lines[low], []byte("```")):
		f.message = "a Markdown code fence; remove it"
	}
	return f
}

func sameError(text []byte, want error) bool {
	dec := yaml.NewDecoder(bytes.NewReader(text))
	for {
		if err := dec.Decode(new(yaml.Node)); err != nil {
			return err.Error() == want.Error()
		}
	}
}

func index(key string, i int) string { return key + "[" + strconv.Itoa(i) + "]" }
