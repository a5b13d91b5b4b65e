package phrase_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/phrase"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"":                     "",
		`größe 日本 "a\b" �`:     `größe 日本 "a\b" �`,
		"\x1b[31mred\x1b[0m":   `\x1b[31mred\x1b[0m`,
		"\x1b]0;title\a":       `\x1b]0;title\a`,
		"one\r\ntwo\tthree":    `one\r\ntwo\tthree`,
		"\u009b2J \u0085 \x7f": `\u009b2J \u0085 \x7f`,
		"a\u202eb\u2066c":      `a\u202eb\u2066c`,
		"a\u2028b\u2029":       `a\u2028b\u2029`,
		"\x9b2J\xff\x00":       `\x9b2J\xff\x00`,
	} {
		assert.Equal(t, want, phrase.Line(in))
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\n\xc2\u202e")
	f.Fuzz(func(t *testing.T, in string) {
		out := phrase.Line(in)
		require.True(t, utf8.ValidString(out))
		require.Equal(t, out, phrase.Line(out))
		for _, r := range out {
			require.False(t, unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control), "%q", r)
		}
	})
}

func TestWithoutURLKeepsOnlyCausesThatQuoteNoAnswer(t *testing.T) {
	failed := func(cause error) error {
		return phrase.WithoutURL(&url.Error{Op: "Get", URL: "https://host?SECRET", Err: cause})
	}
	for _, cause := range []error{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &tls.CertificateVerificationError{}, context.DeadlineExceeded, io.EOF} {
		assert.Equal(t, cause, failed(fmt.Errorf("SECRET: %w", cause)))
	}
	assert.NotContains(t, failed(errors.New(`malformed HTTP status code "/?SECRET"`)).Error(), "SECRET")
}
