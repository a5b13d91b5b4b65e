package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

func TestARollMovesVMsLessWithThePreference(t *testing.T) {
	dropPreference := func(_ *World, step *model.Step) {
		if migrate, ok := step.Action.(model.Migrate); ok {
			migrate.Hostname = ""
			step.Action = migrate
		}
	}
	perVM := func(nodes int, busyHosts bool, sabotage hooks) float64 {
		const seeds, vmsPerNode = 8, 4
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

func TestABrokenDriverStopsTheRolloutAtOneNode(t *testing.T) {
	w := newSite(t, setup{nodes: 5, etcd: 3, limit: 1, vmsPerNode: 1, lag: tick})
	w.releaseDriver(brokenRevision)
	w.Run(2 * time.Minute)
	restarted := slices.DeleteFunc(slices.Clone(w.Drivers), func(d Driver) bool { return d.Pod.Revision != brokenRevision })
	require.Len(t, restarted, 1)
	w.releaseDriver("v2")
	w.finish(t)
}
