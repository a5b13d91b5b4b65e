package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (s *site) loseAPI() {
	s.Cluster.APIUnreachable = true
	s.Cluster.SelfSynced, s.Cluster.AllSynced, s.Cluster.Unsynced = false, false, []model.Unsynced{{Resource: "nodes", Err: "connection refused"}}
}

func (s *site) regainAPI() {
	s.Cluster.SelfSynced, s.Cluster.AllSynced, s.Cluster.Unsynced = true, true, nil
}

func TestUnknownIsUnsafe(t *testing.T) {
	checkReboots(t, nil, []scenario{
		{"the API is away", (*site).loseAPI, "kubernetes ReadFailed"},
		{"one kind is forbidden", func(s *site) {
			s.Cluster.AllSynced, s.Cluster.Unsynced = false, []model.Unsynced{{Resource: "replicas", Err: "forbidden"}}
		}, "kubernetes ReadFailed"},
		{"the first read is under way", func(s *site) { s.Cluster.AllSynced = false }, "kubernetes Reading"},
		{"there is no such Node", func(s *site) { s.Cluster.Self.UID = "" }, "n3 NodeNotFound"},
	})
}

func TestOnlyEVEMaySkipADrainWithoutTheAPI(t *testing.T) {
	s := newSite(t)
	s.loseAPI()
	s.Items.SkipAfter = 5 * time.Minute
	s.ask(ds.Drain)
	s.pass(time.Hour)
	s.want("kubernetes ReadFailed")
	s.publish(zedagent("1"))
	s.pass(6 * time.Minute)
	s.want()
}

func TestBackingOut(t *testing.T) {
	for name, c := range map[string]struct {
		end     func(*site)
		phase   ds.Phase
		outcome model.Outcome
	}{
		"cancel":     {(*site).cancel, ds.Idle, model.Withdrawn},
		"withdrawal": {func(s *site) { s.publish() }, ds.Idle, model.Withdrawn},
		"timeout":    {func(s *site) { s.pass(25 * time.Hour) }, ds.Failed, model.Failed},
		"timeout without the API": {func(s *site) {
			s.loseAPI()
			s.pass(25 * time.Hour)
			s.regainAPI()
			s.settle()
		}, ds.Failed, model.Failed},
		"a power cut": {(*site).boot, ds.Idle, model.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.slow = true
			s.addVM("vm")
			s.addVolume("db", good(self), rebuilding("n1", 5))
			s.publish(model.Request{Source: "sentinel", Operation: ds.Reboot})
			require.Len(t, s.Cluster.KubeVirt.Migrations, 1)
			s.restart()
			c.end(s)
			s.wantClean(c.phase)
			s.wantRan()
			require.Equal(t, []model.Outcome{c.outcome}, s.outcomes)
		})
	}
}

func TestAFailedActionIsBackedOutAndNotRepeated(t *testing.T) {
	for name, result := range map[string]model.Result{"it fails": {Err: "exit status 1"}, "the node stays up": {}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			s.results[model.RunReboot] = result
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			s.wantClean(ds.Failed)
			s.wantRan(model.RunReboot)
			require.NotNil(t, s.vm("vm"))
			require.Equal(t, ds.ReasonActionFailed, s.last.Status.Failure.Reason)
			s.ask(ds.Reboot)
			s.wantRan(model.RunReboot, model.RunReboot)
		})
	}
}

func TestAStartedActionCannotBeCancelled(t *testing.T) {
	s := newSite(t)
	s.results[model.RunReboot] = model.Result{Err: "signal: terminated", Signalled: true}
	s.ask(ds.Reboot)
	s.cancel()
	require.Contains(t, s.refusals[1], "too late")
	s.restart()
	s.pass(time.Minute)
	s.want()
	s.wantRan(model.RunReboot)
}

