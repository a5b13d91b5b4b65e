package config

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/zedkube/zedkube/internal/config/window"
)

func keyOf(f reflect.StructField) string { return f.Tag.Get("yaml") }

func join(section, name string) string { return strings.TrimPrefix(section+"."+name, ".") }

// isSection says whether t is written as keys and values.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Amount]()
}

// isCommand says whether the list at key is an argument list.
func isCommand(key string) bool {
	return strings.HasPrefix(key, "actions.") || strings.HasSuffix(strings.ToLower(key), "command")
}

func fieldFor(section reflect.Value, name string) (reflect.Value, bool) {
	for f, v := range section.Fields() {
		if keyOf(f) == name {
			return v, true
		}
	}
	return reflect.Value{}, false
}

// setting is one key with its default.
type setting struct {
	key   string // such as rollouts[].drain
	value reflect.Value
}

// settings lists every key at or below v.
func settings(v reflect.Value, key string) (all []setting) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[window.Window]():
		return settings(reflect.ValueOf(defaultWindow()), key)
	case t.Kind() == reflect.Slice && isSection(t.Elem()):
		return settings(newItem(t.Elem()), key+"[]")
	case !isSection(t):
		return []setting{{key, v}}
	}
	for f, field := range v.Fields() {
		all = append(all, settings(field, join(key, keyOf(f)))...)
	}
	return all
}

// unknownKey names the nearest key of the section or, if none is close, a key
// of that very name in another section.
func unknownKey(section reflect.Type, name string) string {
	folded := strings.ToLower(name[:min(len(name), 64)])
	nearest, least := "", math.MaxInt
	for f := range section.Fields() {
		if d := levenshtein.ComputeDistance(folded, strings.ToLower(keyOf(f))); d < least {
			nearest, least = keyOf(f), d
		}
	}
	if least > 2 {
		for _, s := range settings(reflect.ValueOf(Default()), "") {
			if strings.HasSuffix("."+s.key, "."+name) {
				nearest = s.key
				break
			}
		}
	}
	if strings.Contains(name, ".") && strings.HasSuffix(nearest, name) {
		return fmt.Sprintf("unknown key %s; the dots stand for nesting, so write each part on its own line, indented under the one before", show(name))
	}
	what := show(name)
	if strings.Contains(name, ":") {
		what = `with a colon in it, where a space may be missing`
	}
	return fmt.Sprintf("unknown key %s; did you mean %q?", what, nearest)
}
