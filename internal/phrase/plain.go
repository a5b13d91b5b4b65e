package phrase

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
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

// WithoutURL is ConnectionError for the error of an HTTP client, which quotes the URL. Any other error is returned as it is.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return ConnectionError(failed.Err)
	}
	return err
}

// ConnectionError returns an error of net/http only if its type shows that it is about the connection.
// The others may quote the server's answer, and that may repeat a URL with a password or a token.
func ConnectionError(err error) error {
	if failed, ok := errors.AsType[net.Error](err); ok { // a timeout too
		return failed
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted
	}
	for _, known := range []error{io.EOF, io.ErrUnexpectedEOF, context.Canceled} {
		if errors.Is(err, known) {
			return known
		}
	}
	return errors.New("the answer cannot be used, such as malformed HTTP or a redirect with no valid Location")
}
