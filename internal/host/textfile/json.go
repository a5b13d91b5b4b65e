package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxDepth is how deeply JSON may nest.
const MaxDepth = 64

const space = " \t\n"

// JSON decodes text that holds exactly one JSON object. Unknown keys are
// ignored. After an error the result is the zero T.
func JSON[T any](data []byte) (T, error) {
	var value, zero T
	text, err := Decode(data)
	if err != nil {
		return zero, err
	}
	if err := checkShape(text); err != nil {
		return zero, err
	}
	if err = json.Unmarshal(text, &value); err == nil {
		return value, nil
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok && !json.Valid(text) {
		return zero, explainSyntax(text)
	}
	offset, keys := blame(text, "", "", func(part string) bool {
		again := json.Unmarshal([]byte(part), new(T))
		return again != nil && again.Error() == err.Error()
	})
	if err = explainValue(err); len(keys) > 0 {
		err = fmt.Errorf("key %.80q: %w", strings.Join(keys, "."), err)
	}
	return zero, errorAt(text, offset, err)
}

// checkShape refuses what does not start as an object, or nests too deeply.
func checkShape(text []byte) error {
	body := bytes.TrimLeft(text, space)
	switch {
	case len(body) == 0:
		return errors.New("it is empty; expected a JSON object")
	case body[0] != '{':
		found, _, _ := bytes.Cut(body, []byte("\n"))
		what := fmt.Sprintf("%.20q", found)
		switch body[0] {
		case '<':
			what = "HTML or XML"
		case '/', '#':
			what = "a comment, which JSON does not allow"
		}
		return errorAt(text, len(text)-len(body), fmt.Errorf("not a JSON object: found %s", what))
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return errorAt(text, i, fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth))
			}
		}
	}
	return nil
}

// explainSyntax says why text is not valid JSON.
func explainSyntax(text []byte) error {
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimRight(text, space)))
	err := dec.Decode(new(json.RawMessage))
	if err == nil {
		rest := bytes.TrimLeft(text[dec.InputOffset():], space)
		return errorAt(text, len(text)-len(rest), fmt.Errorf("more text after the JSON object: %.20q", rest))
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok { // io.ErrUnexpectedEOF
		return errorAt(text, len(text), errors.New("the JSON ends early; it may be half-written"))
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text)-1)
	before := bytes.TrimRight(text[:at], space)
	switch r, _ := utf8.DecodeRune(text[at:]); {
	case (r == '}' || r == ']') && bytes.HasSuffix(before, []byte(",")):
		at, err = len(before)-1, errors.New("a trailing comma, which JSON does not allow")
	case r == '/' || r == '#':
		err = errors.New("a comment, which JSON does not allow")
	case bytes.HasPrefix(text[at:], []byte("NaN")) || bytes.HasPrefix(text[at:], []byte("Infinity")):
		err = errors.New("NaN or Infinity, which JSON does not allow")
	case strings.ContainsRune("'‘’“”", r):
		err = fmt.Errorf("the quote %c, where JSON needs a straight double quote", r)
	case r >= utf8.RuneSelf:
		err = fmt.Errorf("unexpected character %#U", r)
	}
	return errorAt(text, at, err)
}

// blame finds the innermost member of object that fails on its own, when put
// between prefix and suffix. encoding/json gives no place for the errors of
// types that decode themselves, such as time.Time.
func blame(object []byte, prefix, suffix string, fails func(string) bool) (offset int, keys []string) {
	dec := json.NewDecoder(bytes.NewReader(object))
	if open, _ := dec.Token(); open != json.Delim('{') || fails(prefix+"{}"+suffix) {
		return 0, nil
	}
	for dec.More() {
		from := dec.InputOffset()
		key, err := dec.Token()
		var value json.RawMessage
		if err != nil || dec.Decode(&value) != nil {
			break
		}
		start := int(dec.InputOffset()) - len(value)
		head := prefix + "{" + string(bytes.TrimLeft(object[from:start], space+","))
		if fails(head + string(value) + "}" + suffix) {
			offset, keys = blame(value, head, "}"+suffix, fails)
			return start + offset, append([]string{fmt.Sprint(key)}, keys...)
		}
	}
	return 0, nil
}

// explainValue rewords an error that speaks of Go's types.
func explainValue(err error) error {
	if bad, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q is not an RFC 3339 time, such as 2026-01-31T22:00:00Z", bad.Value)
	}
	bad, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	want := "an object"
	switch kind := bad.Type.Kind(); {
	case kind == reflect.Bool:
		want = "true or false"
	case kind >= reflect.Int && kind <= reflect.Int64:
		want = fmt.Sprintf("a whole number of %d bits", bad.Type.Bits())
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		want = fmt.Sprintf("a whole number from 0 to %d", ^uint64(0)>>(64-bad.Type.Bits()))
	case kind == reflect.Float32 || kind == reflect.Float64:
		want = "a number"
	case kind == reflect.String:
		want = "a string"
	case kind == reflect.Slice || kind == reflect.Array:
		want = "a list"
	}
	return fmt.Errorf("wrong type: expected %s, found %.40s", want, bad.Value)
}
