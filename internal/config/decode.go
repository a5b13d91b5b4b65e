package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zedkube/zedkube/internal/config/window"
)

// Limits on what a document may expand to, with its aliases followed.
const (
	maxValues = 10000
	maxText   = 4 * maxSize
)

// decoder fills a Config from YAML nodes. The library's own decoding would know
// no key paths, take a bare number as nanoseconds, and quote values in errors.
type decoder struct {
	lines        map[string]int // of each key that was given, such as rollouts[0].drain
	values, text int
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// enter follows an alias, and counts the node against the limits.
func (d *decoder) enter(n *yaml.Node, key string) (*yaml.Node, error) {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	d.values += 1 + len(n.Content)
	if d.text += len(n.Value); d.values > maxValues || d.text > maxText {
		return nil, &fault{line, key, fmt.Sprintf("with its aliases expanded, the file is over the limit of %d values or %d bytes", maxValues, maxText)}
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return nil, &fault{line, key, "YAML reads a leading ! as a tag; put the value in quotes"}
	}
	return n, nil
}

// value decodes n into v. A key with no value keeps its default.
func (d *decoder) value(n *yaml.Node, v reflect.Value, key string) error {
	n, err := d.enter(n, key)
	if err != nil || isNull(n) {
		return err
	}
	switch {
	case v.Type() == reflect.TypeFor[window.Window]():
		return d.window(n, v, key)
	case v.Kind() == reflect.Slice:
		return d.list(n, v, key)
	case isSection(v.Type()):
		return d.section(n, v, key)
	case n.Kind != yaml.ScalarNode:
		return &fault{n.Line, key, "expected a single value, found " + describe(n)}
	}
	if err := setScalar(v, n.Value); err != nil {
		return &fault{n.Line, key, err.Error()}
	}
	return nil
}

func (d *decoder) section(n *yaml.Node, v reflect.Value, key string) error {
	if n.Kind != yaml.MappingNode {
		return &fault{n.Line, key, fmt.Sprintf("expected keys such as %q, found %s", keyOf(v.Type().Field(0))+": ...", describe(n))}
	}
	// Merged keys come first, wherever they stand, so that the others override them.
	for i := 0; i < len(n.Content); i += 2 {
		if n.Content[i].ShortTag() == "!!merge" {
			if err := d.merge(n.Content[i+1], v, key); err != nil {
				return err
			}
		}
	}
	seen := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		name, line := n.Content[i].Value, n.Content[i].Line
		if first, ok := seen[name]; ok {
			return &fault{line, join(key, name), fmt.Sprintf("duplicate key; it is also on line %d", first)}
		}
		seen[name] = line
		if n.Content[i].ShortTag() == "!!merge" {
			continue
		}
		field, ok := fieldFor(v, name)
		if !ok {
			return &fault{line, key, unknownKey(v.Type(), name)}
		}
		d.lines[join(key, name)] = line
		if err := d.value(n.Content[i+1], field, join(key, name)); err != nil {
			return err
		}
	}
	return nil
}

// merge applies the value of a << key: one mapping, or several of which the first wins.
func (d *decoder) merge(n *yaml.Node, v reflect.Value, key string) error {
	if n.Kind != yaml.SequenceNode {
		return d.value(n, v, key)
	}
	for i := len(n.Content) - 1; i >= 0; i-- {
		if err := d.value(n.Content[i], v, key); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, key string) error {
	if n.Kind != yaml.SequenceNode {
		want := "a list, such as [a, b]"
		if isCommand(key) {
			want = "an argument list, such as [program, argument], since no shell is used"
		}
		return &fault{n.Line, key, fmt.Sprintf("expected %s; found %s", want, describe(n))}
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i, node := range n.Content {
		itemKey := index(key, i)
		d.lines[itemKey] = node.Line
		if isNull(node) || node.Alias != nil && isNull(node.Alias) {
			return &fault{node.Line, itemKey, "the entry is empty"}
		}
		item := newItem(v.Type().Elem())
		if err := d.value(node, item, itemKey); err != nil {
			return err
		}
		v.Set(reflect.Append(v, item))
	}
	return nil
}

// newItem returns a list entry with its defaults.
func newItem(t reflect.Type) reflect.Value {
	if t == reflect.TypeFor[Rollout]() {
		return reflect.ValueOf(new(defaultRollout())).Elem()
	}
	return reflect.New(t).Elem()
}

func (d *decoder) window(n *yaml.Node, v reflect.Value, key string) error {
	keys := defaultWindow()
	if err := d.section(n, reflect.ValueOf(&keys).Elem(), key); err != nil {
		return err
	}
	if (keys.Start == "") != (keys.End == "") {
		return &fault{n.Line, key, "give both start and end, or neither for the whole day"}
	}
	if keys.Start == "" {
		keys.Start, keys.End = "00:00", "24:00"
	}
	if line, written := d.lines[join(key, "days")]; written && len(keys.Days) == 0 {
		return &fault{line, join(key, "days"), "it lists no day; leave it out to mean every day"}
	}
	w, err := window.Parse(keys.Days, keys.Start, keys.End, keys.TimeZone)
	if bad, ok := errors.AsType[*window.Error](err); ok {
		return &fault{d.lines[join(key, bad.Field)], join(key, bad.Field), bad.Err.Error()}
	}
	v.Set(reflect.ValueOf(w))
	return err
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}
