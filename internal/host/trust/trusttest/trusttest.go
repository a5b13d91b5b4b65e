// Package trusttest lets a test play an unprivileged user. That takes root, so any other user's test is skipped.
package trusttest

import (
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Stranger is the ID of the unprivileged user, and of its group.
const Stranger = 4242

// Give makes the stranger the owner of path. It does not follow a symlink.
func Give(t testing.TB, path string) {
	t.Helper()
	needRoot(t)
	require.NoError(t, os.Lchown(path, Stranger, Stranger))
}

// As calls do on a thread whose effective user is the stranger.
func As(t testing.TB, do func() error) {
	t.Helper()
	needRoot(t)
	ended := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends with the goroutine
		// syscall.Setresuid would change every thread.
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, 0, Stranger, 0); errno != 0 {
			ended <- errno
			return
		}
		ended <- do()
	}()
	require.NoError(t, <-ended)
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can play another user")
	}
}
