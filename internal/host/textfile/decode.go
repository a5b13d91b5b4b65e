package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode turns UTF-8, or UTF-16 that starts with a byte order mark, into UTF-8
// with no mark and with LF line ends. Anything else, and any NUL, is an error.
func Decode(data []byte) ([]byte, error) {
	// After an error, valid holds the text up to the bad byte.
	valid, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	text := []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(valid)))
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, errorAt(text, i, errors.New("a NUL byte: the file is half-written, UTF-16 without a byte order mark, UTF-32, or not text; save it as UTF-8"))
	}
	if err != nil {
		return nil, errorAt(text, len(text), errors.New("a byte that is not UTF-8; save the file as UTF-8"))
	}
	return text, nil
}

// errorAt puts the line number of a byte offset before err.
func errorAt(text []byte, offset int, err error) error {
	before := text[:min(max(offset, 0), len(text))]
	return fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
}
