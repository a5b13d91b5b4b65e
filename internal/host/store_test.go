package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// room is far more than the test binary's own files need.
const room = 1 << 20

// limitFileSize stands in for a nearly full disk. It binds the whole process, so
// its callers must not be parallel tests.
func limitFileSize(t *testing.T, size uint64) {
	t.Helper()
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	t.Cleanup(func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) })
}

// pending is a record with a request, of a little over size bytes.
func pending(size int) model.Record {
	return model.Record{Ledger: model.Ledger{Requests: []model.Request{{Origin: model.Origin{Source: "cli"}, Kind: model.KindReboot, Params: model.Params{Detail: strings.Repeat("x", size)}}}}}
}

func assertStored(t *testing.T, stateDir string, want model.Record) {
	t.Helper()
	record, err := host.LoadRecord(stateDir)
	require.NoError(t, err)
	assert.Equal(t, want, record)
	entries, err := os.ReadDir(stateDir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestASmallRecordWaitsForRoomForTheLargestThatHasFailed(t *testing.T) {
	stateDir := t.TempDir()
	store := host.NewStore(stateDir)
	limitFileSize(t, room)
	require.NoError(t, store.Save(pending(1)))

	want := "write " + filepath.Join(stateDir, "record-2.json") + ": file too large"
	for _, size := range []int{3 * room, 2, room + 1, 2} {
		require.EqualError(t, store.Save(pending(size)), want)
	}
	limitFileSize(t, 2*room)
	require.EqualError(t, store.Save(pending(2)), want)
	assertStored(t, stateDir, pending(1))

	limitFileSize(t, 4*room)
	require.NoError(t, store.Save(pending(2)))
	assertStored(t, stateDir, pending(2))
}

func TestACancellationNeedsOnlyItsOwnRoom(t *testing.T) {
	stateDir := t.TempDir()
	store := host.NewStore(stateDir)
	limitFileSize(t, room)
	require.Error(t, store.Save(pending(2*room)))
	require.NoError(t, store.Save(model.Record{BootID: "one"}))
	assertStored(t, stateDir, model.Record{BootID: "one"})
	require.NoError(t, store.Save(pending(1)), "the next request gets its own try")
}

func TestAFailedWriteIsForgottenAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := host.NewStore(t.TempDir())
		limitFileSize(t, room)
		require.Error(t, store.Save(pending(2*room)))
		time.Sleep(59 * time.Minute)
		require.Error(t, store.Save(pending(1)))
		time.Sleep(time.Minute)
		require.NoError(t, store.Save(pending(1)))
	})
}

func TestARecordTooLargeToReadIsNotSaved(t *testing.T) {
	stateDir := t.TempDir()
	store := host.NewStore(stateDir)
	require.NoError(t, store.Save(pending(1)))
	require.ErrorContains(t, store.Save(pending(16<<20)), "larger than the limit")
	require.ErrorContains(t, store.Save(pending(2)), "larger than the limit")
	assertStored(t, stateDir, pending(1))
}
