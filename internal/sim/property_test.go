package sim

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// everyDecision checks a property on all that is decided while a drawn site is drained, rebooted and disturbed.
func everyDecision(t *testing.T, property func(*rapid.T, decision)) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		w := newSite(t, randomSetup(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(3, 5).Draw(t, "nodes")))
		w.hooks.decided = func(d decision) { property(t, d) }
		moves := []func(*Host){
			w.orderReboot, w.orderReboot, w.orderUpdate, w.requestDrain, cancel,
			func(h *Host) { h.powerCycle(20 * tick) },
			func(*Host) { w.releaseDriver("v2") },
		}
		for _, move := range rapid.SliceOfN(rapid.IntRange(0, len(moves)-1), 3, 8).Draw(t, "moves") {
			if h := w.Hosts[rapid.IntRange(0, len(w.Hosts)-1).Draw(t, "node")]; h.powered {
				moves[move](h)
			}
			w.Run(time.Duration(rapid.IntRange(0, 40).Draw(t, "ticks")) * tick)
		}
		require.Empty(t, w.Harms)
	})
}

func TestTheSameSnapshotGivesTheSameDecision(t *testing.T) {
	everyDecision(t, func(t *rapid.T, d decision) {
		before, _ := json.Marshal(d.snapshot.Record)
		require.Equal(t, d.Decision, plan.Decide(d.snapshot, d.now))
		after, _ := json.Marshal(d.snapshot.Record)
		require.Equal(t, before, after, "Decide has changed its input")
	})
}

// The world itself requires a blocker of every wait. This shows that it sees enough waits.
func TestEveryWaitHasABlocker(t *testing.T) {
	if testing.Short() {
		t.Skip("a sample of the cases need not meet every phase")
	}
	phases := map[ds.Phase]bool{}
	everyDecision(t, func(_ *rapid.T, d decision) { phases[d.Status.Phase] = true })
	for _, phase := range []ds.Phase{
		ds.Staging, ds.Checking, ds.WaitingForTurn, ds.Cordoning, ds.WaitingForReplicas, ds.MigratingVMs,
		ds.StoppingVMs, ds.DetachingVolumes, ds.Confirming, ds.Recovering, ds.BackingOut,
	} {
		require.Contains(t, phases, phase)
	}
}

// gateClosers each change a cluster so that its node must not go.
func gateClosers() map[string]func(*model.Cluster) {
	addVolume := func(c *model.Cluster, replicas ...model.Replica) {
		late := model.Volume{Ref: model.Ref{Name: "late"}, Attached: true, NumberOfReplicas: len(replicas), Replicas: replicas}
		c.Longhorn.Volumes = append(slices.Clone(c.Longhorn.Volumes), late)
	}
	return map[string]func(*model.Cluster){
		"a failed read": func(c *model.Cluster) {
			c.AllSynced = false
			c.Unsynced = []model.Unsynced{{Resource: "pods", Err: "gone"}}
		},
		"no cordon": func(c *model.Cluster) { c.Self.Unschedulable = false },
		"no turn":   func(c *model.Cluster) { c.Lease.Turns = nil },
		"a pod":     func(c *model.Cluster) { c.Pods = append(slices.Clone(c.Pods), model.Pod{UID: "late", OwnerUID: "web"}) },
		"a VM": func(c *model.Cluster) {
			c.KubeVirt.VMIs = append(slices.Clone(c.KubeVirt.VMIs), model.VMI{Ref: model.Ref{Name: "late"}, UID: "late", Node: c.Self.Name})
		},
		"dead peers": func(c *model.Cluster) {
			c.Peers = slices.Clone(c.Peers)
			for i := range c.Peers {
				c.Peers[i].Ready = false
			}
		},
		"a sole copy": func(c *model.Cluster) { addVolume(c, GoodReplica(c.Self.Name)) },
		"a rebuild": func(c *model.Cluster) {
			peer := find(c.Peers, func(n *model.Node) bool { return n.Ready })
			addVolume(c, GoodReplica(c.Self.Name), RebuildingReplica(peer.Name, c.Self.Name))
		},
	}
}

// The world itself requires a fresh read of every decision that first reaches
// Complete or starts the action. This checks what is made of that read, and of
// the watches while Complete stays published.
func TestNeverCompleteWhileAGateIsClosed(t *testing.T) {
	starts := func(d plan.Decision) bool {
		return slices.ContainsFunc(d.Steps, func(step model.Step) bool { return isAction(step.Action) })
	}
	completions := 0
	actedInBoot := map[*Host]string{}
	everyDecision(t, func(t *rapid.T, d decision) {
		// Once the action has started there is nothing to take back.
		if d.Status.Phase != ds.Complete || actedInBoot[d.host] == d.host.BootID {
			return
		}
		if starts(d.Decision) {
			actedInBoot[d.host] = d.host.BootID
		}
		completions++
		for name, closeGate := range gateClosers() {
			closed := d.snapshot
			closeGate(&closed.Cluster)
			decision := plan.Decide(closed, d.now)
			require.NotEqual(t, ds.Complete, decision.Status.Phase, name)
			require.NotEqual(t, ds.StateComplete, decision.EVE.Status, name)
			require.False(t, starts(decision), name)
		}
	})
	require.Greater(t, completions, 10)
}

func TestABackOutRemovesOurMarksAndNobodyElses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomSetup(rapid.Uint64().Draw(t, "seed"), 3)
		s.vmsPerNode = 3
		w := newSite(t, s)
		w.setStrategy("n0-vm0", model.RunHalted)
		w.AddMigration(model.Migration{Ref: appRef("theirs"), VMIName: "n0-vm1"})
		w.cordoned["n0"] = rapid.Bool().Draw(t, "cordoned by an administrator")
		w.Node("n0").Unschedulable = w.cordoned["n0"]
		w.Commit()

		w.Hosts[0].Submit(model.Request{Origin: model.Origin{Source: "cli"}, Kind: model.KindDrain})
		w.Run(time.Duration(rapid.IntRange(1, 60).Draw(t, "ticks")) * tick)
		cancel(w.Hosts[0])
		w.finish(t)

		require.NotNil(t, find(w.KubeVirt.Migrations, func(m *model.Migration) bool { return m.Name == "theirs" }))
		require.Nil(t, w.vmi(appRef("n0-vm0")))
	})
}
