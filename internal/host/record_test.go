package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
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

// The fixture sets every field, so one that is renamed or dropped shows here.
func TestAReleasedRecordOpensWhole(t *testing.T) {
	stateDir, path := withRecord(t, fixture(t))
	record, err := LoadRecord(stateDir)
	require.NoError(t, err)
	require.NoError(t, NewStore(stateDir).Save(record))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, fixture(t), string(saved))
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
		assert.NotErrorIs(t, err, ErrCorruptRecord)
	}
}

func TestRecordsThatCannotBeUsed(t *testing.T) {
	for text, want := range map[string]error{
		`{"version": 2, "requests": "another shape"}`: ErrNewerRecord,
		``:                  ErrCorruptRecord,
		"\x00\x00\x00\x00":  ErrCorruptRecord,
		`{"version": 1, "b`: ErrCorruptRecord,
		`{}`:                ErrCorruptRecord,
		`{"version": 1, "operation": {"stage": "flying"}}`:     ErrCorruptRecord,
		`{"version": 1, "requests": [{"operation": "erase"}]}`: ErrCorruptRecord,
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
		record, err := parseRecord([]byte(text))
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
