package sim

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// story is one operation on n0, which has VMs to move, one to stop, and a sole copy.
type story struct {
	play    func(w *world, n *node)
	reboots int
	version string
}

func stories() map[string]story {
	return map[string]story{
		"reboot":  {func(_ *world, n *node) { n.orderReboot() }, 1, "1"},
		"update":  {func(_ *world, n *node) { n.orderUpdate() }, 1, "2"},
		"rollout": {func(w *world, _ *node) { w.revision = "v2" }, 0, "1"},
		"annotation": {func(w *world, n *node) {
			w.markNode(n, model.PatchNode{Annotations: map[string]string{model.RequestAnnotation: "reboot"}})
		}, 1, "1"},
		"failed action": {func(_ *world, n *node) { n.actionFails = true; n.orderReboot() }, 0, "1"},
		"back-out": {func(w *world, n *node) {
			n.requests = []model.Request{{Source: "pubsub/zedagent", ID: "1", Operation: ds.Drain, Requester: ds.RequestedByDeviceOp}}
			w.runUntil(200, func() bool { return n.requests == nil || n.agent != nil && n.agent.eve.Status == ds.StateComplete })
			n.requests = nil
		}, 0, "1"},
	}
}

// playWith plays the story with a fault before or after n0's write of that number, and returns the writes.
func playWith(t *testing.T, s story, at int, after bool, fault func(*world, *node)) (w *world, writes []string) {
	t.Helper()
	w = newWorld(setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 2, pinned: true, soleCopy: true, hooks: true, maxLag: 1})
	w.onWrite = func(n *node, what string, done bool) bool {
		if n.index != 0 {
			return false
		}
		if !done {
			writes = append(writes, what)
		}
		if len(writes) != at || done != after {
			return false
		}
		at = -1
		fault(w, n)
		return true
	}
	s.play(w, w.nodes[0])
	w.run(2)
	require.Empty(t, w.settle())
	require.Empty(t, w.harms)
	return w, writes
}

func TestACrashAtEveryWriteEndsInTheSamePlace(t *testing.T) {
	for name, s := range stories() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, writes := playWith(t, s, -1, false, nil)
			require.Greater(t, len(writes), 20)
			t.Logf("%d writes, %d cases", len(writes), 4*len(writes))
			for i, what := range writes {
				for _, after := range []bool{false, true} {
					t.Run(fmt.Sprintf("kill at %d %s, after %t", i+1, what, after), func(t *testing.T) {
						w, _ := playWith(t, s, i+1, after, (*world).startAgent)
						n := w.nodes[0]
						assert.Equal(t, s.reboots, n.reboots)
						assert.Equal(t, s.version, n.osVersion)
						assert.Equal(t, "n0", w.vm("pinned").node)
						assert.Len(t, w.volume("archive").Replicas, 1)
					})
					t.Run(fmt.Sprintf("power cut at %d %s, after %t", i+1, what, after), func(t *testing.T) {
						w, _ := playWith(t, s, i+1, after, func(w *world, n *node) { w.cutPower(n, bootTicks) })
						n := w.nodes[0]
						assert.LessOrEqual(t, n.reboots, s.reboots)
						assert.Equal(t, s.version, n.osVersion)
						assert.Len(t, w.volume("archive").Replicas, 1)
					})
				}
			}
		})
	}
}

func TestALostRecordStrandsNothing(t *testing.T) {
	s := stories()["reboot"]
	_, writes := playWith(t, s, -1, false, nil)
	for i, what := range writes {
		t.Run(fmt.Sprintf("at %d %s", i+1, what), func(t *testing.T) {
			w, _ := playWith(t, s, i+1, true, func(w *world, n *node) { n.disk = nil; w.startAgent(n) })
			assert.LessOrEqual(t, w.nodes[0].reboots, 1)
			assert.Equal(t, "n0", w.vm("pinned").node)
		})
	}
}
