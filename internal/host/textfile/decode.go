package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode turns UTF-8 or UTF-16, with or without a byte order mark and with any
// line ends, into plain UTF-8 with LF. Anything else, and any NUL, is an error.
func Decode(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return nil, errors.New("the text is UTF-32; save it as UTF-8")
	}
	if order := utf16Order(data); order != nil {
		var err error
		if data, err = fromUTF16(data, order); err != nil {
			return nil, err
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if bytes.IndexByte(data, '\r') >= 0 {
		for _, end := range []string{"\r\n", "\r"} {
			data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
		}
	}
	if i := bytes.IndexByte(data, 0); i >= 0 {
		return nil, errorAt(data, i, errors.New("a NUL byte: this is not text, or it is half-written"))
	}
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r != utf8.RuneError || size > 1:
			i += size
		case !utf8.FullRune(data[i:]):
			return nil, errorAt(data, i, errors.New("the text ends inside a UTF-8 character; it may be half-written"))
		default:
			return nil, errorAt(data, i, fmt.Errorf("byte %#x is not UTF-8; save the text as UTF-8", data[i]))
		}
	}
	return data, nil
}

// utf16Order returns nil unless data is UTF-16. Without a mark, that shows in
// mostly ASCII text as a zero in every other byte.
func utf16Order(data []byte) binary.ByteOrder {
	var zeros [2]int
	head := data[:min(len(data), 512)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return binary.BigEndian
	case zeros[1] > len(head)/8 && zeros[1] > 8*zeros[0]:
		return binary.LittleEndian
	case zeros[0] > len(head)/8 && zeros[0] > 8*zeros[1]:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, errors.New("the text ends inside a UTF-16 character; it may be half-written")
	}
	text := make([]byte, 0, len(data)/2)
	for i := 0; i < len(data); i += 2 {
		r := rune(order.Uint16(data[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i += 2; i < len(data) {
				low = rune(order.Uint16(data[i:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, errorAt(text, len(text), errors.New("half of a UTF-16 character"))
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, nil
}

// errorAt puts the line and column of a byte offset before err.
func errorAt(text []byte, offset int, err error) error {
	before := text[:min(max(offset, 0), len(text))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %w", line, column, err)
}