func TestCordonOwnership(t *testing.T) {
	t.Run("one that was there stays", func(t *testing.T) {
		s := newSite(t)
		s.Cluster.Self.Unschedulable = true
		s.ask(ds.Reboot)
		s.boot()
		require.Equal(t, ds.Idle, s.last.Status.Phase)
		require.True(t, s.Cluster.Self.Unschedulable)
	})
	t.Run("ours is put back", func(t *testing.T) {
		s := newSite(t)
		s.ask(ds.Drain)
		s.Cluster.Self.Unschedulable, s.Cluster.Self.ResourceVersion = false, s.nextVersion()
		s.settle()
		require.True(t, s.Cluster.Self.Unschedulable)
		s.cancel()
		s.wantClean(ds.Idle)
	})
	t.Run("a restart of the agent is no boot", func(t *testing.T) {
		s := newSite(t)
		s.ask(ds.Drain)
		s.restart()
		s.pass(time.Minute)
		s.want()
		require.Equal(t, 1, s.cordons())
	})
}

func TestBootWatcher(t *testing.T) {
	for name, spoil := range map[string]func(*site){
		"Ready is the old boot's":      func(s *site) { s.Cluster.Self.BootID = "boot" },
		"not Ready":                    func(s *site) { s.Cluster.Self.Ready = false },
		"KubeVirt is not ready":        func(s *site) { s.label(virtLabel, "false", self) },
		"the heartbeat is the old one": func(s *site) { s.Cluster.Self.VirtHeartbeat = s.now.Wall.Add(-30 * time.Second) },
		"Longhorn is not ready":        func(s *site) { s.storageNode(self, func(n *model.StorageNode) { n.Ready = false }) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.ask(ds.Reboot)
			s.powerCycle()
			s.Cluster.Self.BootID, s.Cluster.Self.VirtHeartbeat = s.BootID, s.now.Wall
			spoil(s)
			s.pass(48 * time.Hour)
			s.want("n3 NodeNotReady")
			require.True(t, s.last.Status.Cordoned && s.last.Status.HasTurn)
		})
	}
}

func TestBootWatcherOnANodeThatWasCordonedBefore(t *testing.T) {
	s := newSite(t)
	s.Cluster.Self.Unschedulable = true
	s.ask(ds.Reboot)
	s.powerCycle()
	require.True(t, s.last.Status.HasTurn, "the next node would go before this one is back")
}

func TestTheTurnIsKeptUntilTheReplicasAreRebuilt(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), good("n1"), good("n2"))
	s.ask(ds.Reboot)
	v.Replicas[0], s.Cluster.Longhorn.Nodes[self].InstanceManagers["v1"] = failed(self), false
	s.boot()
	require.False(t, s.Cluster.Self.Unschedulable, "a cordoned node gets no instance manager")
	require.True(t, s.last.Status.HasTurn)

	v.Replicas[0], s.Cluster.Longhorn.Nodes[self].InstanceManagers["v1"] = rebuilding(self, 5), true
	s.pass(time.Hour)
	s.want("db RebuildInProgress")
	require.True(t, s.last.Status.HasTurn)

	v.Replicas[0] = good(self)
	s.settle()
	s.wantClean(ds.Idle)
}

func TestTheTurnIsNotKeptForARebuildThatCannotHappen(t *testing.T) {
	for name, given := range map[string]func(*site){
		"detached":          func(s *site) { detach(s.volume("db")) },
		"rebuilding is off": func(s *site) { s.Cluster.Longhorn.NoRebuilds = true },
		"the disk is gone":  func(s *site) { s.storageNode(self, func(n *model.StorageNode) { n.Disks = nil }) },
		"none ever starts":  func(s *site) { s.boot(); s.pass(13 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			v := s.addVolume("db", good(self), good("n1"), good("n2"))
			s.ask(ds.Reboot)
			v.Replicas[0] = failed(self)
			given(s)
			s.boot()
			s.wantClean(ds.Idle)
		})
	}
}
