package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	virtv1 "kubevirt.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// virt-api and virt-controller fit no other node, and the drain needs both.
func TestOnlyServerRebootsWithKubeVirtOnIt(t *testing.T) {
	l := start(t, lab.Site{Etcd: []string{"n1"}, Agents: []string{"n1"},
		VMs:     []lab.VM{{Name: "db", Node: "n1"}, {Name: "gpu", Node: "n1", Strategy: virtv1.EvictionStrategyNone, HostDevice: true}},
		Volumes: []lab.Volume{{Name: "db"}}})
	n1 := l.Node("n1")
	evictionsIn := func(namespace string) int {
		return n1.API.Count(func(c lab.Call) bool { return c.IsWrite() && lab.On("", "/namespaces/"+namespace+"/pods/")(c) })
	}
	assert.True(t, cliJSON[forecast](t, n1, 0, "plan").Safe)

	t.Log("an override takes none of them from under a migration")
	l.PauseMigrations(true)
	cli(t, n1, 0, "drain", "--no-wait", "--yes", "--ignore-budgets")
	l.AwaitMigration("db", virtv1.MigrationRunning)
	l.Await("the ordinary pods have left", func() bool { return len(l.Pods("csi-resizer", "n1")) == 0 })
	assert.Zero(t, evictionsIn("kubevirt"))
	cli(t, n1, 0, "cancel")
	l.AwaitNoMarks()

	t.Log("they stay through a reboot, although their budgets would let one of each go")
	l.PauseMigrations(false)
	n1.OrderReboot()
	settled(l, n1, 1)
	assert.Zero(t, evictionsIn("kubevirt"))
	assert.Equal(t, 1, l.VM("db").Migrations)
	l.Await("gpu runs again", func() bool { return l.VM("gpu") == lab.VMHistory{Node: "n1", Stops: 1} })
	assert.Equal(t, "Succeeded", history(t, n1)[0].Outcome)
	l.AwaitSystemPods()
}

// The one node is also the last, so Harvester refuses its cordon. Longhorn needs its CSI attacher to detach the volumes.
func TestSingleHarvesterNodeReboots(t *testing.T) {
	l := start(t, lab.Site{Nodes: []string{"n1"}, Etcd: []string{"n1"}, Harvester: true, AllowHarms: []lab.Harm{lab.VolumeOffline},
		VMs:     []lab.VM{{Name: "db", Node: "n1", RunStrategy: virtv1.RunStrategyRerunOnFailure}},
		Volumes: []lab.Volume{{Name: "db"}, {Name: "files"}},
		Apps:    []lab.App{{Name: "web", Node: "n1", Volume: "files", MinAvailable: 1, StopTime: time.Second}}})
	n1 := l.Node("n1")
	n1.SetOutcome(lab.Reboot, lab.Hangs)
	n1.OrderReboot()
	n1.AwaitPhase(ds.Complete)
	assert.Contains(t, l.Marks(), "Node n1 has the taint zedkube.io/draining")
	assert.Positive(t, n1.API.Count(func(c lab.Call) bool { return c.Status == http.StatusBadRequest }))
	assert.Empty(t, l.Volume("db").AttachedTo)
	assert.Empty(t, l.Volume("files").AttachedTo)

	n1.SetOutcome(lab.Reboot, lab.Works)
	settled(l, n1, 1)
	assert.Zero(t, n1.History().Cordons)
	l.Await("all runs again", func() bool {
		return l.VM("db") == lab.VMHistory{Node: "n1", Stops: 1} && len(l.ReadyPods("web", "")) == 1
	})
	l.AwaitSystemPods()
}
