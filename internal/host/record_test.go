package host

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
	"github.com/zedkube/zedkube/internal/plan"
)

func withRecord(t *testing.T, text string) (stateDir, path string) {
	t.Helper()
	stateDir = t.TempDir()
	path = filepath.Join(stateDir, recordFile)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return stateDir, path
}

func fixture(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/record-v1.json")
	require.NoError(t, err)
	return string(data)
}

func TestTheRecordThatWasWrittenLastCounts(t *testing.T) {
	stateDir := t.TempDir()
	first := filepath.Join(stateDir, firstRecordFile)
	load := func() model.Record {
		record, err := LoadRecord(stateDir)
		require.NoError(t, err)
		return record
	}
	require.NoError(t, os.WriteFile(first, []byte(fixture(t)), 0o600))
	record := load()
	record.BootID = "by the new agent"
	require.NoError(t, NewStore(stateDir).Save(record))
	assert.Equal(t, "by the new agent", load().BootID)
	kept, err := os.ReadFile(first)
	require.NoError(t, err)
	assert.Equal(t, fixture(t), string(kept), "a rollback may bring its writer back")

	// The clock may have gone back with the power, so the file's time says nothing.
	require.NoError(t, os.WriteFile(first, []byte(`{"version": 1, "bootID": "by the old agent"}`), 0o600))
	require.NoError(t, os.Chtimes(first, time.Time{}, time.Unix(1, 0)))
	record = load()
	assert.Equal(t, "by the old agent", record.BootID)

	require.NoError(t, NewStore(stateDir).Save(record))
	assert.NoFileExists(t, first, "nothing is under way")
	assert.Equal(t, "by the old agent", load().BootID)
}

func TestNoRecordIsAnEmptyOne(t *testing.T) {
	stateDir, file := withRecord(t, fixture(t))
	for _, dir := range []string{filepath.Join(stateDir, "new"), file, filepath.Join(file, "below")} {
		record, err := LoadRecord(dir)
		require.NoError(t, err, dir)
		assert.Zero(t, record, dir)
	}
}

func TestARecordThatCannotBeReadIsNotCalledDamaged(t *testing.T) {
	for cause, create := range map[string]func(path string) error{
		"is a folder":           func(path string) error { return os.Mkdir(path, 0o700) },
		"input/output error":    func(path string) error { return os.Symlink("/proc/self/mem", path) },
		"which does not exist":  func(path string) error { return os.Symlink("unmounted/record.json", path) },
		"too many levels":       func(path string) error { return os.Symlink(path, path) },
		"larger than the limit": func(path string) error { return os.WriteFile(path, make([]byte, maxRecordSize+1), 0o600) },
	} {
		stateDir := t.TempDir()
		require.NoError(t, create(filepath.Join(stateDir, recordFile)))
		_, err := LoadRecord(stateDir)
		require.ErrorContains(t, err, cause)
		assert.NotErrorIs(t, err, format.ErrDamaged)
	}
}

func TestRecordsThatCannotBeUsed(t *testing.T) {
	for text, want := range map[string]error{
		`{"version": 3, "requests": "another shape"}`: format.ErrNewer,
		``:                  format.ErrDamaged,
		"\x00\x00\x00\x00":  format.ErrDamaged,
		`{"version": 1, "b`: format.ErrDamaged,
		`{}`:                format.ErrDamaged,
		`{"version": 1, "operation": {"stage": "flying"}}`:     format.ErrDamaged,
		`{"version": 1, "requests": [{"operation": "erase"}]}`: format.ErrDamaged,
	} {
		stateDir, path := withRecord(t, text)
		_, err := LoadRecord(stateDir)
		require.ErrorIs(t, err, want, text)
		assert.ErrorContains(t, err, path)
	}
}

// Whatever the disk holds, the rules must be able to decide on what is accepted.
func FuzzRecord(f *testing.F) {
	f.Add(fixture(f), true)
	f.Add(`{"version":1,"operation":{"stage":"acting"},"failure":{}}`, false)
	f.Add(`{"version":1,"operation":{"stage":"leaving"},"requests":[{"operation":"shutdown"}],"update":{"state":"new"}}`, true)
	f.Fuzz(func(t *testing.T, text string, sameBoot bool) {
		record, err := format.Decode([]byte(text))
		if err != nil {
			return
		}
		s := plan.Snapshot{Record: record, BootID: "new", Config: model.Config{RebootCount: 1, MaxUnavailable: 1},
			Cluster: model.Cluster{SelfSynced: true, AllSynced: true, Self: model.Node{Name: "n1", UID: "1", Ready: true}}}
		if sameBoot {
			s.BootID = record.BootID
		}
		require.NoError(t, plan.Decide(s, model.Time{Up: 1}).Record.Check())
	})
}
