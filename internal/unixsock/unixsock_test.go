package unixsock

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOneOfManyStartersWins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	won := make(chan *Listener, 8)
	var starters sync.WaitGroup
	for range cap(won) {
		starters.Go(func() {
			if l, err := Listen("unix", path); err == nil {
				won <- l
			} else {
				assert.ErrorIs(t, err, ErrInUse)
			}
		})
	}
	starters.Wait()
	require.Len(t, won, 1)
	require.NoError(t, (<-won).Close())
	assert.NoFileExists(t, path)
}

func TestCloseLeavesASuccessorsSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.sock")
	first, err := Listen("unix", path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	second, err := Listen("unix", path)
	require.NoError(t, err)
	require.ErrorIs(t, first.Restore(), ErrInUse)
	require.NoError(t, first.Close())
	assert.FileExists(t, path)
	require.NoError(t, second.Close())
}

func TestServeHangsUpPastItsLimitOnALongPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("d", 200), strings.Repeat("s", 200))
	l, err := Listen("unix", path)
	require.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = l.Close() }()
	serving.Go(func() {
		l.Serve(1, func(conn *net.UnixConn) {
			_, _ = conn.Write([]byte("x"))
			_, _ = io.Copy(io.Discard, conn)
		})
	})
	for _, want := range []error{nil, io.EOF} {
		conn, err := Dial(t.Context(), "unix", path)
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		_, err = conn.Read(make([]byte, 1))
		assert.Equal(t, want, err)
	}
}
