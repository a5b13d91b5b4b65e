package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Each row spoils the one other copy in one way. No third node can take a copy,
// so that only the count decides.
func TestWhatIsNotAGoodCopy(t *testing.T) {
	for name, spoil := range map[string]func(*site, *model.Volume, *model.Replica){
		"never written":                  func(_ *site, _ *model.Volume, r *model.Replica) { r.WasHealthy = false },
		"failed, though once healthy":    func(_ *site, _ *model.Volume, r *model.Replica) { r.Failed = true },
		"not healthy since it failed":    func(_ *site, _ *model.Volume, r *model.Replica) { r.FailedSinceHealthy = true },
		"the engine says ERR":            func(_ *site, _ *model.Volume, r *model.Replica) { r.Mode = "ERR" },
		"the engine says WO":             func(_ *site, _ *model.Volume, r *model.Replica) { r.Mode = "WO" },
		"the engine does not list it":    func(_ *site, _ *model.Volume, r *model.Replica) { r.Mode = "" },
		"stopped while attached":         func(_ *site, _ *model.Volume, r *model.Replica) { r.Running = false },
		"on a disk that is gone":         func(_ *site, _ *model.Volume, r *model.Replica) { r.Disk = "other" },
		"on this node too":               func(_ *site, _ *model.Volume, r *model.Replica) { r.Node, r.Disk = self, "disk-"+self },
		"on a node that has been erased": func(_ *site, _ *model.Volume, r *model.Replica) { r.Node = "n9" },
		"no manager of its data engine":  func(_ *site, v *model.Volume, _ *model.Replica) { v.DataEngine = "v2" },
		"Longhorn trails a dead node":    func(s *site, _ *model.Volume, _ *model.Replica) { s.node("n1").Ready = false },
		"detached, on a dead node":       func(s *site, v *model.Volume, _ *model.Replica) { detach(v); s.node("n1").Ready = false },
		"its disk is not ready": func(s *site, _ *model.Volume, _ *model.Replica) {
			s.storageNode("n1", func(n *model.StorageNode) { n.Disks[0].Ready = false })
		},
		"its Longhorn node is not ready": func(s *site, _ *model.Volume, _ *model.Replica) {
			s.storageNode("n1", func(n *model.StorageNode) { n.Ready = false })
		},
		"its node holds a turn": func(s *site, _ *model.Volume, _ *model.Replica) { s.peerTurn("n1", model.TurnHolding) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Config.MaxUnavailable, s.Cluster.Longhorn.NoRebuilds = 2, true
			s.addPod("web")
			v := s.addVolume("db", good(self), good("n1"))
			spoil(s, v, &v.Replicas[1])
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			s.wantRan()
			require.Empty(t, s.evicted())
			require.Equal(t, ds.KindVolume, s.last.Status.Blockers[0].Kind)
		})
	}
}

