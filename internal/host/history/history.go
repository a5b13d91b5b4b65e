// Package history keeps the most recent operations on disk, one JSON line each.
package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

const (
	fileName   = "history.jsonl"
	maxEntries = 200
	maxBytes   = 512 << 10
	// maxReadBytes lets Append trim a file that something else has made too large.
	maxReadBytes = 32 * maxBytes
	// These keep one entry far below maxBytes.
	maxRequests = 16
	maxText     = 1 << 10
)

// Append adds s durably, unless its ID is there already, and drops the oldest
// entries beyond 200 or 512 KiB. Only the holder of the state folder's lock may call it.
func Append(stateDir string, s model.Summary) error {
	path := filepath.Join(stateDir, fileName)
	lines, err := readLines(path)
	if err != nil {
		return err
	}
	if s.ID != "" && slices.ContainsFunc(decode(lines), func(old model.Summary) bool { return old.ID == s.ID }) {
		return nil
	}
	line, err := json.Marshal(shortened(s))
	if err != nil {
		return fmt.Errorf("add to the history: %w", err)
	}
	// Old lines are copied as they are, so that what a newer release wrote survives.
	lines = append(lines[max(0, len(lines)-maxEntries+1):], line)
	data := append(bytes.Join(lines, []byte("\n")), '\n')
	for len(data) > maxBytes {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return host.WriteDurably(path, data)
}

// Read returns the history, oldest first, without any line that is damaged.
func Read(stateDir string) ([]model.Summary, error) {
	lines, err := readLines(filepath.Join(stateDir, fileName))
	return decode(lines), err
}

func shortened(s model.Summary) model.Summary {
	s.Message = shorten(s.Message)
	s.Requests = slices.Clone(s.Requests[:min(len(s.Requests), maxRequests)])
	for i := range s.Requests {
		s.Requests[i].Detail = shorten(s.Requests[i].Detail)
	}
	return s
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxText {
		return string(runes[:maxText]) + "..."
	}
	return text
}

func decode(lines [][]byte) (summaries []model.Summary) {
	for _, line := range lines {
		var s model.Summary
		err := json.Unmarshal(line, &s)
		if err == nil && s.Outcome != "" {
			summaries = append(summaries, s)
		}
	}
	return summaries
}

func readLines(path string) ([][]byte, error) {
	data, err := textfile.Read(path, maxReadBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' }), nil
}
