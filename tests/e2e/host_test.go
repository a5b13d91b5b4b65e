package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestOperatorsDrainAndTheHostsFolders(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	eveSeesNoDrain := func() bool { return n3.EVEStatus().Status == ds.StateNotRequested }

	t.Log("EVE hears nothing of a drain that it did not ask for")
	drain := n3.StartCLI("drain")
	l.Await("the command ends", func() bool {
		require.True(t, eveSeesNoDrain())
		return len(drain) > 0
	})
	require.Zero(t, (<-drain).ExitCode)
	l.Hold("EVE's status stays 2", time.Second, eveSeesNoDrain)
	n3.Request("zedagent", ds.RequestedByDeviceOp)
	n3.AwaitState(ds.StateComplete)
	n3.Withdraw("zedagent")
	n3.AwaitState(ds.StateNotRequested)

	t.Log("the files and sockets come back each time that runDir is wiped")
	for range 5 {
		// The removal fails if the agent is quick to write into a folder again.
		l.Await("runDir is removed", func() bool { return os.RemoveAll(n3.Path("run")) == nil })
		l.Await("all is published again", func() bool {
			return n3.Status().Phase == ds.Complete && eveSeesNoDrain() &&
				n3.Listens("unix", "run/zedkube/control.sock") &&
				n3.Listens("unixpacket", "run/zedkube/NodeDrainStatus.sock") &&
				n3.Listens("unixpacket", "run/zedkube/DrainStatus.sock")
		})
	}

	t.Log("a cancel fails while the state folder cannot be written")
	restore := blockStateDir(t, n3)
	refused := n3.CLI("cancel")
	assert.Equal(t, 1, refused.ExitCode)
	assert.Contains(t, refused.Stderr, "cannot be recorded")
	restore()
	cli(t, n3, 0, "cancel")
	l.AwaitNoMarks()
}
