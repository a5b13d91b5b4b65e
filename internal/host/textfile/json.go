package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// JSON decodes text that holds exactly one JSON object. Unknown keys are
// ignored. After an error the result is the zero T.
func JSON[T any](data []byte) (T, error) {
	var value, zero T
	text, err := Decode(data)
	if err != nil {
		return zero, err
	}
	// encoding/json would take null for an object with no keys.
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return zero, errors.New("it is empty; expected a JSON object")
	case start[0] != '{':
		return zero, fmt.Errorf("not a JSON object: it starts with %.20q", start)
	}
	err = json.Unmarshal(text, &value)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return zero, errorAt(text, int(bad.Offset)-1, fmt.Errorf("not valid JSON: %w", err))
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return zero, errorAt(text, int(bad.Offset)-1, fmt.Errorf("key %q: expected %s, found %.40s", bad.Field, bad.Type.Kind(), bad.Value))
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}
