package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
)

// The history has the most recent operations, one JSON line each.
const (
	historyFile       = "history.jsonl"
	maxHistoryEntries = model.MaxHistory
	maxHistoryBytes   = 512 << 10
	// maxHistoryRead lets AppendHistory trim a file that something else has made too large.
	maxHistoryRead = 32 * maxHistoryBytes
	// These keep one entry far below maxHistoryBytes.
	maxHistoryRequests = 16
	maxHistoryText     = 1 << 10
)

// AppendHistory adds s durably, unless its ID is there already, and drops the oldest
// entries beyond 200 or 512 KiB. Only the holder of the state folder's lock may call it.
func AppendHistory(stateDir string, s model.Summary) error {
	path := filepath.Join(stateDir, historyFile)
	lines, err := readHistoryLines(path)
	if err != nil {
		return err
	}
	if s.ID != "" && slices.ContainsFunc(decodeHistory(lines), func(old model.Summary) bool { return old.ID == s.ID }) {
		return nil
	}
	line, err := json.Marshal(shortened(s))
	if err != nil {
		return fmt.Errorf("add to the history: %w", err)
	}
	// Old lines are copied as they are, so that what a newer release wrote survives.
	lines = append(model.Last(lines, maxHistoryEntries-1), line)
	data := append(bytes.Join(lines, []byte("\n")), '\n')
	for len(data) > maxHistoryBytes {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return WriteDurably(path, data)
}

// ReadHistory returns the history, oldest first, without any line that is damaged.
func ReadHistory(stateDir string) ([]model.Summary, error) {
	lines, err := readHistoryLines(filepath.Join(stateDir, historyFile))
	return decodeHistory(lines), err
}

func shortened(s model.Summary) model.Summary {
	s.Message = shorten(s.Message)
	s.Stalls = s.Clipped(model.MaxAudited).Stalls
	s.Requests = slices.Clone(s.Requests[:min(len(s.Requests), maxHistoryRequests)])
	for i := range s.Requests {
		s.Requests[i].Detail = shorten(s.Requests[i].Detail)
	}
	return s
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxHistoryText {
		return string(runes[:maxHistoryText]) + "..."
	}
	return text
}

func decodeHistory(lines [][]byte) (summaries []model.Summary) {
	for _, line := range lines {
		var s model.Summary
		err := json.Unmarshal(line, &s)
		if err == nil && s.Outcome != "" {
			summaries = append(summaries, s)
		}
	}
	return summaries
}

func readHistoryLines(path string) ([][]byte, error) {
	data, err := textfile.Read(path, maxHistoryRead)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' }), nil
}
