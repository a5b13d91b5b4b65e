package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestWhoIsAway(t *testing.T) {
	turn := func(state model.TurnState) func(*site) { return func(s *site) { s.peerTurn("n1", state) } }
	kured := func(node string, age, ttl time.Duration) func(*site) {
		return func(s *site) {
			s.Cluster.Kured = []model.KuredLock{{Node: node, Created: s.now.Wall.Add(-age), TTL: ttl}}
		}
	}
	percent := func(limit int) func(*site) {
		return func(s *site) {
			s.addNodes("n4", "n5")
			s.Config.MaxUnavailable, s.Config.MaxUnavailablePercent, s.node("n1").Ready = limit, true, false
		}
	}
	checkReboots(t, nil, []scenario{
		{"a holder", turn(model.TurnHolding), "n1 TurnHeld"},
		{"a holder that rebuilds", turn(model.TurnReturning), "n1 TurnHeld"},
		{"an unreadable entry", turn(model.TurnUnknown), "n1 TurnUnknown"},
		{"a state of a later version", turn("hibernating"), "n1 TurnHeld"},
		{"a blocked peer", turn(model.TurnBlocked), ""},
		{"a peer that has waited longer", turn(model.TurnWaiting), "n1 Queued"},
		{"a peer that has waited less", func(s *site) {
			s.peerTurn("n1", model.TurnWaiting, func(turn *model.Turn) { turn.Since = s.now.Wall.Add(time.Minute) })
		}, ""},
		{"room for the queue and this node", func(s *site) { s.peerTurn("n1", model.TurnWaiting); s.Config.MaxUnavailable = 2 }, ""},
		{"a peer that is not Ready", func(s *site) { s.node("n1").Ready = false }, "n1 PeerNotReady"},
		{"a holder that is down counts once", func(s *site) {
			s.peerTurn("n1", model.TurnHolding)
			s.node("n1").Ready, s.Config.MaxUnavailable = false, 2
		}, ""},
		{"a holder whose Node is deleted", func(s *site) { s.peerTurn("n9", model.TurnHolding) }, ""},
		{"an administrator's cordon", func(s *site) { s.node("n1").Unschedulable = true }, ""},
		{"a peer's own cordon, the Lease being lost", func(s *site) { s.node("n1").Annotations[model.CordonAnnotation] = "boot" }, "n1 TurnHeld"},
		{"the tie-breaker", func(s *site) {
			s.label(etcdRole, "true", "n1", "n2", self)
			s.label("tie-breaker-node", "true", "n1")
			s.node("n1").Unschedulable = true
		}, ""},
		{"kured's lock", kured("n1", time.Hour, 0), "n1 KuredLock"},
		{"kured's lock, unreadable", kured("", 0, 0), "unknown KuredLock"},
		{"kured's lock, expired", kured("n1", time.Hour, time.Minute), ""},
		{"kured's lock, held for this node", kured(self, 0, 0), ""},
		{"39% of five is one", percent(39), "n1 PeerNotReady"},
		{"40% of five is two", percent(40), ""},
		{"1% still lets one go", func(s *site) { s.Config.MaxUnavailable, s.Config.MaxUnavailablePercent = 1, true }, ""},
	})
}

