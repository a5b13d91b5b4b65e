package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds a file, since yaml compares each key of a section with every other.
const maxValues = 5000

// outline lists the keys and list entries of a file in order, so that an error
// can name its key and line. It does not follow aliases.
type outline []entry

type entry struct {
	key     string // such as rollouts[0].drain; empty for the document
	section string // the key above
	name    string // the last part of key; empty for a list entry
	line    int
	value   *yaml.Node
}

// readOutline checks the syntax of text, which holds at most one document that is not empty.
func readOutline(text []byte) (outline, error) {
	if err := checkSpaces(text); err != nil {
		return nil, err
	}
	documents, err := parseDocuments(text)
	switch {
	case err != nil:
		return nil, syntaxFault(text, err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, fixedFault(documents[1].Line, "", "a second YAML document; the configuration is one")
	}
	var keys outline
	root := documents[0].Content[0]
	err = keys.add(entry{line: root.Line, value: root})
	return keys, err
}

// parseDocuments leaves out the empty ones.
func parseDocuments(text []byte) (documents []yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case !isNull(document.Content[0]):
			documents = append(documents, document)
		}
	}
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// add appends e and all below it. It refuses what yaml would drop without a word.
func (o *outline) add(e entry) error {
	n := e.value
	switch first := o.line(e.key); {
	case first > 0:
		return e.fault(fmt.Sprintf("duplicate key; it is also on line %d", first))
	case len(*o) >= maxValues:
		return e.fault(fmt.Sprintf("the file is over the limit of %d values", maxValues))
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		return e.fault("YAML reads a leading ! as a tag; put the value in quotes")
	case e.name == "" && isNull(n):
		return e.fault("the entry is empty")
	case strings.ContainsRune(n.Value, 0):
		return e.fault("the value holds a NUL")
	}
	*o = append(*o, e)
	for i, child := range n.Content {
		var err error
		switch {
		case n.Kind == yaml.SequenceNode:
			err = o.add(entry{key: index(e.key, i), section: e.key, line: child.Line, value: child})
		case i%2 == 1: // a value, which was added with its key
		case child.Kind != yaml.ScalarNode || isNull(child) || child.Value == "":
			err = fixedFault(child.Line, e.key, "a key must be a word; put a value that starts with { in quotes")
		default:
			err = o.add(entry{key: join(e.key, child.Value), section: e.key, name: child.Value, line: child.Line, value: n.Content[i+1]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// line returns 0 for a key that is not in the file.
func (o outline) line(key string) int {
	if i := slices.IndexFunc(o, func(e entry) bool { return e.key == key }); i >= 0 {
		return o[i].line
	}
	return 0
}

// fault leaves out a key that may be a misplaced URL.
func (e entry) fault(message string) *fault {
	if strings.Contains(e.key, "://") {
		return &fault{line: e.line, message: message}
	}
	return &fault{line: e.line, key: e.key, message: message}
}

func join(section, name string) string {
	if section == "" {
		return name
	}
	return section + "." + name
}

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
