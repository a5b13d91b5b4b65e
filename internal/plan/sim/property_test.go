package sim

import (
	"encoding/json"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides: the same cases on every run.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value)
	}
	goleak.VerifyTestMain(m)
}

// everyDecision checks a property on all that is decided while a drawn site is drained, rebooted and disturbed.
func everyDecision(t *testing.T, property func(*rapid.T, plan.Snapshot, model.Time, plan.Decision)) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(randomSetup(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(3, 5).Draw(t, "nodes")))
		w.onDecide = func(s plan.Snapshot, now model.Time, d plan.Decision) { property(t, s, now, d) }
		for _, move := range rapid.SliceOfN(rapid.IntRange(0, 6), 3, 8).Draw(t, "moves") {
			n := w.nodes[rapid.IntRange(0, len(w.nodes)-1).Draw(t, "node")]
			switch {
			case !n.powered:
			case move == 0:
				w.cutPower(n, 20)
			case move == 1:
				n.agent.state.Commands = []model.Command{{Cancel: true}}
			case move == 2:
				w.revision = "v2"
			case move == 3:
				n.orderUpdate()
			case move == 4:
				n.requests = []model.Request{{Source: "pubsub/zedagent", ID: w.id(), Operation: ds.Drain, Requester: ds.RequestedByDeviceOp}}
			default:
				n.orderReboot()
			}
			w.run(rapid.IntRange(0, 40).Draw(t, "ticks"))
		}
	})
}

func TestTheSameSnapshotGivesTheSameDecision(t *testing.T) {
	everyDecision(t, func(t *rapid.T, s plan.Snapshot, now model.Time, d plan.Decision) {
		before, _ := json.Marshal(s.Record)
		require.Equal(t, d, plan.Decide(s, now))
		after, _ := json.Marshal(s.Record)
		require.Equal(t, before, after, "Decide has changed its input")
	})
}

func TestEveryWaitHasABlocker(t *testing.T) {
	everyDecision(t, func(t *rapid.T, _ plan.Snapshot, _ model.Time, d plan.Decision) {
		if !slices.Contains([]ds.Phase{ds.Idle, ds.Complete, ds.Failed}, d.Status.Phase) {
			require.NotEmpty(t, d.Status.Blockers, "in %s", d.Status.Phase)
		}
		for _, b := range d.Status.Blockers {
			require.NotContains(t, []string{string(b.Kind), b.Name, string(b.Reason), b.Message, b.Remedy}, "", "%+v", b)
			require.False(t, b.Since.IsZero())
		}
	})
}

func TestNeverCompleteWhileAGateIsClosed(t *testing.T) {
	closers := map[string]func(*model.Cluster){
		"a stale read": func(c *model.Cluster) {
			c.AllSynced, c.Unsynced = false, []model.Unsynced{{Resource: "pods", Err: "gone"}}
		},
		"no cordon": func(c *model.Cluster) { c.Self.Unschedulable = false },
		"no turn":   func(c *model.Cluster) { c.Lease.Turns = nil },
		"a pod":     func(c *model.Cluster) { c.Pods = append(slices.Clone(c.Pods), model.Pod{UID: "late"}) },
		"a VM": func(c *model.Cluster) {
			c.KubeVirt.VMIs = append(slices.Clone(c.KubeVirt.VMIs), model.VMI{Ref: model.Ref{Name: "late"}, UID: "late", Node: c.Self.Name})
		},
		"dead peers": func(c *model.Cluster) {
			c.Peers = slices.Clone(c.Peers)
			for i := range c.Peers {
				c.Peers[i].Ready = false
			}
		},
		"a sole copy": func(c *model.Cluster) { addVolume(c, model.Replica{Node: c.Self.Name, WasHealthy: true}) },
		"a rebuild": func(c *model.Cluster) {
			peer := c.Peers[slices.IndexFunc(c.Peers, func(n model.Node) bool { return n.Ready })]
			addVolume(c, model.Replica{Node: c.Self.Name, WasHealthy: true}, model.Replica{Node: peer.Name, Rebuilding: true})
		},
	}
	completions := 0
	everyDecision(t, func(t *rapid.T, s plan.Snapshot, now model.Time, d plan.Decision) {
		// Once the action has started there is nothing to take back.
		if op := s.Record.Op; d.Status.Phase != ds.Complete || op.Stage == model.Acting || op.Stage == model.Acted {
			return
		}
		completions++
		require.True(t, s.Cluster.Fresh || s.Record.Op.Stage == model.Drained, "Complete without a fresh read")
		for name, closeGate := range closers {
			closed := s
			closeGate(&closed.Cluster)
			d := plan.Decide(closed, now)
			require.NotEqual(t, ds.Complete, d.Status.Phase, name)
			require.NotEqual(t, ds.StateComplete, d.EVE.Status, name)
		}
	})
	require.Greater(t, completions, 10)
}

func addVolume(c *model.Cluster, replicas ...model.Replica) {
	c.Longhorn.Volumes = append(slices.Clone(c.Longhorn.Volumes), model.Volume{Ref: model.Ref{Name: "late"}, Attached: true, NumberOfReplicas: len(replicas), Replicas: replicas})
}

func TestABackOutRemovesOurMarksAndNobodyElses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSetup(rapid.Uint64().Draw(t, "seed"), 3)
		s.vmsPerNode = 3
		w := newWorld(s)
		n, halted := w.nodes[0], w.vms[0]
		halted.RunStrategy, halted.strategy = model.RunHalted, model.RunHalted
		theirs := &migration{vm: w.vms[1], uid: w.vms[1].uid, Migration: model.Migration{Ref: model.Ref{Namespace: "apps", Name: "theirs"}, VMIName: w.vms[1].Name}}
		w.migrations = append(w.migrations, theirs)
		cordoned := rapid.Bool().Draw(t, "cordoned by an administrator")
		if cordoned {
			w.markNode(n, model.PatchNode{Unschedulable: new(true), Labels: map[string]string{"admin": "true"}})
		}
		n.agent.state.Commands = []model.Command{{Request: model.Request{Source: "cli", Operation: ds.Drain}}}
		w.run(rapid.IntRange(1, 60).Draw(t, "ticks"))
		n.agent.state.Commands = []model.Command{{Cancel: true}}
		w.run(1)

		require.Empty(t, w.settle())
		require.Empty(t, w.harms)
		require.Equal(t, cordoned, n.Unschedulable)
		require.Contains(t, w.migrations, theirs)
		require.Empty(t, halted.uid)
	})
}
