package textfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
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

const maxPEMSize = 1 << 20

// Roots returns the PEM certificates in the file, of which there must be one at least.
func Roots(path string) (*x509.CertPool, error) {
	pem, err := ReadText(path, maxPEMSize)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// KeyPair returns a certificate with its private key. The two may be in one file.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := ReadText(certFile, maxPEMSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadText(keyFile, maxPEMSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
