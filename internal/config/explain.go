package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/zedkube/zedkube/internal/report/plain"
)

// listOrMerge matches the parts of a key that are not field names.
var listOrMerge = regexp.MustCompile(`\.?<<(\[\d+\])?|\[\d+\]`)

// explain rewords an error of yaml's decoder, which speaks of Go's types, names
// no key, and may quote the start of a secret.
func (o outline) explain(err error) error {
	if bad, ok := errors.AsType[*valueError](err); ok {
		for _, e := range o {
			if e.value.Line == bad.node.Line && e.value.Column == bad.node.Column && e.value.Kind == bad.node.Kind {
				return e.fault(bad.Error())
			}
		}
	}
	bad, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		// The library's other errors are about anchors and tags. It puts values in backticks.
		message, _, _ := strings.Cut(yamlMessage(err), " `")
		return errors.New(plain.Line(message))
	}
	types := keyTypes(reflect.TypeFor[Config](), "")
	for _, e := range o {
		t, known := types[schemaKey(e.key)]
		if !known || strings.Contains(e.name, ".") {
			message := unknownKey(types, schemaKey(e.section), e.name)
			if e.mayBeAValue() {
				return &fault{line: e.line, key: e.section, message: message, public: "unknown key; " + askTheNode}
			}
			return fixedFault(e.line, e.section, message)
		}
		if message := wrongKind(e, t); message != "" {
			return fixedFault(e.value.Line, e.key, message)
		}
	}
	// What is left is an alias of a value that is right only where it stands.
	line, _, _ := strings.Cut(bad.Errors[0], ":")
	return valueless{fmt.Errorf("the value on %s does not fit where an alias repeats it", line)}
}

var keyLike = regexp.MustCompile(`^[A-Za-z][\w.-]{0,39}$`)

// mayBeAValue reports whether an unknown key may be a part of a value, as in {token: a,b}.
func (e entry) mayBeAValue() bool {
	return !keyLike.MatchString(e.name) || isNull(e.value) && len(resembledBy(e.name)) == 0
}

// schemaKey turns rollouts[1].<<.drain into rollouts[].drain.
func schemaKey(key string) string {
	return strings.TrimPrefix(listOrMerge.ReplaceAllStringFunc(key, func(part string) string {
		if part[0] == '[' {
			return "[]"
		}
		return ""
	}), ".")
}

// keyTypes returns the Go type of key and of every key below it.
func keyTypes(t reflect.Type, key string) map[string]reflect.Type {
	types := map[string]reflect.Type{key: t}
	switch yamlKind(t) {
	case yaml.SequenceNode:
		maps.Copy(types, keyTypes(t.Elem(), key+"[]"))
	case yaml.MappingNode:
		for field := range t.Fields() {
			maps.Copy(types, keyTypes(field.Type, join(key, field.Tag.Get("yaml"))))
		}
	}
	return types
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

// wrongKind says how the value of e should be written, or returns "" if it is.
func wrongKind(e entry, t reflect.Type) string {
	want := yamlKind(t)
	switch {
	case e.value.Kind == want, e.value.Kind == yaml.AliasNode, isNull(e.value), e.name == "<<":
		return ""
	case t == reflect.TypeFor[ImageSource]() && e.value.Kind == yaml.ScalarNode:
		return ""
	case want == yaml.ScalarNode:
		return "expected a single value"
	case want == yaml.MappingNode:
		return fmt.Sprintf(`expected keys such as "%s: ..."`, t.Field(0).Tag.Get("yaml"))
	case strings.HasPrefix(e.key, "actions.") || strings.HasSuffix(strings.ToLower(e.key), "command"):
		return "expected an argument list, such as [program, argument], since no shell is used"
	}
	return "expected a list, such as [a, b]"
}

// unknownKey names the nearest key of the section or, if none is close, a key
// of that very name in another section.
func unknownKey(types map[string]reflect.Type, section, name string) string {
	distance := func(field reflect.StructField) int {
		return levenshtein.ComputeDistance(strings.ToLower(name[:min(len(name), 64)]), strings.ToLower(field.Tag.Get("yaml")))
	}
	if yamlKind(types[section]) != yaml.MappingNode {
		return "<< needs keys and values"
	}
	field := slices.MinFunc(slices.Collect(types[section].Fields()), func(a, b reflect.StructField) int { return distance(a) - distance(b) })
	nearest := field.Tag.Get("yaml")
	keys := slices.Sorted(maps.Keys(types))
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.HasSuffix("."+key, "."+name) }); i >= 0 && distance(field) > 2 {
		nearest = keys[i]
	}
	switch {
	case strings.Contains(name, ":"):
		return fmt.Sprintf("unknown key with a colon in it, where a space may be missing; did you mean %q?", nearest)
	case strings.Contains(name, ".") && strings.HasSuffix(nearest, name):
		return fmt.Sprintf("unknown key %s; the dots stand for nesting, so write each part on its own line, indented under the one before", show(name))
	}
	return fmt.Sprintf("unknown key %s; did you mean %q?", show(name), nearest)
}
