package control

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/unixsock"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fakeAgent struct {
	commands chan model.Request

	mu      sync.Mutex
	phase   ds.Phase
	changed chan struct{}
}

func (a *fakeAgent) Submit(_ context.Context, c model.Request) error {
	if c.Kind == model.KindRollout {
		return errors.New("no rollout\nis configured")
	}
	a.commands <- c
	return nil
}

func (a *fakeAgent) Status() (ds.DrainStatus, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return ds.DrainStatus{Node: "n1", Phase: a.phase}, a.changed
}

func (a *fakeAgent) set(phase ds.Phase) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.changed)
	a.phase, a.changed = phase, make(chan struct{})
}

func serve(t *testing.T, runDir string) (agent *fakeAgent, stop func()) {
	agent = &fakeAgent{commands: make(chan model.Request, 8), phase: ds.Idle, changed: make(chan struct{})}
	server, err := Listen(runDir)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(ctx, agent)) })
	t.Cleanup(serving.Wait)
	return agent, cancel
}

func TestTheServerNamesEachCommand(t *testing.T) {
	runDir := filepath.Join(t.TempDir(), strings.Repeat("r", 110))
	agent, _ := serve(t, runDir)
	params := model.Params{Detail: "new\x1bfan", Version: "2", Image: model.OperatorsImage("https://images.test/2", strings.Repeat("a", 64)), Overrides: model.Overrides{SkipWindow: true}}
	asked := model.Request{ID: "mine", Origin: model.Origin{Source: "device", Requester: 2, List: "x", User: "ada"}, State: model.RequestAnswered, Kind: model.KindUpdate, Params: params}
	require.NoError(t, Send(t.Context(), runDir, asked))
	params.Detail = "by " + userName(os.Geteuid()) + `: new\x1bfan`
	assert.Equal(t, model.Request{ID: "mine", Origin: model.Origin{Source: Source, User: userName(os.Geteuid())}, Kind: model.KindUpdate, Params: params}, <-agent.commands)
}

func TestWhatIsRefusedNeverReachesTheAgent(t *testing.T) {
	runDir := t.TempDir()
	agent, _ := serve(t, runDir)
	update := func(version, url, sum string) model.Request {
		return model.Request{Kind: model.KindUpdate, Params: model.Params{Version: version, Image: model.OperatorsImage(url, sum)}}
	}
	for cause, r := range map[string]model.Request{
		`no rollout\nis configured`:     {Kind: model.KindRollout},
		`of the kind "dance"`:           {Kind: "dance"},
		"an update needs a version":     update("", "", ""),
		"both its URL and its SHA-256":  update("2", "https://images.test/2", ""),
		"must start with http":          update("2", "/tmp/image", strings.Repeat("a", 64)),
		"is not a SHA-256 sum":          update("2", "https://images.test/2", "abc"),
		"a space at one end":            update("2 ", "", ""),
		"a control character":           update("2\r3", "", ""),
		"only an update takes":          {Kind: model.KindReboot, Params: model.Params{Version: "2"}},
		"only an update takes an image": {Kind: model.KindReboot, Params: update("", "https://images.test/2", "").Params},
		"only a shutdown takes":         {Kind: model.KindReboot, Params: model.Params{Deadline: time.Minute}},
		"in the past":                   {Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: -time.Minute}},
		"the drain needs the API":       {Kind: model.KindDrain, Params: model.Params{Overrides: model.Overrides{WithoutAPI: true}}},
		"the limit is 1024":             {Kind: model.KindDrain, Params: model.Params{Detail: strings.Repeat("x", 1025)}},
		"longer than 16384 bytes":       {Kind: model.KindDrain, Params: model.Params{Detail: strings.Repeat("x", 1<<20)}},
	} {
		assert.ErrorContains(t, Send(t.Context(), runDir, r), cause)
	}
	assert.Empty(t, agent.commands)
}

func TestACallOfAnotherVersionIsRefused(t *testing.T) {
	runDir := t.TempDir()
	serve(t, runDir)
	for line, want := range map[string]string{
		`{"version":4,"verb":"cancel"}`:    "use the same release",
		`{"version":7,"request":"reboot"}`: "use the same release",
		`{}`:                               "names no version",
		`reboot`:                           "not understood",
	} {
		conn, err := unixsock.Dial(t.Context(), "unix", filepath.Join(runDir, "zedkube/control.sock"))
		require.NoError(t, err)
		_, err = io.WriteString(conn, line+"\n")
		require.NoError(t, err)
		answer, err := io.ReadAll(conn)
		require.NoError(t, errors.Join(err, conn.Close()))
		assert.Contains(t, string(answer), want)
	}
}

