package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func summary(id string) model.Summary {
	at := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	return model.Summary{
		ID: id, Operation: ds.Reboot, Outcome: model.Succeeded, StartedAt: at, EndedAt: at.Add(time.Minute),
		Requests: []ds.Request{{Source: "cli", Operation: ds.Reboot, Detail: "two\nlines", RequestedAt: at}},
		Timings:  []ds.Timing{{Phase: ds.MigratingVMs, Seconds: 12.5}},
	}
}

func readHistory(t *testing.T, dir string) []model.Summary {
	t.Helper()
	summaries, err := ReadHistory(dir)
	require.NoError(t, err)
	return summaries
}

func TestAppendIsIdempotent(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	assert.Empty(t, readHistory(t, dir))
	for _, id := range []string{"a", "b", "a", "b"} {
		require.NoError(t, AppendHistory(dir, summary(id)))
	}
	assert.Equal(t, []model.Summary{summary("a"), summary("b")}, readHistory(t, dir))
}

func TestDamageCostsOnlyItsLine(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, historyFile)
	const newer = `{"id":"a","outcome":"Failed","later":true}`
	require.NoError(t, os.WriteFile(path, []byte("\x00\xff\nnull\n"+newer+"\n"+`{"id":"cut`), 0o600))
	require.NoError(t, AppendHistory(dir, summary("b")))

	assert.Equal(t, []model.Summary{{ID: "a", Outcome: model.Failed}, summary("b")}, readHistory(t, dir))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(data), newer)
}

func TestTheOldestEntriesGo(t *testing.T) {
	dir := t.TempDir()
	var full strings.Builder
	for i := range maxHistoryEntries {
		full.WriteString(fmt.Sprintf(`{"id":"%d","outcome":"Failed"}`, i) + "\n")
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, historyFile), []byte(full.String()), 0o600))
	require.NoError(t, AppendHistory(dir, summary("last")))

	got := readHistory(t, dir)
	require.Len(t, got, maxHistoryEntries)
	assert.Equal(t, "1", got[0].ID)
	assert.Equal(t, "last", got[maxHistoryEntries-1].ID)
}

func TestHugeEntriesStayWithinTheSize(t *testing.T) {
	dir := t.TempDir()
	for i := range 8 {
		s := summary(fmt.Sprint(i))
		s.Message = strings.Repeat("\x01", 1<<20)
		s.Requests = slices.Repeat([]ds.Request{{Detail: s.Message[:5000]}}, 100)
		require.NoError(t, AppendHistory(dir, s))
		assert.Len(t, s.Requests[0].Detail, 5000, "the caller's value is left alone")
	}
	info, err := os.Stat(filepath.Join(dir, historyFile))
	require.NoError(t, err)
	assert.LessOrEqual(t, info.Size(), int64(maxHistoryBytes))
	got := readHistory(t, dir)
	assert.Equal(t, "7", got[len(got)-1].ID)
}

func TestAFIFOIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, historyFile), 0o600))
	_, err := ReadHistory(dir)
	assert.ErrorContains(t, err, "not a regular file")
}
