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
	const saved, want = "node: é🙂\r\nlog: x\r", "node: é🙂\nlog: x\n"
	forms := []string{want, saved, "\ufeff" + saved}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			form, err := unicode.UTF16(order, mark).NewEncoder().String(saved)
			require.NoError(t, err)
			forms = append(forms, form)
		}
	}
	for _, form := range forms {
		got, err := Decode([]byte(form))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	for form, cause := range map[string]string{
		"\x00\x00\x00\x00": "NUL", "a\ncaf\xe9 x": "line 2, column 4: byte 0xe9", "caf\xc3": "half-written",
		"\xff\xfea\x00b": "half-written", "\xff\xfe\x3d\xd8": "half of a UTF-16", "\xff\xfe\x00\x00": "UTF-32",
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
	brackets := `\"` + strings.Repeat("[", 100)
	got, err := JSON[sample]([]byte("\ufeff{\r\n\t\"Name\": \"" + brackets + "\", \"other\": 1}\r\n"))
	require.NoError(t, err)
	assert.Equal(t, sample{Name: brackets[1:]}, got)

	for text, cause := range map[string]string{
		" \n":                                "it is empty",
		"null":                               `line 1, column 1: not a JSON object: found "null"`,
		"\n[]":                               "line 2, column 1: not a JSON object",
		"// why\n{}":                         "found a comment",
		`{"a": NaN}`:                         "column 7: NaN or Infinity",
		"<html>":                             "found HTML",
		"{\"Na\n":                            "half-written",
		`{"Name": tru`:                       "line 1, column 13: the JSON ends early",
		"{\"Name\": \"é\",\n}":               "line 1, column 13: a trailing comma",
		"{} {}":                              "line 1, column 4: more text after",
		"{\n// why\n}":                       "line 2, column 1: a comment",
		"{“Name”: 1}":                        "straight double quote",
		`{"a": 1 "b": 2}`:                    "line 1, column 9: invalid character",
		`{"a":` + strings.Repeat("[", 64):    "limit of 64 levels",
		`{"Name": "x", "At": "noon"}`:        `line 1, column 21: key "At": "noon" is not an RFC 3339 time`,
		`{"Name": {"a": 1}}`:                 `key "Name": wrong type: expected a string, found object`,
		"{\"Inner\": {\n  \"Count\": -1\n}}": `line 2, column 12: key "Inner.Count": wrong type: expected a whole number from 0 to 255`,
	} {
		got, err := JSON[sample]([]byte(text))
		assert.ErrorContains(t, err, cause)
		assert.Zero(t, got)
	}
}
