package host_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host"
)

func TestBootID(t *testing.T) {
	path := filepath.Join(t.TempDir(), "boot_id")
	require.NoError(t, os.WriteFile(path, []byte("4f1c-9a\n"), 0o600))
	id, err := host.BootID(path)
	require.NoError(t, err)
	assert.Equal(t, "4f1c-9a", id)

	for _, bad := range []string{"", " \n", "two words"} {
		require.NoError(t, os.WriteFile(path, []byte(bad), 0o600))
		_, err = host.BootID(path)
		require.ErrorContains(t, err, path+" must hold one word")
	}
	require.NoError(t, syscall.Mkfifo(path+".fifo", 0o600))
	_, err = host.BootID(path + ".fifo")
	require.ErrorContains(t, err, "not a regular file")
}

func TestUptimeAdvances(t *testing.T) {
	start := host.Uptime()
	assert.Positive(t, start)
	assert.Eventually(t, func() bool { return host.Uptime() >= start+tick }, patience, tick)
}

func assertOnlyFile(t *testing.T, path, content string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, content, string(data))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestWriteDurably(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "record")
	require.NoError(t, host.WriteDurably(path, []byte("first")))
	for _, name := range []string{".record5577006791947779410"} {
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), name), []byte("left by a crash"), 0o644))
	}
	require.NoError(t, os.Chmod(path, 0o644))
	require.NoError(t, host.WriteDurably(path, []byte("second")))

	assertOnlyFile(t, path, "second")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestAWriteThatRunsOutOfRoomLosesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	require.NoError(t, host.WriteDurably(path, []byte("old")))

	limitFileSize(t, room)
	err := host.WriteDurably(path, make([]byte, 2*room))
	require.EqualError(t, err, "write "+path+": file too large")
	assertOnlyFile(t, path, "old")
}

func TestLock(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	release, err := host.Lock(dir)
	require.NoError(t, err)
	_, err = host.Lock(dir)
	require.ErrorIs(t, err, host.ErrLocked)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries, "locking writes nothing")

	release()
	release, err = host.Lock(dir)
	require.NoError(t, err)
	release()
}

// Every release takes flock(2) on the folder itself.
func TestLockExcludesOtherReleases(t *testing.T) {
	dir := t.TempDir()
	folder, err := os.Open(dir)
	require.NoError(t, err)
	defer func() { _ = folder.Close() }()
	lockAsOther := func() error { return syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

	release, err := host.Lock(dir)
	require.NoError(t, err)
	require.ErrorIs(t, lockAsOther(), syscall.EWOULDBLOCK)
	release()
	require.NoError(t, lockAsOther())
	_, err = host.Lock(dir)
	require.ErrorIs(t, err, host.ErrLocked)
}

func TestSystemd(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "notify")
	manager, err := net.ListenPacket("unixgram", socket)
	require.NoError(t, err)
	defer func() { _ = manager.Close() }()
	require.NoError(t, manager.SetReadDeadline(time.Now().Add(patience)))
	t.Setenv("NOTIFY_SOCKET", socket)
	t.Setenv("WATCHDOG_USEC", "60000000")
	t.Setenv("WATCHDOG_PID", strconv.Itoa(os.Getpid()))

	systemd := host.NewSystemd()
	assert.Equal(t, 30*time.Second, systemd.WatchdogInterval())
	systemd.Ready()
	systemd.Status("Idle\nMAINPID=7")
	systemd.Alive()
	systemd.Stopping()
	for _, want := range []string{"READY=1", `STATUS=Idle\nMAINPID=7`, "WATCHDOG=1", "STOPPING=1"} {
		message := make([]byte, 100)
		n, _, err := manager.ReadFrom(message)
		require.NoError(t, err)
		assert.Equal(t, want, string(message[:n]))
	}

	t.Setenv("WATCHDOG_USEC", "")
	assert.Zero(t, host.NewSystemd().WatchdogInterval())
}
