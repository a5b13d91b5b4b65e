package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// The first race is to create the Lease, and the second to change it.
func TestOnlyOneWinsARaceForTheLastTurn(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n1", "n2"}})
	racers := []*lab.Node{l.Node("n1"), l.Node("n2")}
	for range 2 {
		var arrived atomic.Int32
		both := make(chan struct{})
		for _, n := range racers {
			// Neither write goes on until both are made, so both are decided on the same version.
			n.API.Inject(lab.Fault{Match: writesLease, Times: 1, Before: func() {
				count := arrived.Add(1)
				if count == 2 {
					close(both)
				}
				select {
				case <-both:
				case <-t.Context().Done():
				}
			}})
		}
		began := time.Now()
		for _, n := range racers {
			n.Request("zedagent", ds.RequestedByDeviceOp)
		}
		l.Await("one is drained", func() bool { return racers[0].Status().Phase == ds.Complete || racers[1].Status().Phase == ds.Complete })
		winner, loser := racers[0], racers[1]
		if winner.Status().Phase != ds.Complete {
			winner, loser = loser, winner
		}
		assert.Contains(t, loser.AwaitBlocker(ds.ReasonTurnHeld, winner.Name).Message, "pubsub/zedagent")
		l.Await("the API server has refused the loser's write", func() bool {
			return loser.API.Count(func(c lab.Call) bool { return c.Injected && c.At.After(began) && c.Status == http.StatusConflict }) == 1
		})
		assert.False(t, loser.History().Cordoned)
		winner.Withdraw("zedagent")
		loser.AwaitPhase(ds.Complete)
		loser.Withdraw("zedagent")
		l.AwaitNoMarks()
		winner.AwaitPhase(ds.Idle)
		loser.AwaitPhase(ds.Idle)
	}
}

func TestSiteRollsItselfOnceKuredLetsGo(t *testing.T) {
	all := []string{"n1", "n2", "n3"}
	l := start(t, lab.Site{Etcd: all, Config: "turns: {kured: {namespace: apps}}", Apps: []lab.App{{Name: "kured"}},
		VMs:     []lab.VM{{Name: "vm-n1", Node: "n1"}, {Name: "vm-n2", Node: "n2"}, {Name: "vm-n3", Node: "n3"}},
		Volumes: []lab.Volume{{Name: "vm-n1"}, {Name: "vm-n3"}}})
	setLock := func(value string) {
		_, err := l.Kube.AppsV1().DaemonSets(lab.Namespace).Patch(t.Context(), "kured", types.MergePatchType,
			[]byte(`{"metadata": {"annotations": {"weave.works/kured-node-lock": `+value+`}}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	setLock(`"{\"nodeID\":\"n0\",\"created\":\"2025-01-01T00:00:00Z\",\"TTL\":0}"`)
	for _, n := range l.Nodes() {
		n.OrderUpdate("2.0", true)
	}
	for _, n := range l.Nodes() {
		n.AwaitBlocker(ds.ReasonKuredLock, "n0")
		assert.False(t, n.History().Cordoned)
	}
	setLock("null")
	for boots := 1; boots <= len(all); boots++ {
		l.Await("another node has booted", func() bool {
			return l.Node("n1").History().Boots+l.Node("n2").History().Boots+l.Node("n3").History().Boots >= boots
		})
	}
	for _, n := range l.Nodes() {
		settled(l, n, 1)
		assert.Equal(t, []lab.Action{lab.Stage, lab.Activate, lab.Reboot}, n.History().Actions)
		assert.Equal(t, "2.0", n.OSVersion())
		vm := l.VM("vm-" + n.Name)
		assert.Zero(t, vm.Stops)
		assert.Contains(t, []int{1, 2}, vm.Migrations, "a VM goes to a node that has had its turn, if there is one")
	}
}

func TestSiteShutsDownAsAWholeAndComesBack(t *testing.T) {
	l := start(t, lab.Site{Etcd: []string{"n1", "n2", "n3"}, AllowHarms: []lab.Harm{lab.TwoNodesDown, lab.QuorumLost, lab.VolumeOffline},
		VMs: []lab.VM{{Name: "db", Node: "n3"}}, Volumes: []lab.Volume{{Name: "db"}},
		Apps: []lab.App{{Name: "web", Node: "n2", MinAvailable: 1}}})
	n1, n2, n3 := l.Node("n1"), l.Node("n2"), l.Node("n3")

	// The orders are far apart: n1 is gone before n2 is asked.
	n1.OrderShutdown()
	n1.AwaitOff()
	n1.Lose()
	n2.OrderShutdown()
	n2.AwaitBlocker(ds.ReasonTurnHeld, "n1")
	assert.Equal(t, lab.VMHistory{Node: "n3"}, l.VM("db"))
	// n3 never sees its own last word, so it has to go without the API.
	n3.API.Inject(lab.Fault{Match: writesLease, Before: func() {
		lease, err := l.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "zedkube-turns", metav1.GetOptions{})
		if err == nil && strings.Contains(lease.Annotations["turn.zedkube.io/n3"], `"stopped"`) {
			n3.API.StrandWatches()
		}
	}})
	n3.OrderShutdown()
	n2.AwaitOff()
	n3.AwaitOff()
	assert.Equal(t, lab.VMHistory{Stops: 1}, l.VM("db"))
	assert.Empty(t, l.Volume("db").AttachedTo)

	for _, n := range l.Nodes() {
		n.PowerOn()
	}
	for _, n := range l.Nodes() {
		settled(l, n, 1)
		assert.Equal(t, []lab.Action{lab.Shutdown}, n.History().Actions)
	}
	l.Await("all runs again", func() bool { return l.VM("db").Node != "" && len(l.ReadyPods("web", "")) == 1 })
}

func TestBrokenRolloutHaltsAndGoesOnAndSharesADrain(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n2", "n3"}, Apps: []lab.App{{Name: "driver"}}, VMs: []lab.VM{{Name: "db", Node: "n3"}},
		Config: "rollouts: [{namespace: apps, daemonSet: driver, readyTimeout: 3s}]"})
	n2, n3 := l.Node("n2"), l.Node("n3")
	awaitLabel := func(n *lab.Node, state string) {
		l.Await(n.Name+" is labelled "+state, func() bool { return n.Object().Labels["rollout.zedkube.io/driver"] == state })
	}
	runs := func(n *lab.Node, image string) bool {
		pods := l.ReadyPods("driver", n.Name)
		return len(pods) == 1 && pods[0].Spec.Containers[0].Image == image
	}
	n2.Annotate("zedkube.io/hold", "n3 goes first")
	l.Deploy(lab.App{Name: "driver", Image: lab.BrokenImage})
	n3.AwaitBlocker(ds.ReasonRolloutHalted, "driver")
	awaitLabel(n3, "failed")
	awaitEvent(t, l, "n3", "RolloutHalted")
	assert.Equal(t, 1, l.VM("db").Migrations)

	n2.OrderReboot()
	n2.Annotate("zedkube.io/hold", "")
	n2.AwaitBlocker(ds.ReasonRolloutHalted, "driver")
	awaitLabel(n2, "waiting")
	assert.True(t, runs(n2, "v1"))

	l.Deploy(lab.App{Name: "driver", Image: "v2"})
	settled(l, n2, 1)
	for _, n := range []*lab.Node{n2, n3} {
		awaitLabel(n, "current")
		assert.True(t, runs(n, "v2"), n.Name)
	}
	assert.Empty(t, n3.History().Actions)
	past := history(t, n2)
	require.Len(t, past, 1, "the reboot and the rollout share a drain")
	assert.Len(t, past[0].Requests, 2)
}