func TestStorageGate(t *testing.T) {
	checkReboots(t, nil, []scenario{
		{"three good copies", func(s *site) { s.addVolume("db", good(self), good("n1"), good("n2")) }, ""},
		{"detached copies are stopped, and good", func(s *site) { detach(s.addVolume("db", good(self), good("n1"))) }, ""},
		{"a copy on a cordoned peer is good", func(s *site) { s.addVolume("db", good(self), good("n1")); s.node("n1").Unschedulable = true }, ""},
		{"a sole copy", func(s *site) { s.addVolume("db", good(self)) }, "db LastCopy"},
		{"a sole copy, detached", func(s *site) { detach(s.addVolume("db", good(self))) }, "db LastCopy"},
		{"a sole copy that may be stale", func(s *site) { s.addVolume("db", good(self)).Replicas[0].FailedSinceHealthy = true }, "db LastCopy"},
		{"a peer's sole copy", func(s *site) { s.addVolume("db", good("n1")) }, ""},
		{"a volume that was never written", func(s *site) { detach(s.addVolume("db", model.Replica{Name: "r", Node: self})) }, ""},
		{"a faulted volume", func(s *site) { s.addVolume("db", failed(self), failed("n1")).Faulted = true }, ""},
		{"a peer rebuilds the second copy", func(s *site) { s.addVolume("db", good(self), rebuilding("n1", 40)) }, "db RebuildInProgress"},
		{"a peer rebuilds the third copy", func(s *site) { s.addVolume("db", good(self), good("n1"), rebuilding("n2", 40)) }, "db RebuildInProgress"},
		{"100% is not finished", func(s *site) { s.addVolume("db", good(self), good("n1"), rebuilding("n2", 100)) }, "db RebuildInProgress"},
		{"a rebuild that does not concern this node", func(s *site) { s.addVolume("db", good("n1"), rebuilding("n2", 40)) }, ""},
		{"a rebuild of a volume that is only attached here", func(s *site) {
			s.addVolume("db", good("n1"), rebuilding("n2", 40))
			s.addPod("web", "db")
		}, "db RebuildInProgress"},
		{"a rebuild onto this node", func(s *site) { s.addVolume("db", rebuilding(self, 40), good("n1"), good("n2")) }, ""},
		{"a rebuild onto a dead node", func(s *site) {
			s.addVolume("db", good(self), good("n1"), rebuilding("n2", 40))
			s.node("n2").Ready, s.Config.MaxUnavailable = false, 2
		}, ""},
		{"two copies are wanted elsewhere", func(s *site) { s.Config.MinPeerCopies = 2; s.addVolume("db", good(self), good("n1")) }, "db LastCopy"},
		{"two copies on one peer count once", func(s *site) {
			s.Config.MinPeerCopies = 2
			s.addVolume("db", good(self), good("n1"), good("n1")).Replicas[2].Name = "twin"
		}, "db LastCopy"},
		{"an unknown layout", func(s *site) { s.addVolume("db").Layout = "sharded" }, "db UnknownLayout"},
		{"a volume attached here by hand", func(s *site) { s.addVolume("db", good(self), good("n1")).AttachedTo = []string{self} }, "db VolumeAttached"},
		{"neither Longhorn nor KubeVirt", func(s *site) { s.Cluster.Longhorn, s.Cluster.KubeVirt = model.Longhorn{}, model.KubeVirt{} }, ""},
	})
}

func TestOnlyARebuildThatCanHappenIsDue(t *testing.T) {
	onN2 := func(change func(*model.StorageNode)) func(*site) {
		return func(s *site) { s.storageNode("n2", change) }
	}
	checkReboots(t, func(s *site) { s.addVolume("db", good(self), good("n1")).NumberOfReplicas = 3 }, []scenario{
		{"n2 could take it", func(*site) {}, "db RebuildDue"},
		{"n2's failed replica can be used again", func(s *site) {
			s.volume("db").Replicas = append(s.volume("db").Replicas, failed("n2"))
			s.storageNode("n2", func(n *model.StorageNode) { n.Disks[0].Available = 0 })
		}, "db RebuildDue"},
		{"detached", func(s *site) { detach(s.volume("db")) }, ""},
		{"n2 is dead", func(s *site) { s.node("n2").Ready, s.Config.MaxUnavailable = false, 2 }, ""},
		{"n2 is cordoned", func(s *site) { s.node("n2").Unschedulable = true }, ""},
		{"n2 takes no replicas", onN2(func(n *model.StorageNode) { n.AllowScheduling = false }), ""},
		{"n2 is full", onN2(func(n *model.StorageNode) { n.Disks[0].Available = 9 }), ""},
		{"n2's disk takes no replicas", onN2(func(n *model.StorageNode) { n.Disks[0].Schedulable = false }), ""},
		{"n2 lacks a node tag", func(s *site) { s.volume("db").NodeTags = []string{"fast"} }, ""},
		{"n2 lacks a disk tag", func(s *site) { s.volume("db").DiskTags = []string{"ssd"} }, ""},
		{"Longhorn finds no place", func(s *site) { s.volume("db").Unschedulable = true }, ""},
		{"rebuilding is off", func(s *site) { s.Cluster.Longhorn.NoRebuilds = true }, ""},
		{"only this node lacks a copy", func(s *site) {
			s.volume("db").Replicas = []model.Replica{failed(self), good("n1"), good("n2")}
			s.addPod("web", "db")
		}, ""},
	})
}

