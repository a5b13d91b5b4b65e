package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// maxValues bounds a file, with all that its aliases repeat.
const maxValues = 5000

var (
	// A no-break space comes with text from a web page. YAML takes it for a letter, and stumbles later, if at all.
	noBreak = regexp.MustCompile(`^[ -]*(?:(\w+): *)?\x{a0}`)
	keyLike = regexp.MustCompile(`^[A-Za-z][\w.-]{0,39}$`)
)

// parseYAML returns the root of the one document that is not empty, or nil if there is none.
func parseYAML(text []byte) (root *yaml.Node, err error) {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		if m := noBreak.FindStringSubmatch(line); m != nil {
			key := m[1]
			if len(keysNamed(key)) == 0 {
				key = ""
			}
			return nil, fixedMistake(i+1, key, "a no-break space (U+00A0); YAML needs a plain one")
		}
	}
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxMistake(lines, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fixedMistake(document.Line, "", "a second YAML document; the configuration is one")
		default:
			root = document.Content[0]
		}
	}
}

func syntaxMistake(lines []string, err error) error {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fixedMistake(0, "", "not valid YAML")
	}
	line := min(bad.Mark.Line, len(lines))
	message := "not valid YAML: " + bad.Message
	switch {
	case bad.Stage == yaml.ComposerStage: // its message would quote the word after the *
		return fixedMistake(line, "", "not valid YAML: unknown anchor; put a value that starts with * in quotes")
	case line > 0 && strings.HasPrefix(strings.TrimLeft(lines[line-1], " -"), "\t"):
		return fixedMistake(line, "", "indented with a tab; YAML needs spaces")
	case line > 0 && strings.HasPrefix(lines[line-1], "```"):
		return fixedMistake(line, "", "a Markdown code fence; remove it")
	case bad.ContextMark.Line > 0 && bad.ContextMark.Line != line:
		message += fmt.Sprintf(" %s, which starts on line %d", bad.ContextMsg, bad.ContextMark.Line)
	}
	return &mistake{line: line, cause: errors.New(message), public: "not valid YAML; " + askTheNode}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// decoder lays YAML's nodes over a Config. The library's own decoding speaks of Go's types, names no key,
// quotes the start of a value, and drops an empty entry of a list.
type decoder struct {
	lines  map[string]int // of each key and entry, such as rollouts[0].drain
	values int
}

// decode lays text over the defaults. It also returns the line of each key.
func decode(text []byte) (Config, map[string]int, error) {
	cfg := Default()
	d := decoder{lines: map[string]int{}}
	root, err := parseYAML(text)
	if root != nil {
		err = d.value(root, reflect.ValueOf(&cfg).Elem(), "")
	}
	return cfg, d.lines, err
}

// visit counts a node, and returns the one that it stands for.
func (d *decoder) visit(n *yaml.Node, key string) (*yaml.Node, error) {
	d.values++
	switch {
	case d.values > maxValues:
		return nil, fixedMistake(n.Line, key, fmt.Sprintf("the file is over the limit of %d values", maxValues))
	case n.Style&yaml.TaggedStyle != 0 && (!strings.HasPrefix(n.Tag, "!!") || n.Tag == "!!binary"):
		return nil, fixedMistake(n.Line, key, "YAML reads a leading ! as a tag; put the value in quotes")
	case strings.ContainsRune(n.Value, 0):
		return nil, fixedMistake(n.Line, key, "the value holds a NUL")
	}
	return cmp.Or(n.Alias, n), nil
}

func (d *decoder) value(written *yaml.Node, into reflect.Value, key string) error {
	n, err := d.visit(written, key)
	if err != nil || isNull(n) { // a key with no value keeps its default
		return err
	}
	if source, ok := reflect.TypeAssert[*ImageSource](into.Addr()); ok && n.Kind == yaml.ScalarNode {
		source.URL = n.Value
		return nil
	}
	switch {
	case n.Kind != yamlKind(into.Type()):
		return fixedMistake(written.Line, key, expected(into.Type(), key, n))
	case n.Kind == yaml.MappingNode:
		return d.section(n, into, key)
	case n.Kind == yaml.SequenceNode:
		return d.list(n, into, key)
	}
	if err := setScalar(into, n.Value); err != nil {
		return &mistake{line: written.Line, key: key, cause: err}
	}
	return nil
}

func (d *decoder) list(n *yaml.Node, into reflect.Value, key string) error {
	into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
	for i, entry := range n.Content {
		d.lines[index(key, i)] = entry.Line
		if isNull(entry) {
			return fixedMistake(entry.Line, index(key, i), "the entry is empty")
		}
		if rollout, ok := reflect.TypeAssert[*Rollout](into.Index(i).Addr()); ok {
			*rollout = defaultRollout()
		}
		if err := d.value(entry, into.Index(i), index(key, i)); err != nil {
			return err
		}
	}
	return nil
}

