package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
)

const askTheNode = "zedkube check-config on the node, or the agent's log, says more"

// valueless marks an error whose text has no value from the file.
type valueless struct{ error }

func (v valueless) Unwrap() error { return v.error }

// Describe turns an error about the file, or nil, into what the rules read. That leaves the host, and any
// value may be a secret. So it has the line and the key, and only such words as are known to quote no value.
func (f *File) Describe(err error) model.ConfigMistake {
	if err == nil {
		return model.ConfigMistake{}
	}
	message := "it has a mistake; " + askTheNode
	if bad, ok := errors.AsType[*fault](err); ok {
		message = bad.describe()
	} else if safe, ok := errors.AsType[valueless](err); ok {
		message = safe.Error()
	}
	return model.ConfigMistake{File: f.Path, Message: message}
}

func (f *fault) describe() string {
	message := cmp.Or(f.public, "it is not valid; "+askTheNode)
	if key := knownPart(f.key); key != "" {
		message = key + ": " + message
	}
	if f.line > 0 {
		message = fmt.Sprintf("line %d: %s", f.line, message)
	}
	return message
}

// knownPart cuts a key off where it leaves the schema, since the rest may be a value that YAML has taken for a key.
func knownPart(key string) string {
	types := keyTypes(reflect.TypeFor[Config](), "")
	for key != "" && types[schemaKey(key)] == nil {
		key = key[:max(strings.LastIndexAny(key, ".["), 0)]
	}
	return key
}
