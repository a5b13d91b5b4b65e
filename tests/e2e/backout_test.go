package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestPubsubRequestIsWithdrawnAndMadeAgain(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, VMs: []lab.VM{{Name: "db", Node: "n3"}}, Volumes: []lab.Volume{{Name: "db"}}})
	n3 := l.Node("n3")
	l.PauseMigrations(true)
	n3.Request("zedagent", drainstatus.RequestedByDeviceOp)
	l.Await("db migrates", func() bool { return l.VM("db").Migrating })
	n3.AwaitState(drainstatus.StateDrainRetrying)
	assert.NotEmpty(t, l.Marks())

	n3.Withdraw("zedagent")
	n3.AwaitState(drainstatus.StateNotRequested)
	l.AwaitNoMarks()
	l.Await("the migration is aborted", func() bool { return !l.VM("db").Migrating })
	assert.Equal(t, "n3", l.VM("db").Node)

	l.PauseMigrations(false)
	n3.Request("baseosmgr", drainstatus.RequestedByUpdate)
	n3.AwaitState(drainstatus.StateComplete)
	assert.Equal(t, drainstatus.RequestedByUpdate, n3.EVEStatus().RequestedBy)
	n3.HoldUp(time.Second)
	n3.Reboot()
	n3.AwaitBack(1)
	n3.AwaitState(drainstatus.StateNotRequested)
	l.AwaitNoMarks()
	assert.Empty(t, n3.History().Actions, "the requester acts, not the agent")
}

func TestFailedActionBacksOut(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"},
		VMs: []lab.VM{{Name: "gpu", Node: "n3", Strategy: virtv1.EvictionStrategyNone, HostDevice: true, RunStrategy: virtv1.RunStrategyManual}}})
	n3 := l.Node("n3")
	n3.SetOutcome(lab.Shutdown, lab.Fails)
	n3.OrderShutdown()
	failure := n3.AwaitPhase(drainstatus.Failed).Failure
	require.NotNil(t, failure)
	assert.Equal(t, drainstatus.ReasonActionFailed, failure.Reason)
	assert.Contains(t, failure.Message, "its output is in the agent's log on n3")
	assert.NotContains(t, failure.Message, "told to fail")
	assert.Contains(t, n3.Log(), "told to fail")
	l.Await("the VM runs again", func() bool { return l.VM("gpu") == lab.VMHistory{Node: "n3", Stops: 1} })
	l.AwaitNoMarks()
	assert.Equal(t, drainstatus.StateFailedDrain, n3.EVEStatus().Status)

	n3.SetOutcome(lab.Shutdown, lab.Works)
	n3.OrderShutdown()
	n3.AwaitOff()
	n3.PowerOn()
	n3.AwaitBack(1)
	n3.AwaitPhase(drainstatus.Idle)
	assert.Equal(t, []lab.Action{lab.Shutdown, lab.Shutdown}, n3.History().Actions)
}

func TestTimeoutBacksOutAndKeepsAnAdministratorsCordon(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Config: "drain: {timeout: 5s}",
		VMs: []lab.VM{{Name: "db", Node: "n3"}}})
	n3 := l.Node("n3")
	n3.Cordon(true)
	l.PauseMigrations(true)
	n3.Request("zedagent", drainstatus.RequestedByDeviceOp)
	failure := n3.AwaitPhase(drainstatus.Failed).Failure
	require.NotNil(t, failure)
	assert.Equal(t, drainstatus.ReasonTimedOut, failure.Reason)
	l.AwaitNoMarks()
	assert.Equal(t, "n3", l.VM("db").Node)

	n3.Withdraw("zedagent")
	n3.AwaitState(drainstatus.StateNotRequested)
	assert.True(t, n3.History().Cordoned)
}