// section leaves a key alone that has been set, so the keys that << merges in give way to those before.
func (d *decoder) section(n *yaml.Node, into reflect.Value, key string) error {
	var merged *yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := pair[0], pair[1]
		below := join(key, name.Value)
		field := slices.Index(keysOf(into.Type()), name.Value)
		switch {
		case name.Kind != yaml.ScalarNode:
			return fixedMistake(name.Line, key, "a key must be a word; put a value that starts with { in quotes")
		case seen[name.Value] > 0:
			return fixedMistake(name.Line, below, fmt.Sprintf("duplicate key; it is also on line %d", seen[name.Value]))
		case name.ShortTag() == "!!merge":
			merged = value
		case field < 0:
			return unknownKey(into.Type(), key, name, value)
		case d.lines[below] == 0:
			d.lines[below] = name.Line
			if err := d.value(value, into.Field(field), below); err != nil {
				return err
			}
		}
		seen[name.Value] = name.Line
	}
	if merged == nil {
		return nil
	}
	sections := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sections = merged.Content
	}
	for _, section := range sections {
		if err := d.value(section, into, key); err != nil {
			return err
		}
	}
	return nil
}

// expected says how to write a value that is of the wrong kind.
func expected(t reflect.Type, key string, found *yaml.Node) string {
	switch want := yamlKind(t); {
	case found.Kind == yaml.MappingNode && found.Style == yaml.FlowStyle && want == yaml.ScalarNode:
		return "expected a single value; put one that starts with { in quotes"
	case want == yaml.ScalarNode:
		return "expected a single value"
	case want == yaml.MappingNode:
		return fmt.Sprintf(`expected keys such as "%s: ..."`, keysOf(t)[0])
	case strings.HasPrefix(key, "actions.") || strings.HasSuffix(strings.ToLower(key), "command"):
		return "expected an argument list, such as [program, argument], since no shell is used"
	}
	return "expected a list, such as [a, b]"
}

// unknownKey names the nearest key of the section or, if none is close, a key of that very name in another.
func unknownKey(section reflect.Type, key string, name, value *yaml.Node) error {
	word := name.Value
	nearest := slices.MinFunc(keysOf(section), func(a, b string) int { return distance(word, a) - distance(word, b) })
	if elsewhere := keysNamed(word); len(elsewhere) > 0 && distance(word, nearest) > 2 {
		nearest = slices.Min(elsewhere)
	}
	message := fmt.Sprintf("unknown key %s; did you mean %q?", show(word), nearest)
	switch {
	case strings.Contains(word, ":"): // it may be a URL
		message = fmt.Sprintf("unknown key with a colon in it, where a space may be missing; did you mean %q?", nearest)
	case strings.Contains(word, ".") && strings.HasSuffix(nearest, word):
		message = fmt.Sprintf("unknown key %s; the dots stand for nesting, so write each part on its own line, indented under the one before", show(word))
	}
	bad := fixedMistake(name.Line, key, message)
	if !keyLike.MatchString(word) || isNull(value) && len(resembledBy(word)) == 0 { // it may be part of a value, as in {token: a,b}
		bad.public = "unknown key; " + askTheNode
	}
	return bad
}

// distance counts the letters in which two keys differ.
func distance(a, b string) int { return levenshtein.ComputeDistance(spelling(a), spelling(b)) }

// spelling leaves out what people vary in a key: the case, and what parts its words.
func spelling(word string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(word[:min(len(word), 64)]))
}

func yamlKind(t reflect.Type) yaml.Kind {
	switch {
	case t.Kind() == reflect.Slice:
		return yaml.SequenceNode
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[Amount]():
		return yaml.MappingNode
	}
	return yaml.ScalarNode
}

// keysOf returns a section's keys, in the order of its fields.
func keysOf(section reflect.Type) (keys []string) {
	for field := range section.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return keys
}

// keysNamed returns each key that ends in name, such as rollouts[].drain and drain.
func keysNamed(name string) []string {
	return slices.DeleteFunc(keysBelow(reflect.TypeFor[Config](), ""), func(key string) bool { return !strings.HasSuffix("."+key, "."+name) })
}

func keysBelow(t reflect.Type, key string) (keys []string) {
	switch yamlKind(t) {
	case yaml.SequenceNode:
		return keysBelow(t.Elem(), key+"[]")
	case yaml.MappingNode:
		for i, name := range keysOf(t) {
			keys = slices.Concat(keys, []string{join(key, name)}, keysBelow(t.Field(i).Type, join(key, name)))
		}
	}
	return keys
}

func join(section, name string) string { return strings.TrimPrefix(section+"."+name, ".") }

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
