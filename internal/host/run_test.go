package host_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func script(text string, args ...string) host.Command {
	return host.Command{Args: append([]string{"sh", "-c", text, "sh"}, args...)}
}

// awaitLine returns the line that a script writes to path.
func awaitLine(t *testing.T, path string) (line string) {
	t.Helper()
	require.Eventually(t, func() bool {
		data, _ := os.ReadFile(path)
		var whole bool
		line, whole = strings.CutSuffix(string(data), "\n")
		return whole
	}, patience, tick)
	return line
}

func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	require.Eventually(t, func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	}, patience, tick)
}

func TestArgumentsStayText(t *testing.T) {
	result, err := host.Run(t.Context(), host.Command{Args: []string{"printf", "%s", "$HOME; `id` *"}})
	require.NoError(t, err)
	assert.Equal(t, host.Result{Stdout: "$HOME; `id` *"}, result)
}

func TestEnvironment(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", filepath.Join(t.TempDir(), "notify"))
	t.Setenv("WATCHDOG_USEC", "1")
	t.Setenv("KEPT", "kept")
	command := script(`echo "$KEPT $ADDED $NOTIFY_SOCKET$WATCHDOG_USEC."`)
	command.Env = []string{"ADDED=added"}
	result, err := host.Run(t.Context(), command)
	require.NoError(t, err)
	assert.Equal(t, "kept added .\n", result.Stdout)
}

func TestFailures(t *testing.T) {
	result, err := host.Run(t.Context(), script("seq 7 >&2; exit 3"))
	require.EqualError(t, err, "sh: exit status 3")
	assert.Equal(t, "3 | 4 | 5 | 6 | 7", host.LastLines(err))
	assert.Equal(t, host.Result{ExitCode: 3}, result)

	result, err = host.Run(t.Context(), script("kill -KILL $$"))
	require.EqualError(t, err, "sh: signal: killed")
	assert.Equal(t, host.Result{ExitCode: -1, Signalled: true}, result)

	for want, args := range map[string][]string{"cannot run no-such-program": {"no-such-program"}, "empty": nil} {
		result, err = host.Run(t.Context(), host.Command{Args: args})
		require.ErrorContains(t, err, want)
		assert.Equal(t, host.Result{ExitCode: -1}, result)
	}
}

func TestOutputIsBounded(t *testing.T) {
	result, err := host.Run(t.Context(), script("seq 300000; exit 1"))
	assert.Equal(t, "299996 | 299997 | 299998 | 299999 | 300000", host.LastLines(err))
	assert.Len(t, result.Stdout, 64<<10)
}

func TestTimeout(t *testing.T) {
	result, err := host.Run(t.Context(), host.Command{Args: []string{"sleep", "600"}, Timeout: 50 * time.Millisecond})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, host.Result{ExitCode: -1}, result)
}

func TestCancelKillsTheGroup(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := host.Run(ctx, script(`sleep 600 & echo $! >"$1"; wait`, pidFile))
		done <- err
	}()
	child := awaitLine(t, pidFile)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	awaitEnd(t, child)
}

func TestABackgroundChildRunsOnAndMayPrint(t *testing.T) {
	dir := t.TempDir()
	result, err := host.Run(t.Context(), script(
		`(while [ -d "$1" ] && [ ! -e "$1/go" ]; do sleep 0.05; done; seq 100000 && echo alive >"$1/done") & echo started`, dir))
	require.NoError(t, err)
	assert.Equal(t, "started\n", result.Stdout)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	assert.Equal(t, "alive", awaitLine(t, filepath.Join(dir, "done")))
}

func TestACommandDiesWithTheAgent(t *testing.T) {
	if pidFile := os.Getenv("TEST_PID_FILE"); pidFile != "" {
		_, err := host.Run(t.Context(), script(`echo $$ >"$1"; exec sleep 600`, pidFile))
		t.Fatalf("the command ended before the agent: %v", err)
	}
	pidFile := filepath.Join(t.TempDir(), "pid")
	agent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	agent.Env = append(os.Environ(), "TEST_PID_FILE="+pidFile)
	require.NoError(t, agent.Start())
	command := awaitLine(t, pidFile)
	require.NoError(t, agent.Process.Kill())
	require.Error(t, agent.Wait())
	awaitEnd(t, command)
}
