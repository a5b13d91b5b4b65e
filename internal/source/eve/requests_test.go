package eve

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	rebootRequest = `{"RequestedAt":"2026-08-22T16:10:11.5Z","RequestedBy":2,"Context":"reboot"}`
	updateRequest = `{"RequestedAt":"2026-08-22T16:10:11.5Z","RequestedBy":3,"Context":"6ba7b810-9dad-11d1-80b4-00c04fd430c8"}`
)

// rebootFeed pins the ID, which is recorded and must outlive an upgrade.
func rebootFeed() model.RequestList {
	return model.RequestList{Requests: []model.Request{{
		ID: "985a60d24b835f8359918302", Origin: model.Origin{Source: "pubsub/zedagent", Requester: 2}, Kind: model.KindDrainForReboot, Params: model.Params{Detail: "reboot"},
	}}}
}

func requestFile(root, agent string) string {
	return filepath.Join(root, agent, "NodeDrainRequest/global.json")
}

func requireProblem(t *testing.T, list model.RequestList, where, cause string) {
	t.Helper()
	require.Len(t, list.Problems, 1)
	assert.Equal(t, "pubsub/zedagent", list.Problems[0].Source)
	assert.Contains(t, list.Problems[0].Where, where)
	assert.Contains(t, list.Problems[0].Message, cause)
}

// answered skips the report of a socket that a loaded machine made late.
func answered(next func() model.RequestList) model.RequestList {
	for {
		if list := next(); len(list.Problems) != 1 || list.Problems[0].Message != errUnanswered.Error() {
			return list
		}
	}
}

func TestRequestsByFile(t *testing.T) {
	root := filepath.Join(t.TempDir(), "run")
	next := watch(t, root, WatchRequests)
	require.Equal(t, model.RequestList{}, next())
	write(t, requestFile(root, "zedagent"), rebootRequest)
	require.Equal(t, rebootFeed(), next())

	write(t, requestFile(root, "zedagent"), rebootRequest) // no change, so no report
	write(t, requestFile(root, "baseosmgr"), updateRequest)
	list := next()
	require.Len(t, list.Requests, 2)
	assert.Equal(t, "pubsub/baseosmgr", list.Requests[0].Source)
	assert.Equal(t, model.KindDrainForUpdate, list.Requests[0].Kind)

	require.NoError(t, os.Remove(requestFile(root, "baseosmgr")))
	require.Equal(t, rebootFeed(), next())
	write(t, requestFile(root, "zedagent"), strings.Replace(rebootRequest, "11.5", "11.6", 1))
	assert.NotEqual(t, rebootFeed().Requests[0].ID, next().Requests[0].ID)
}

func TestRequestsBySocket(t *testing.T) {
	root := t.TempDir()
	p := newPeer(t, root, "zedagent", "NodeDrainRequest")
	next := watch(t, root, WatchRequests)
	requireProblem(t, next(), "NodeDrainRequest.sock", "not answered yet")
	p.answer(rebootRequest)
	require.Equal(t, rebootFeed(), next())

	require.NoError(t, p.conn.Close())
	requireProblem(t, next(), "NodeDrainRequest.sock", "hung up")
	p.answer(rebootRequest)
	require.Equal(t, rebootFeed(), next())

	p.update(`{"RequestedBy":"two"}`)
	requireProblem(t, next(), "NodeDrainRequest.sock", "RequestedBy")
	p.send("delete NodeDrainRequest Z2xvYmFs")
	require.Equal(t, model.RequestList{}, next())

	p.update(rebootRequest)
	require.Equal(t, rebootFeed(), next())
	require.NoError(t, p.Close())
	require.Equal(t, model.RequestList{}, next(), "without a socket or a file, it is withdrawn")
}

func TestFileAndSocketAreOneRequest(t *testing.T) {
	root := t.TempDir()
	p := newPeer(t, root, "zedagent", "NodeDrainRequest")
	write(t, requestFile(root, "zedagent"), rebootRequest)
	next := watch(t, root, WatchRequests)
	p.answer(rebootRequest)
	require.Equal(t, rebootFeed(), answered(next))

	require.NoError(t, p.conn.Close())
	list := next()
	assert.Equal(t, rebootFeed().Requests, list.Requests)
	requireProblem(t, list, ".sock", "hung up")
	p.answer("")
	require.Equal(t, rebootFeed(), next(), "the file alone is a request")
	p.update(updateRequest)
	assert.Equal(t, model.KindDrainForUpdate, next().Requests[0].Kind, "the socket goes first")
}

