// Package textfile reads files that people and other programs write, without
// hanging and with errors that name the cause.
package textfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the bytes of the regular file at path, following symlinks, if
// there are at most limit of them. Every error is an *fs.PathError. It is
// fs.ErrNotExist only if nothing is at path: a dangling symlink is a fault, not
// a file that was withdrawn.
func Read(path string, limit int64) ([]byte, error) {
	data, err := read(path, limit)
	if err != nil {
		return nil, ReadError(path, err)
	}
	return data, nil
}

// ReadError gives an error in reading path the form that Read's errors have.
func ReadError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		if target, linkErr := os.Readlink(path); linkErr == nil {
			err = fmt.Errorf("is a symlink to %q, which does not exist", target)
		}
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// ReadText is Read followed by Decode.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

func read(path string, limit int64) ([]byte, error) {
	// Look first, since merely opening a device can have an effect.
	info, err := os.Stat(path)
	if err == nil {
		err = check(info, limit)
	}
	if err != nil {
		return nil, err
	}
	// The file may be swapped for a FIFO meanwhile, so do not block, and look again.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err = f.Stat()
	if err == nil {
		err = check(info, limit)
	}
	if err != nil {
		return nil, err
	}
	return ReadAll(f, limit)
}

// ReadAll reads r to its end, and fails as soon as it yields more than limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, nil
}

func check(info fs.FileInfo, limit int64) error {
	switch mode := info.Mode(); {
	case mode.IsDir():
		return errors.New("is a folder, not a regular file")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New("is a FIFO, not a regular file")
	case mode&fs.ModeSocket != 0:
		return errors.New("is a socket, not a regular file")
	case !mode.IsRegular():
		return errors.New("is a device, not a regular file")
	case info.Size() > limit:
		return tooLarge(limit)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("is larger than the limit of %d bytes", limit)
}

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
