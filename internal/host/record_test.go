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
	require.NoError(t, SaveRecord(stateDir, record))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, fixture(t), string(saved))
}

func TestNoRecordIsAnEmptyOne(t *testing.T) {
	record, err := LoadRecord(filepath.Join(t.TempDir(), "new"))
	require.NoError(t, err)
	assert.Zero(t, record)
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
