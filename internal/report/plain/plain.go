// Package plain makes text from users and the cluster safe to show.
package plain

import (
	"fmt"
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
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if escaped := escape(r, s[i:i+size]); escaped != "" {
			out.WriteString(s[copied:i])
			out.WriteString(escaped)
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	out.WriteString(s[copied:])
	return out.String()
}

// escape returns what stands for r, which was decoded from raw, or "" if r is safe.
func escape(r rune, raw string) string {
	switch {
	case r >= ' ' && r <= '~':
		return ""
	case r == utf8.RuneError && len(raw) == 1:
		return fmt.Sprintf(`\x%02x`, raw[0])
	case unicode.IsControl(r), r == '\u2028', r == '\u2029', unicode.Is(unicode.Bidi_Control, r):
		return strings.Trim(strconv.QuoteRuneToASCII(r), "'")
	}
	return ""
}
