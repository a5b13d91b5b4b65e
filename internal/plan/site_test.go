package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// furnish adds all that would hold up an ordinary drain.
func furnish(s *site) {
	s.addVolume("disk", good(self))
	s.addVolume("files", good(self))
	s.addVM("vm", "disk").Migratable = false
	s.addPod("web", "files")
	s.addBudget("pdb", "web", 0)
	s.addPod("virt-controller").Essential = true
	s.addManager()
	s.addBudget("longhorn", "manager", 0)
}

func shutsDown(turn *model.Turn) { turn.Shutdown = true }

func TestASingleNodeStopsEverythingAndBringsItBack(t *testing.T) {
	s := newSite(t)
	s.Cluster.Peers = nil
	furnish(s)
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
	require.Nil(t, s.vm("vm"))
	require.Equal(t, []string{"web"}, s.evicted())
	require.True(t, all[model.RemovePod](s)[0].Force, "budgets aside")
	s.boot()
	s.wantClean(ds.Idle)
	require.NotNil(t, s.vm("vm"))
}

func TestWhatStillHoldsASingleNode(t *testing.T) {
	checkReboots(t, func(s *site) { s.Cluster.Peers = nil }, []scenario{
		{"an attached volume", func(s *site) { s.addVolume("db", good(self)).AttachedTo = []string{self} }, "db VolumeAttached"},
		{"drain-policy=block", func(s *site) { s.addVM("vm").Policy = "block" }, "vm PolicyBlocks"},
		{"a hold", func(s *site) { s.node(self).Annotations[model.HoldAnnotation] = "" }, "n3 Held"},
		{"not an External VM", func(s *site) { s.addVM("vm").EvictionStrategy = "External" }, ""},
	})
}

func TestASiteShutsDownInStep(t *testing.T) {
	s := newSite(t)
	s.label(etcdRole, "true", "n1", "n2", self)
	furnish(s)
	peersAre := func(state model.TurnState) {
		s.peerTurn("n1", state, shutsDown)
		s.peerTurn("n2", state, shutsDown)
		s.settle()
	}
	s.ask(ds.Shutdown)
	require.Equal(t, ds.Blocked, s.last.Status.Phase, "alone, it is an ordinary drain")

	s.pass(5 * time.Minute)
	peersAre(model.TurnHolding)
	s.want("n1 PeerStopping", "n2 PeerStopping")
	require.Empty(t, s.evicted(), "it would start on a peer")

	s.node("n1").Unschedulable, s.node("n2").Unschedulable = true, true
	s.settle()
	require.Nil(t, s.vm("vm"))
	require.Empty(t, s.migrated())
	s.want("n1 PeerStopping", "n2 PeerStopping")

	peersAre(model.TurnStopped)
	s.wantRan()
	peersAre(model.TurnLeaving)
	s.wantRan(model.RunShutdown)

	s.boot()
	s.wantClean(ds.Idle)
	require.NotNil(t, s.vm("vm"))
}

// stoppedSite has stopped everywhere, and only the order of power-off remains.
func stoppedSite(t *testing.T, carriesAPI ...string) *site {
	t.Helper()
	s := newSite(t)
	s.label(etcdRole, "true", carriesAPI...)
	for _, peer := range []string{"n1", "n2"} {
		s.peerTurn(peer, model.TurnStopped, shutsDown)
		s.node(peer).Unschedulable = true
	}
	s.ask(ds.Shutdown)
	return s
}

func TestAWorkerOfAStoppedSiteGoesFirst(t *testing.T) {
	stoppedSite(t, "n1").wantRan(model.RunShutdown)
}

func TestTheLastNodeOfAStoppedSiteGoesWithoutTheAPI(t *testing.T) {
	s := stoppedSite(t, "n1", "n2", self)
	s.wantRan()
	s.loseAPI()
	s.pass(time.Minute)
	s.wantRan(model.RunShutdown)
}

func TestWhatIsNoSiteShutdown(t *testing.T) {
	for name, c := range map[string]struct {
		op    ds.Operation
		given func(*site)
		site  bool
	}{
		"both peers are off":      {ds.Shutdown, func(s *site) { s.node("n2").Ready = false }, true},
		"one peer is not asked":   {ds.Shutdown, func(*site) {}, false},
		"this node is to reboot":  {ds.Reboot, func(s *site) { s.node("n2").Ready = false }, false},
		"one peer only reboots":   {ds.Shutdown, func(s *site) { s.node("n2").Ready = false; s.peerTurn("n2", model.TurnHolding) }, false},
		"one peer is on again":    {ds.Shutdown, func(s *site) { s.peerTurn("n2", model.TurnLeaving, shutsDown); s.node("n2").BootID = "next" }, false},
		"a peer is only cordoned": {ds.Shutdown, func(s *site) { s.node("n2").Unschedulable = true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			furnish(s)
			s.peerTurn("n1", model.TurnLeaving, shutsDown)
			s.node("n1").Ready = false
			c.given(s)
			s.ask(c.op)
			require.Equal(t, c.site, s.vm("vm") == nil, "stopped")
			require.Equal(t, c.site, len(s.ran()) > 0, "powered off")
		})
	}
}

// EVE's shutdown leaves the power on, and a reboot is how a controller ends it.
// No peer of such a site will ever give its turn back.
func TestASiteThatIsStoppedButOnCanBeRebooted(t *testing.T) {
	s := newSite(t)
	s.Config.Commands[model.RunShutdown] = false
	for _, peer := range []string{"n1", "n2"} {
		s.peerTurn(peer, model.TurnLeaving, shutsDown)
		s.node(peer).Unschedulable = true
	}
	furnish(s)
	s.ask(ds.Shutdown)
	s.want()
	s.ask(ds.Reboot)
	s.pass(time.Hour)
	s.wantRan(model.RunReboot)
}

func TestAPeerThatCancelsEndsTheSiteShutdown(t *testing.T) {
	s := newSite(t)
	s.label(etcdRole, "true", "n1", "n2", self)
	furnish(s)
	for _, peer := range []string{"n1", "n2"} {
		s.peerTurn(peer, model.TurnStopped, shutsDown)
		s.node(peer).Unschedulable = true
	}
	s.ask(ds.Shutdown)
	require.Nil(t, s.vm("vm"))
	delete(s.Cluster.Lease.Turns, "n1")
	s.pass(time.Minute)
	s.wantRan()
	require.NotNil(t, s.vm("vm"))
	require.False(t, s.last.Status.Cordoned || s.last.Status.HasTurn)
}