func TestWhatCannotBeReadIsAProblem(t *testing.T) {
	text := func(s string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(s), 0o600) }
	}
	for name, c := range map[string]struct {
		make  func(file string) error
		cause string
	}{
		"empty":     {text(""), "empty"},
		"half":      {text(rebootRequest[:30]), "unexpected end"},
		"null":      {text("null"), "not a JSON object"},
		"huge":      {text(strings.Repeat(" ", maxRequestSize) + "{}"), "larger than"},
		"requester": {text(`{"RequestedBy":4}`), "RequestedBy is 4"},
		"FIFO":      {func(f string) error { return syscall.Mkfifo(f, 0o600) }, "FIFO"},
		"folder":    {func(f string) error { return os.Mkdir(f, 0o700) }, "folder"},
		"device":    {func(f string) error { return os.Symlink(os.DevNull, f) }, "symlink"},
		"dangling":  {func(f string) error { return os.Symlink("nowhere", f) }, "symlink"},
		"dangling folder": {func(f string) error {
			return errors.Join(os.Remove(filepath.Dir(f)), os.Symlink("nowhere", filepath.Dir(f)))
		}, "symlink"},
		"false socket": {func(f string) error { return text("")(filepath.Dir(f) + ".sock") }, "not a socket"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			file := requestFile(root, "zedagent")
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
			require.NoError(t, c.make(file))
			next := watch(t, root, WatchRequests)
			list := next()
			assert.Empty(t, list.Requests)
			requireProblem(t, list, filepath.Join(root, "zedagent"), c.cause)
			require.NoError(t, os.Rename(filepath.Join(root, "zedagent"), filepath.Join(t.TempDir(), "gone")))
			assert.Equal(t, model.RequestList{}, next())
		})
	}
}

func TestAnUnreadableRunDirWithdrawsNothing(t *testing.T) {
	root := filepath.Join(t.TempDir(), "run")
	write(t, root, "")
	list := watch(t, root, WatchRequests)()
	assert.True(t, list.Pending)
	assert.Equal(t, []model.Problem{{Source: "pubsub", Where: root, Message: "not a directory"}}, list.Problems)
}

func TestNewcomersPastTheLimitPushNobodyOut(t *testing.T) {
	root := t.TempDir()
	for i := range maxRequesters {
		write(t, requestFile(root, fmt.Sprint("b", i)), rebootRequest)
	}
	next := watch(t, root, WatchRequests)
	before := next()
	require.Len(t, before.Requests, maxRequesters)
	write(t, requestFile(root, "a"), rebootRequest)
	after := next()
	assert.Equal(t, before.Requests, after.Requests)
	require.Len(t, after.Problems, 1)
	assert.Contains(t, after.Problems[0].Message, "limit of 32")
}

func TestParseRequest(t *testing.T) {
	for _, same := range []string{
		"\ufeff" + rebootRequest + "\r\n",
		`{"context": " reboot ", "RequestedBy": 2, "RequestedAt": "2026-08-22T18:10:11.50+02:00", "New": 1}`,
	} {
		r, err := parseRequest([]byte(same))
		require.NoError(t, err)
		assert.Equal(t, rebootFeed().Requests[0].ID, r.ID)
	}
	r, err := parseRequest([]byte(`{"Context":"Shutdown"}`))
	require.NoError(t, err)
	assert.Equal(t, ds.RequestedByNone, r.Requester)
	assert.Equal(t, model.KindDrainForShutdown, r.Kind)
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{rebootRequest, updateRequest, "{}", `{"Context":"a\n\u001b"}`, `{"RequestedBy":-1}`, "\xff\xfe{\x00}\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parseRequest(data)
		if err != nil {
			require.Zero(t, r)
			return
		}
		require.Equal(t, ds.Drain, r.Kind.Traits().Operation, "a requester never makes the agent act")
		require.Contains(t, []ds.Requester{1, 2, 3}, r.Requester)
		require.NotEmpty(t, r.ID)
		require.Equal(t, phrase.Line(r.Detail), r.Detail)
		require.LessOrEqual(t, len(r.Detail), maxDetail*len(`\u0000`))
	})
}
