package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestAServerThatIsDeletedWhileAllAreIdleHoldsTheOthersUntilItIsReleased(t *testing.T) {
	servers := []string{"n1", "n2", "n3"}
	l := start(t, lab.Site{Bare: true, Etcd: servers, Agents: []string{"n1", "n2"}})
	n2, n3 := l.Node("n2"), l.Node("n3")
	for _, n := range []*lab.Node{l.Node("n1"), n2} {
		l.Await(n.Name+" has noted its peers", func() bool { return n.Object().Annotations["agent.zedkube.io/members"] != "" })
	}
	n3.Lose()
	n3.Delete()

	t.Log("neither the record nor the Lease is needed")
	n2.KillAgent()
	n2.RemoveFile("state/record-2.json")
	require.Zero(t, kubectlAfar(l, "delete", "lease", "zedkube-turns", "-n", "kube-system", "--ignore-not-found").ExitCode)
	n2.StartAgent()
	assert.Contains(t, afar(t, l, 3, "plan", "--node", "n2"), "zedkube release n3")
	n2.OrderReboot()
	assert.Equal(t, ds.NeedsPerson, n2.AwaitBlocker(ds.ReasonMemberMissing, "n3").Needs)
	n2.HoldUp(3 * time.Second)

	cli(t, n2, 0, "cancel")
	assert.Contains(t, afar(t, l, 0, "release", "n3", "--yes"), "etcd has only n1 and n2")
	afar(t, l, 0, "drain", "--node", "n2")
}
