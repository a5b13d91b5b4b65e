package phrase

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line that cannot steer a terminal or forge a log entry.
// Controls, line breaks, direction overrides and invalid UTF-8 are spelt out as
// Go escapes, so that nothing is hidden. Clean text is returned as it is.
func Line(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}

// WithoutURL returns the cause of an HTTP client's error. The error itself quotes
// the URL, which may hold a password or a token. Any other error is returned as it is.
func WithoutURL(err error) error {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if strings.Contains(failed.Err.Error(), "Location header") { // the cause quotes that URL too
		return errors.New("a redirect has no valid Location")
	}
	return failed.Err
}

// PathError names path, and of err only the system's error number if it has one.
// It leaves out any temporary name that stood in for path, so that the same fault
// gives the same message each time.
func PathError(op, path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
