package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// n3 has been given a copy of the configuration of n2.
func TestWrongNodeNameTouchesNothing(t *testing.T) {
	l := start(t, lab.Site{
		NoSystemPods: true,
		Agents:       []string{"n2"},
		NodeConfig:   map[string]string{"n3": "node: n2"},
		VMs:          []lab.VM{{Name: "db", Node: "n3"}},
	})
	n2, n3 := l.Node("n2"), l.Node("n3")
	writes := func(c lab.Call) bool { return c.IsWrite() || c.Heartbeat }
	untouched := func() bool { return n3.API.Count(writes) == 0 && len(n3.History().Actions) == 0 }
	n3.RestartAgent()

	assert.Contains(t, cli(t, n3, 1, "doctor"), "boot ID")
	cli(t, n3, 0, "reboot", "--no-wait")
	n3.AwaitBlocker(ds.ReasonWrongNode, "n2")
	l.Hold("n3 neither writes nor acts", 2*time.Second, untouched)

	t.Log("the cordon and the turn of the true n2 are not the other agent's to use or to clean up")
	cli(t, n2, 0, "drain")
	n3.RestartAgent()
	n3.AwaitBlocker(ds.ReasonWrongNode, "n2")
	l.Hold("n3 neither writes nor acts", 2*time.Second, untouched)
	cli(t, n3, 0, "cancel")
	l.Hold("n3 neither writes nor acts", 2*time.Second, untouched)
	cli(t, n2, 0, "cancel")

	t.Log("with its own name, the node reboots")
	n3.Reconfigure("")
	n3.RestartAgent()
	n3.Annotate("zedkube.io/request", "reboot")
	settled(l, n3, 1)
	assert.Equal(t, 1, l.VM("db").Migrations)
}
