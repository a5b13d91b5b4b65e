package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func randomSetup(seed uint64, nodes int) setup {
	random := rand.New(rand.NewPCG(seed, 2))
	s := setup{seed: seed, nodes: nodes, etcd: 3, limit: 1 + random.IntN(max(2, nodes/3)), kvdb: random.Perm(nodes)[:3],
		vmsPerNode: 1, pinned: random.IntN(2) == 0, soleCopy: random.IntN(2) == 0, hooks: random.IntN(2) == 0,
		maxLag: random.IntN(5), faultRate: 0.1}
	if nodes >= 5 && random.IntN(2) == 0 {
		s.etcd = 5
	}
	return s
}

// storm orders every node to go, at random times, while nodes die and agents crash.
func storm(s setup) *world {
	w := newWorld(s)
	orders := w.random.Perm(s.nodes)
	for i := 0; len(orders) > 0 || i < 150; i++ {
		for len(orders) > 0 && w.random.IntN(3) > 0 {
			if n := w.nodes[orders[0]]; w.random.IntN(2) == 0 {
				n.orderReboot()
			} else {
				n.orderUpdate()
			}
			orders = orders[1:]
		}
		switch n, roll := w.nodes[w.random.IntN(s.nodes)], w.random.IntN(100); {
		case !n.powered:
		case roll < 2:
			w.cutPower(n, 1+w.random.IntN(40))
		case roll < 12:
			w.startAgent(n)
		case roll == 12:
			w.revision = "v2"
		}
		w.run(1)
	}
	return w
}

func TestStormsBreakNoRuleAndEnd(t *testing.T) {
	sizes := []struct{ nodes, seeds int }{{3, 60}, {4, 30}, {5, 30}, {9, 10}, {20, 2}, {50, 1}}
	for _, size := range sizes {
		for seed := range uint64(size.seeds) {
			t.Run(fmt.Sprintf("%d nodes, seed %d", size.nodes, seed), func(t *testing.T) {
				t.Parallel()
				w := storm(randomSetup(seed, size.nodes))
				require.Empty(t, w.settle())
				require.Empty(t, w.harms)
				for _, n := range w.nodes {
					assert.LessOrEqual(t, n.reboots, 1, "reboots of %s", n.Name)
					if n.device.OSVersion != "" {
						assert.Equal(t, "2", n.osVersion, "the version of %s", n.Name)
					} else {
						assert.Positive(t, n.bootedAt, "%s has not booted", n.Name)
					}
				}
			})
		}
	}
}

// The storms would prove nothing if they passed without the rules.
func TestStormsFailWithoutARule(t *testing.T) {
	for name, c := range map[string]struct {
		without rule
		harm    string
	}{
		"the limit":            {limitRule, "limit:"},
		"quorums":              {quorumRule, "quorum:"},
		"the arbitrated write": {arbitration, "hold a turn"},
		"the storage gate":     {storageGate, "storage:"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(300) {
				s := randomSetup(seed, 6)
				s.without = c.without
				if w := storm(s); strings.Contains(strings.Join(w.harms, "\n"), c.harm) {
					t.Logf("seed %d: %s", seed, w.harms[0])
					return
				}
			}
			t.Error("no storm notices that it is missing")
		})
	}
}

func TestOnlyTheFreshReadSavesAnAgentWhoseWatchIsSilent(t *testing.T) {
	for without, reboots := range map[rule]int{nothing: 0, freshRead: 1} {
		w := newWorld(setup{nodes: 3, etcd: 3, limit: 1, without: without})
		w.nodes[0].agent.stuck = w.observe()
		w.cutPower(w.nodes[1], 0)
		w.run(notReadyTicks + 1)
		w.nodes[0].orderReboot()
		w.run(60)
		assert.Equal(t, reboots, w.nodes[0].reboots)
		assert.Equal(t, reboots > 0, len(w.harms) > 0, "%v", w.harms)
	}
}

// With an empty shutdown action, as on EVE, a stopped site stays on until it is rebooted.
func TestAStoppedSiteThatIsStillOnIsRebooted(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(setup{seed: seed, nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, maxLag: int(seed % 3)})
		for _, n := range w.nodes {
			n.agent.state.Config.Commands[model.RunShutdown] = false
			n.orderShutdown()
		}
		w.run(100)
		for _, n := range w.nodes {
			require.Equal(t, ds.Complete, n.agent.status.Phase, "seed %d", seed)
			n.orderReboot()
		}
		require.Empty(t, w.settle(), "seed %d", seed)
		for _, n := range w.nodes {
			assert.Equal(t, 1, n.reboots, "seed %d", seed)
		}
	}
}

func TestARollMovesVMsLessWithThePreference(t *testing.T) {
	perVM := func(nodes int, busyHosts bool, without rule) float64 {
		const seeds = 8
		migrations, vms := 0, 0
		for seed := range uint64(seeds) {
			w := newWorld(setup{seed: seed, nodes: nodes, etcd: 3, limit: 1, vmsPerNode: 4, busyHosts: busyHosts, without: without})
			for _, n := range w.nodes {
				n.orderReboot()
			}
			w.run(2)
			require.Empty(t, w.settle())
			for _, v := range w.vms {
				migrations, vms = migrations+v.migrations, vms+1
			}
		}
		return float64(migrations) / float64(vms)
	}
	for _, nodes := range []int{3, 5} {
		for _, busyHosts := range []bool{false, true} {
			with, without := perVM(nodes, busyHosts, nothing), perVM(nodes, busyHosts, preference)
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
	w := newWorld(setup{nodes: 5, etcd: 3, limit: 1, vmsPerNode: 1, maxLag: 2})
	w.revision = "broken"
	w.run(200)
	restarted := 0
	for _, n := range w.nodes {
		restarted += n.driverDeletes
	}
	require.Equal(t, 1, restarted)
	w.revision = "v2"
	require.Empty(t, w.settle())
	assert.Empty(t, w.harms)
}

func TestASiteShutsDownAndComesBack(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(setup{seed: seed, nodes: 1 + int(seed%5), etcd: 3, limit: 1, vmsPerNode: 2, pinned: true, soleCopy: true, maxLag: int(seed % 3)})
		for _, i := range w.random.Perm(len(w.nodes)) {
			w.nodes[i].orderShutdown()
			w.run(w.random.IntN(2) * w.random.IntN(80)) // at once, or long apart
		}
		require.True(t, w.runUntil(300, func() bool {
			return !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.powered })
		}), "seed %d: %v", seed, w.unrest())
		for _, n := range w.nodes {
			n.onAt = w.now + 1 + w.random.IntN(20)
		}
		require.Empty(t, w.settle(), "seed %d", seed)
		require.Empty(t, w.harms, "seed %d", seed)
		for _, v := range w.vms {
			require.NotEmpty(t, v.node, "seed %d: %s does not run", seed, v.Name)
		}
	}
}