func TestFollow(t *testing.T) {
	runDir := t.TempDir()
	agent, stop := serve(t, runDir)
	require.NoError(t, Follow(t.Context(), runDir, func(s ds.DrainStatus) bool {
		agent.set(ds.Cordoning)
		return s.Phase != ds.Cordoning
	}))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.ErrorIs(t, Follow(ctx, runDir, func(ds.DrainStatus) bool { cancel(); return true }), context.Canceled)

	var last ds.Phase
	require.ErrorIs(t, Follow(t.Context(), runDir, func(s ds.DrainStatus) bool {
		if last == "" {
			agent.set(ds.Complete)
			stop()
		}
		last = s.Phase
		return true
	}), ErrGone)
	assert.Equal(t, ds.Complete, last, "the last status comes before the end")
}

func TestOneAgentOrNone(t *testing.T) {
	runDir := t.TempDir()
	_, err := Status(t.Context(), runDir)
	require.ErrorIs(t, err, ErrNoAgent)

	// Leave what a crash leaves.
	crashed, err := Listen(runDir)
	require.NoError(t, err)
	path := Path(runDir)
	require.NoError(t, errors.Join(os.Rename(path, path+"~"), crashed.Close(), os.Rename(path+"~", path)))
	require.ErrorIs(t, Send(t.Context(), runDir, model.Request{Kind: model.KindCancel}), ErrNoAgent)

	serve(t, runDir)
	_, err = Listen(runDir)
	require.ErrorIs(t, err, unixsock.ErrInUse)

	require.NoError(t, os.Remove(path))
	assert.Eventually(t, func() bool {
		status, err := Status(t.Context(), runDir)
		return err == nil && status.Node == "n1"
	}, time.Minute, 10*time.Millisecond, "a deleted socket comes back")
}

func TestTheSocketComesBackAfterEveryWipe(t *testing.T) {
	runDir := filepath.Join(t.TempDir(), "run")
	serve(t, runDir)
	for i := range 40 {
		// The server makes the folders again while they are being removed.
		for range 1 + i%4*100 {
			_ = os.RemoveAll(runDir)
		}
		require.Eventually(t, func() bool {
			_, err := Status(t.Context(), runDir)
			return err == nil
		}, 30*time.Second, time.Millisecond, "after wipe %d", i)
	}
}

func TestASilentClientDoesNotHoldUpTheEnd(t *testing.T) {
	runDir := t.TempDir()
	_, stop := serve(t, runDir)
	conn, err := unixsock.Dial(t.Context(), "unix", Path(runDir))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = Status(t.Context(), runDir) // by now the first has been accepted
	require.NoError(t, err)
	stop()
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.NotContains(t, string(answer), "timeout")
}

func TestAnotherUserIsRefused(t *testing.T) {
	assert.True(t, admits(0, 1000) && admits(1000, 1000))
	assert.False(t, admits(1001, 1000) || admits(1000, 0))
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	runDir := t.TempDir()
	agent, _ := serve(t, runDir)
	sendAsNobody := func() error {
		result := make(chan error)
		go func() {
			runtime.LockOSThread() // the raw call changes only this thread, until it is undone
			defer runtime.UnlockOSThread()
			if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, 0, 65534, 0); errno != 0 {
				result <- errno
				return
			}
			err := Send(t.Context(), runDir, model.Request{Kind: model.KindCancel})
			_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, 0, 0, 0)
			result <- err
		}()
		return <-result
	}
	require.ErrorContains(t, sendAsNobody(), "try sudo", "by the file's mode")
	for _, path := range []string{filepath.Dir(runDir), runDir, filepath.Dir(Path(runDir)), Path(runDir)} {
		require.NoError(t, os.Chmod(path, 0o777))
	}
	require.ErrorIs(t, sendAsNobody(), fs.ErrPermission, "by the peer's credentials")
	assert.Empty(t, agent.commands)
}