func TestQuorum(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	role := func(key, value string, nodes ...string) func(*site) {
		return func(s *site) { s.label(key, value, nodes...) }
	}
	// In each row n1 is down, and the limit alone would let this node go.
	checkReboots(t, func(s *site) {
		s.addNodes("n4", "n5")
		s.Config.MaxUnavailable, s.node("n1").Ready = 5, false
		s.Config.Quorums = []model.Quorum{{Name: "kvdb", Selector: labels.SelectorFromSet(labels.Set{"px/metadata-node": "true"})}}
	}, []scenario{
		{"k3s and RKE2", role(etcdRole, "true", "n1", "n2", self), "n1 QuorumAtRisk"},
		{"kubeadm", role(controlPlane, "", "n1", "n2", self), "n1 QuorumAtRisk"},
		{"the old master role", role("node-role.kubernetes.io/master", "", "n1", "n2", self), "n1 QuorumAtRisk"},
		{"a control plane apart from etcd", func(s *site) { s.label(etcdRole, "true", "n1", "n2", "n4"); s.label(controlPlane, "true", "n1", self) }, ""},
		{"this node is a worker", role(etcdRole, "true", "n1", "n2", "n4"), ""},
		{"the dead node is a worker", role(etcdRole, "true", "n2", self, "n4"), ""},
		{"two members go one at a time", role(etcdRole, "true", "n1", self), "n1 QuorumAtRisk"},
		{"four members spare one", role(etcdRole, "true", "n1", "n2", self, "n4"), "n1 QuorumAtRisk"},
		{"five members spare two", role(etcdRole, "true", "n1", "n2", self, "n4", "n5"), ""},
		{"a configured group", role("px/metadata-node", "true", "n1", self, "n5"), "n1 QuorumAtRisk"},
	})
}

func TestASmallGroupGoesWithAWarning(t *testing.T) {
	for _, members := range [][]string{{self}, {self, "n1"}} {
		s := newSite(t)
		s.label(etcdRole, "true", members...)
		s.ask(ds.Drain)
		s.want()
		require.Equal(t, []string{"n3 NoSpareMember"}, s.warnings())
	}
}

func TestTimeNeverFreesATurn(t *testing.T) {
	s := newSite(t)
	s.peerTurn("n1", model.TurnHolding)
	s.node("n1").Ready = false
	s.ask(ds.Reboot)
	s.pass(30 * 24 * time.Hour)
	s.settle()
	s.wantUndisturbed("n1 TurnHeld")
	require.Contains(t, s.last.Status.Blockers[0].Message, "since 2026-06-01T11:00:00Z, for reboot, asked by cli")
}

func TestTimeoutStandsWhileAPeersTurnHoldsTheOtherCopy(t *testing.T) {
	s := newSite(t)
	s.addVolume("db", good(self), good("n1"))
	s.peerTurn("n1", model.TurnHolding)
	s.ask(ds.Reboot)
	s.pass(48 * time.Hour)
	delete(s.Cluster.Lease.Turns, "n1")
	s.settle()
	s.wantRan(model.RunReboot)
}

func TestADeadAgentLosesItsPlaceInTheQueue(t *testing.T) {
	s := newSite(t)
	s.peerTurn("n1", model.TurnWaiting)
	s.ask(ds.Reboot)
	s.pass(time.Minute)
	s.wantRan(model.RunReboot)
}

func TestAnExpiringKuredLockWakesTheAgent(t *testing.T) {
	s := newSite(t)
	s.Cluster.Kured = []model.KuredLock{{Node: "n1", Created: s.now.Wall, TTL: time.Hour}}
	s.ask(ds.Reboot)
	s.pass(61 * time.Minute)
	s.wantRan(model.RunReboot)
}

func TestLosingTheRaceForTheTurnDisturbsNothing(t *testing.T) {
	s := newSite(t)
	s.refuse = func(action model.Action) (r model.Result) {
		if write, ok := action.(model.SetTurn); ok && write.Turn.State == model.TurnHolding {
			s.peerTurn("n1", model.TurnHolding)
			r = model.Result{Err: "conflict", Conflict: true}
		}
		return r
	}
	s.ask(ds.Reboot)
	s.wantUndisturbed("n1 TurnHeld")
}

func TestAPeerDyingInMidDrainPausesIt(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addVM("vm")
	s.ask(ds.Reboot)
	s.node("n2").Ready = false
	s.pass(2 * time.Second)
	require.True(t, s.Cluster.Self.Unschedulable, "a flicker undoes nothing")
	s.pass(2 * time.Second)
	s.want("n2 PeerNotReady")
	require.False(t, s.Cluster.Self.Unschedulable)
	require.False(t, s.last.Status.HasTurn)
	require.Empty(t, s.Cluster.KubeVirt.Migrations)

	s.node("n2").Ready, s.slow = true, false
	s.settle()
	s.wantRan(model.RunReboot)
}