func TestTwoPeersRebuildOneAfterTheOther(t *testing.T) {
	s := newSite(t)
	s.addPod("web")
	s.addVM("vm")
	v := s.addVolume("db", good(self), rebuilding("n1", 40), failed("n2"))
	s.ask(ds.Reboot)
	require.Equal(t, ds.WaitingForReplicas, s.last.Status.Phase)
	require.Equal(t, []string{"vm"}, s.migrated(), "VMs move meanwhile")

	v.Replicas[1] = good("n1")
	s.pass(11 * time.Minute)
	s.want("db RebuildDue")
	v.Replicas[2] = rebuilding("n2", 0)
	s.pass(time.Hour)
	s.want("db RebuildInProgress")
	require.Empty(t, s.evicted())

	v.Replicas[2] = good("n2")
	s.settle()
	s.wantRan(model.RunReboot)
}

func TestADueRebuildLapses(t *testing.T) {
	s := newSite(t)
	s.addVolume("db", good(self), good("n1"), failed("n2"))
	s.ask(ds.Drain)
	s.pass(12*time.Minute - time.Second)
	s.want("db RebuildDue")
	s.pass(2 * time.Second)
	s.want()
	require.Equal(t, []string{"db RebuildOverdue"}, s.warnings())
}

func TestALapsedWaitDoesNotCordonAgainAndAgain(t *testing.T) {
	for name, given := range map[string]func(*site){
		"a rebuild that never starts":     func(s *site) { s.addVolume("db", good(self), failed("n1")) },
		"a copy that is never confirmed":  func(s *site) { s.addVolume("db", good(self), good("n1")).Replicas[1].Mode = "" },
		"an extra copy that never starts": func(s *site) { s.addVolume("db", good(self)).Policy = "copy" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			given(s)
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			s.wantRan()
			require.LessOrEqual(t, s.cordons(), 1)
			require.Equal(t, ds.Blocked, s.last.Status.Phase)
			require.False(t, s.last.Status.HasTurn)
		})
	}
}

func TestARebuildSaysHowFarAndHowLong(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), rebuilding("n1", 20))
	s.ask(ds.Reboot)
	first := s.last.Status.Blockers[0]
	require.Zero(t, first.SecondsLeft, "one sample gives no rate")

	s.pass(time.Minute)
	v.Replicas[1].Progress = 40
	s.settle()
	b := s.last.Status.Blockers[0]
	require.Equal(t, "the copy on n1 is 40% rebuilt from this node, about 3m left", b.Message)
	require.Equal(t, 40, *b.Percent)
	require.Equal(t, 180, b.SecondsLeft)
	require.Equal(t, first.Since, b.Since)

	v.Replicas[1].Progress = 5
	s.settle()
	require.Zero(t, s.last.Status.Blockers[0].SecondsLeft, "it has started again")
}

func TestEveryBlockerIsListed(t *testing.T) {
	s := newSite(t)
	s.addVolume("a", good(self))
	s.addVolume("b", good(self), rebuilding("n1", 1))
	s.addVM("vm").Migratable = false
	s.addPod("web")
	s.addBudget("pdb", "web", 0)
	s.node(self).Annotations[model.HoldAnnotation] = "audit"
	s.node("n2").Ready = false
	s.ask(ds.Reboot)
	s.wantUndisturbed("a LastCopy", "b RebuildInProgress", "vm CannotMove", "pdb BudgetExhausted", "n3 Held", "n2 PeerNotReady")
	for _, b := range s.last.Status.Blockers {
		require.NotEmpty(t, b.Remedy, b.Name)
		require.NotZero(t, b.Since, b.Name)
	}
}

func TestTheFreshReadHasTheLastWord(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), good("n1"))
	s.Commands = []model.Command{{Request: model.Request{Source: "cli", Operation: ds.Reboot}}}
	for i := 0; i < 50 && !s.Cluster.Fresh; i++ {
		s.decide()
	}
	require.True(t, s.Cluster.Fresh)
	v.Replicas[1] = rebuilding("n1", 0)
	s.decide()
	require.True(t, s.last.Resync)
	s.want("db RebuildInProgress")
	s.wantRan()
}
