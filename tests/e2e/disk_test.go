package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	virtv1 "kubevirt.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestFullStateDisk(t *testing.T) {
	disk := mountSmallDisk(t)
	// The agent must record this VMI's manifest before it stops it, which makes the record much larger.
	large := lab.VM{Name: "large", Node: "n3", Strategy: virtv1.EvictionStrategyNone, HostDevice: true, Ownerless: true,
		Annotations: map[string]string{"note": strings.Repeat("x", 40<<10)}}
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Config: "stateDir: " + disk.path, VMs: []lab.VM{large}})
	n3 := l.Node("n3")

	t.Log("a cancel that cannot be recorded fails")
	n3.Annotate("zedkube.io/hold", "until the cancel")
	cli(t, n3, 0, "reboot", "--no-wait")
	n3.AwaitBlocker(ds.ReasonHeld, "n3")
	disk.fill(0)
	refused := n3.CLI("cancel")
	assert.Equal(t, 1, refused.ExitCode)
	assert.Contains(t, refused.Stderr, "no space left")

	t.Log("one that succeeds outlasts a restart")
	disk.free()
	cli(t, n3, 0, "cancel")
	n3.RestartAgent()
	n3.Annotate("zedkube.io/hold", "")
	n3.HoldUp(2 * time.Second)
	assert.Zero(t, n3.History().Cordons)

	t.Log("with room for a small record only, the drain waits and does not start over")
	disk.fill(16 << 10)
	n3.OrderReboot()
	n3.AwaitBlocker(ds.ReasonStateUnwritten, "stateDir")
	l.Hold("the cordon does not flap, and the VM runs", 8*time.Second, func() bool {
		return n3.History().Cordons <= 1 && l.VM("large") == lab.VMHistory{Node: "n3"}
	})
	disk.free()
	settled(l, n3, 1)
	l.Await("the VM runs again", func() bool { return l.VM("large") == lab.VMHistory{Node: "n3", Stops: 1} })
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
}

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
