package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestFullRunDirLeavesNoCompleteStanding(t *testing.T) {
	disk := mountSmallDisk(t)
	l := start(t, lab.Site{Bare: true, Etcd: []string{"n1", "n2", "n3"}, Agents: []string{}})
	n1, n3 := l.Node("n1"), l.Node("n3")
	require.NoError(t, os.Symlink(disk.path, n3.Path("run")))
	n3.StartAgent()
	n3.AwaitState(ds.StateNotRequested)
	n3.Request("zedagent", ds.RequestedByDeviceOp)
	n3.AwaitState(ds.StateComplete)
	n3.AwaitPhase(ds.Complete)

	disk.fill(0)
	n1.Lose()
	l.Await("neither file says Complete while n3 is needed for the quorum", func() bool {
		return n3.EVEStatus().Status != ds.StateComplete && n3.Status().Phase != ds.Complete
	})

	disk.free()
	n3.AwaitState(ds.StateDrainRetrying)
	n3.AwaitBlocker(ds.ReasonPeerNotReady, "n1")
	n1.PowerOn()
	n3.AwaitState(ds.StateComplete)
}

// smallDisk is a tmpfs that a test can fill.
type smallDisk struct {
	t    *testing.T
	path string
}

const smallDiskSize = 256 << 10

// mountSmallDisk skips the test where mounting is not permitted.
func mountSmallDisk(t *testing.T) smallDisk {
	path, err := os.MkdirTemp("", "zedkube-disk") // t.TempDir would be too long for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(path)) })
	err = syscall.Mount("tmpfs", path, "tmpfs", 0, fmt.Sprintf("mode=755,size=%d", smallDiskSize))
	if errors.Is(err, os.ErrPermission) {
		t.Skip("this test mounts a tmpfs, which is not permitted here; run it as root")
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	return smallDisk{t: t, path: path}
}

func (d smallDisk) filler() string { return filepath.Join(d.path, "filler") }

// fill takes all the space but that many bytes.
func (d smallDisk) fill(leave int64) {
	require.ErrorIs(d.t, os.WriteFile(d.filler(), make([]byte, 2*smallDiskSize), 0o600), syscall.ENOSPC)
	info, err := os.Stat(d.filler())
	require.NoError(d.t, err)
	require.NoError(d.t, os.Truncate(d.filler(), info.Size()-leave))
}

func (d smallDisk) free() { require.NoError(d.t, os.Remove(d.filler())) }
