package sentinel

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
	"github.com/zedkube/zedkube/internal/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watch runs a watcher until the test ends, and returns its next report on each call.
func watch(t *testing.T, run func(report func(model.RequestList)) error) func() model.RequestList {
	feeds := make(chan model.RequestList, 64)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(func(f model.RequestList) { feeds <- f })) })
	t.Cleanup(running.Wait)
	return func() (f model.RequestList) {
		select {
		case f = <-feeds:
		case <-time.After(time.Minute):
			t.Fatal("no report")
		}
		return f
	}
}

func write(t *testing.T, path, text string, at time.Time) {
	require.NoError(t, os.WriteFile(path+"~", []byte(text), 0o600))
	require.NoError(t, os.Chtimes(path+"~", at, at))
	require.NoError(t, os.Rename(path+"~", path))
}

func requireProblem(t *testing.T, list model.RequestList, source, cause string) {
	t.Helper()
	assert.Empty(t, list.Requests)
	require.Len(t, list.Problems, 1)
	assert.Equal(t, source, list.Problems[0].Source)
	assert.Contains(t, list.Problems[0].Message, cause)
}

func TestFile(t *testing.T) {
	const text = "*** System restart required ***\n"
	path := filepath.Join(t.TempDir(), "reboot-required")
	run := func(report func(model.RequestList)) error { return WatchFile(t.Context(), nil, path, report) }
	next := watch(t, run)
	require.Zero(t, next())

	write(t, path, text, time.Unix(1000, 0))
	want := model.RequestList{Requests: []model.Request{{ID: "1000000000000-32", Origin: model.Origin{Source: "sentinel-file"}, Kind: model.KindReboot, Params: model.Params{Detail: path}}}}
	require.Equal(t, want, next())
	require.Equal(t, want, watch(t, run)(), "a restart sees the same request")
	write(t, path, text, time.Unix(1001, 0))
	require.Equal(t, "1001000000000-32", next().Requests[0].ID)

	require.NoError(t, os.Remove(path))
	require.Zero(t, next())
	require.NoError(t, os.Symlink(path, path))
	requireProblem(t, next(), "sentinel-file", "too many levels")
	assert.Equal(t, answer{err: "is not a regular file"}, checkFile(nil, filepath.Dir(path)))
}

func TestAStrangersFileCountsOnlyIfTheKeyNamesThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reboot-required")
	write(t, path, "", time.Now())
	trusttest.Give(t, path)
	first := func(users trust.Users) model.RequestList {
		return watch(t, func(report func(model.RequestList)) error { return WatchFile(t.Context(), users, path, report) })()
	}
	requireProblem(t, first(nil), "", "belongs to the user 4242")
	assert.Len(t, first(trust.Users{"4242"}).Requests, 1)
}

func TestCommandHasThreeAnswers(t *testing.T) {
	log, logged := test.NewNullLogger()
	script := filepath.Join(t.TempDir(), "check")
	write(t, script, "exit 1", time.Now())
	next := watch(t, func(report func(model.RequestList)) error {
		return WatchCommand(t.Context(), log, []string{"sh", script}, 10*time.Millisecond, report)
	})
	require.Zero(t, next())
	write(t, script, "exit 0", time.Now())
	require.Equal(t, model.RequestList{Requests: []model.Request{
		{ID: "yes", Origin: model.Origin{Source: "sentinel-command"}, Kind: model.KindReboot, Params: model.Params{Detail: "sh"}},
	}}, next())
	write(t, script, "echo database is locked >&2; exit 2", time.Now())
	requireProblem(t, next(), "sentinel-command", "exit status 2; its output is in the agent's log")
	assert.Equal(t, "database is locked", logged.LastEntry().Data["output"])
}

func TestCommandThatDoesNotExit(t *testing.T) {
	log, _ := test.NewNullLogger()
	for cause, command := range map[string]host.Command{
		"timed out":  {Args: []string{"sleep", "600"}, Timeout: 50 * time.Millisecond},
		"cannot run": {Args: []string{filepath.Join(t.TempDir(), "missing")}},
	} {
		next := watch(t, func(report func(model.RequestList)) error {
			return watchCommand(t.Context(), log, command, time.Hour, report)
		})
		requireProblem(t, next(), "sentinel-command", cause)
	}
}
