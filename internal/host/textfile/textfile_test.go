package textfile

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", []byte("four"), 0o600))
	require.NoError(t, os.WriteFile("large", []byte("five!"), 0o600))
	require.NoError(t, syscall.Mkfifo("fifo", 0o600))
	for link, target := range map[string]string{"link": "file", "dangling": "gone", "loop": "loop", "device": os.DevNull} {
		require.NoError(t, os.Symlink(target, link))
	}
	data, err := Read("link", 4)
	require.NoError(t, err)
	assert.Equal(t, "four", string(data))
	_, err = Read("gone", 4)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	for path, cause := range map[string]string{
		"large": "is larger than the limit of 4", "fifo": "is a FIFO", ".": "is a folder", "device": "is a device",
		"dangling": `is a symlink to "gone"`, "loop": "too many levels",
	} {
		_, err := Read(path, 4)
		assert.ErrorContains(t, err, "read "+path+": "+cause)
		assert.NotErrorIs(t, err, fs.ErrNotExist)
	}
	_, err = ReadAll(strings.NewReader("five!"), 4)
	assert.ErrorContains(t, err, "limit of 4")
}

func TestDecode(t *testing.T) {
	const saved, want = "node: é🙂\ufffd\r\nlog: x\r", "node: é🙂\ufffd\nlog: x\n"
	forms := []string{want, saved, "\ufeff" + saved}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		form, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(saved)
		require.NoError(t, err)
		forms = append(forms, form)
	}
	for _, form := range forms {
		got, err := Decode([]byte(form))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	for form, cause := range map[string]string{
		"\x00\x00\x00\x00":   "line 1: a NUL byte",
		"a\r\ncaf\xe9 x":     "line 2: a byte that is not UTF-8",
		"\ufeffa\ncaf\xe9 x": "line 2: a byte that is not UTF-8",
		"caf\xc3":            "line 1: a byte that is not UTF-8",
		strings.Repeat("line\n", 5000) + "\xe9 x": "line 5001: a byte that is not UTF-8",
		"a\x00\xe9\x00":                 "UTF-16 without a byte order mark",
		"\x00a\x00b":                    "UTF-16 without a byte order mark",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"\x00\x00\xfe\xff\x00\x00\x00a": "UTF-32",
	} {
		_, err := Decode([]byte(form))
		assert.ErrorContains(t, err, cause)
	}
}

type sample struct {
	Name  string
	At    time.Time
	Inner struct{ Count uint8 }
}

func TestJSON(t *testing.T) {
	got, err := JSON[sample]([]byte("\ufeff{\r\n\t\"Name\": \"é\", \"other\": 1}\r\n"))
	require.NoError(t, err)
	assert.Equal(t, sample{Name: "é"}, got)

	for text, cause := range map[string]string{
		" \n":                                "it is empty",
		"null":                               `not a JSON object: it starts with "null"`,
		"\n[]":                               "not a JSON object",
		"<html>":                             `it starts with "<html>"`,
		`{"Name": "x`:                        "line 1: not valid JSON: unexpected end",
		"{\"Name\": \"é\",\n}":               "line 2: not valid JSON: invalid character '}'",
		"{} {}":                              "after top-level value",
		"{\n// why\n}":                       "line 2: not valid JSON: invalid character '/'",
		`{"a":` + strings.Repeat("[", 20000): "exceeded max depth",
		`{"Name": "x", "At": "noon"}`:        `parsing time "noon"`,
		`{"Name": {"a": 1}}`:                 `key "Name": expected string, found object`,
		"{\"Inner\": {\n  \"Count\": -1\n}}": `line 2: key "Inner.Count": expected uint8, found number -1`,
	} {
		got, err := JSON[sample]([]byte(text))
		assert.ErrorContains(t, err, cause)
		assert.Zero(t, got)
	}
}
