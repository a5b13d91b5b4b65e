package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestRequestsEndAlthoughKubernetesDoesNotStart(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Etcd: []string{"n1", "n2", "n3"}, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	n3.SetAPIDelay(lab.Never)
	n3.OrderShutdown()
	n3.AwaitOff()
	n3.Reconfigure("drain: {timeout: 3s}")
	n3.PowerOn()
	n3.AwaitBlocker(ds.ReasonReadFailed, "kubernetes")

	t.Log("a new request fails at its timeout")
	n3.Request("zedagent", ds.RequestedByDeviceOp)
	failure := n3.AwaitPhase(ds.Failed).Failure
	require.NotNil(t, failure)
	assert.Equal(t, ds.ReasonTimedOut, failure.Reason)
	l.Await("EVE is told of the failure", func() bool {
		state := n3.EVEStatus().Status
		return state == ds.StateFailedCordon || state == ds.StateFailedDrain
	})
	n3.Withdraw("zedagent")

	t.Log("an operator reboots without the API, after it has had its time to answer")
	n3.Reconfigure("")
	n3.RestartAgent()
	n3.SetOutcome(lab.Reboot, lab.Hangs)     // until the warning has been seen
	cli(t, n3, 2, "reboot", "--without-api") // nobody is there to confirm it
	cli(t, n3, 0, "reboot", "--without-api", "--yes", "--no-wait")
	n3.AwaitWarning(ds.ReasonDrainSkipped, "")
	firstOff := n3.History().OffAt
	n3.SetOutcome(lab.Reboot, lab.Works)
	l.Await("n3 powers off again", func() bool { return n3.History().OffAt.After(firstOff) })

	t.Log("Kubernetes starts late in the next boot, and the first operation's cordon is lifted")
	n3.SetAPIDelay(3 * time.Second)
	settled(l, n3, 1)
	assert.Equal(t, []lab.Action{lab.Shutdown, lab.Reboot}, n3.History().Actions)
}
