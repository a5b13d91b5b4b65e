package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestARollMovesVMsLessWithThePreference(t *testing.T) {
	dropPreference := func(_ *World, step *model.Step) {
		if migrate, ok := step.Action.(model.Migrate); ok {
			migrate.Hostname = ""
			step.Action = migrate
		}
	}
	perVM := func(nodes int, busyHosts bool, sabotage hooks) float64 {
		const seeds, vmsPerNode = 4, 4
		migrations := 0
		for seed := range uint64(seeds) {
			w := newSite(t, setup{seed: seed, nodes: nodes, etcd: 3, limit: 1, vmsPerNode: vmsPerNode, hooks: sabotage})
			w.virt.anywhere = busyHosts
			for _, h := range w.Hosts {
				w.orderReboot(h)
			}
			w.finish(t)
			for _, count := range w.virt.moved {
				migrations += count
			}
		}
		return float64(migrations) / float64(seeds*vmsPerNode*nodes)
	}
	for _, nodes := range []int{3, 5} {
		for _, busyHosts := range []bool{false, true} {
			with, without := perVM(nodes, busyHosts, hooks{}), perVM(nodes, busyHosts, hooks{write: dropPreference})
			t.Logf("%d nodes, busy hosts %t: %.2f migrations for each VM with the preference, %.2f without", nodes, busyHosts, with, without)
			// The first node's VMs have no finished node to go to, so they move twice.
			assert.InDelta(t, float64(nodes+1)/float64(nodes), with, 0.001)
			if busyHosts { // otherwise the scheduler itself likes the node that has just been emptied
				assert.Less(t, with, without)
			}
		}
	}
}

func TestAnOrderStartsWithTheEmptyNodeSoThatEachVMMovesOnce(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newSite(t, setup{seed: seed, nodes: 3, etcd: 3, limit: 1, lag: time.Duration(seed%4) * tick / 2})
			w.virt.anywhere = true
			for i, node := range []int{0, 0, 0, 0, 0, 0, 1, 1, 1} {
				vmi := w.NewVMI(fmt.Sprint("vm", i), nodeName(node))
				vmi.Memory = 2 << 30
				w.addVM(vmi, node, model.RunAlways)
			}
			status := w.orderAll(model.Request{Kind: model.KindReboot})
			require.True(t, w.runUntil(10*time.Minute, func() bool { return status().State == model.OrderSucceeded }))
			require.Len(t, w.virt.moved, 9)
			for vm, count := range w.virt.moved {
				assert.Equal(t, 1, count, "migrations of %s", vm.Name)
			}
		})
	}
}

func TestOnlyTheFrontOfALongQueueWatchesTheCluster(t *testing.T) {
	w := newSite(t, setup{nodes: 12, etcd: 3, limit: 1})
	status := w.orderAll(model.Request{Kind: model.KindReboot})
	require.True(t, w.runUntil(time.Minute, func() bool { return len(w.Lease.Turns) == len(w.Hosts) }))
	w.Run(4 * tick)
	most := 0
	require.True(t, w.runUntil(20*time.Minute, func() bool {
		watching := slices.DeleteFunc(slices.Clone(w.Hosts), func(h *Host) bool { return !h.Seen.WatchesAll })
		most = max(most, len(watching))
		return status().State == model.OrderSucceeded
	}))
	// The holder, the four behind it, and during a handover the one that has just finished.
	assert.LessOrEqual(t, most, 6)
	w.finish(t)
}

func TestABrokenDriverStopsTheRolloutAtOneNode(t *testing.T) {
	w := newSite(t, setup{nodes: 5, etcd: 3, limit: 1, vmsPerNode: 1, lag: tick})
	w.releaseDriver(brokenRevision)
	w.Run(2 * time.Minute)
	restarted := slices.DeleteFunc(slices.Clone(w.Drivers), func(d Driver) bool { return d.Pod.Revision != brokenRevision })
	require.Len(t, restarted, 1)
	w.releaseDriver("v2")
	w.finish(t)
}

func TestASiteShutsDownAndComesBack(t *testing.T) {
	for seed := range seeds(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newSite(t, setup{seed: seed, nodes: 1 + int(seed%5), etcd: 3, limit: 1, vmsPerNode: 2, pinned: true, soleCopy: true,
				lag: time.Duration(seed%3) * tick / 2})
			for _, i := range w.random.Perm(len(w.Hosts)) {
				w.orderShutdown(w.Hosts[i])
				// At once, or long apart. But one of two etcd members would take the API with it.
				if len(w.Hosts) > 2 {
					w.Run(time.Duration(w.random.IntN(2)*w.random.IntN(80)) * tick)
				}
			}
			allOff := w.runUntil(3*time.Minute, func() bool { return !slices.ContainsFunc(w.Hosts, func(h *Host) bool { return h.powered }) })
			require.True(t, allOff, "%v", w.unrest())
			for _, h := range w.Hosts {
				w.after(time.Duration(1+w.random.IntN(20))*tick, h.PowerOn)
			}
			w.finish(t)
			for _, vm := range w.KubeVirt.VMs {
				assert.NotEmpty(t, w.nodeOf(vm.Name), "%s does not run", vm.Name)
			}
		})
	}
}

// With an empty shutdown action, as on EVE, a stopped site stays on until it is rebooted.
func TestAStoppedSiteThatIsStillOnIsRebooted(t *testing.T) {
	staysOn := hooks{config: func(c *model.Config) { c.Commands = with(c.Commands, model.RunShutdown, false) }}
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newSite(t, setup{seed: seed, nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, lag: time.Duration(seed%3) * tick / 2, hooks: staysOn})
			for _, h := range w.Hosts {
				w.orderShutdown(h)
			}
			w.Run(time.Minute)
			for _, h := range w.Hosts {
				require.Equal(t, ds.Complete, h.Seen.Status.Phase)
				w.orderReboot(h)
			}
			w.finish(t)
			for _, h := range w.Hosts {
				assert.Equal(t, 1, h.reboots)
			}
		})
	}
}
