package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// failing makes each step of one type fail.
func failing[A model.Action](s *site) {
	s.refuse = func(action model.Action) (r model.Result) {
		if _, ok := action.(A); ok {
			r.Err = "forbidden"
		}
		return r
	}
}

func TestAFailedWriteIsNamedAndTriedAgain(t *testing.T) {
	for name, fail := range map[string]func(*site){
		"the turn": failing[model.SetTurn], "the cordon": failing[model.PatchNode], "a stop": failing[model.SetRunStrategy],
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			fail(s)
			s.ask(ds.Reboot)
			s.pass(time.Minute)
			require.Contains(t, s.blockers(), "kubernetes WriteFailed")
			require.Less(t, len(s.taken), 30, "it backs off")
			s.wantRan()
			s.refuse = nil
			s.pass(time.Minute)
			s.wantRan(model.RunReboot)
		})
	}
}

func TestAFailedUndoKeepsTheOperationOpen(t *testing.T) {
	for name, fail := range map[string]func(*site){
		"the turn": failing[model.SetTurn], "the cordon": failing[model.PatchNode], "a start": failing[model.SetRunStrategy],
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			s.ask(ds.Drain)
			fail(s)
			s.cancel()
			s.pass(time.Minute)
			require.Contains(t, s.blockers(), "kubernetes WriteFailed")
			s.refuse = nil
			s.pass(time.Minute)
			s.wantClean(ds.Idle)
		})
	}
}

func TestAWriteThatTheWatchDoesNotShowLeadsToAResync(t *testing.T) {
	s := newSite(t)
	s.Commands = []model.Command{{Request: model.Request{Source: "cli", Operation: ds.Reboot}}}
	s.decide()
	s.Cluster.Lease = model.Lease{Turns: map[string]model.Turn{}}
	s.decide()
	require.Len(t, all[model.SetTurn](s), 1, "the watch gets some time")
	require.False(t, s.last.Resync)
	s.tick(time.Minute)
	s.decide()
	require.True(t, s.last.Resync)
}

func TestAnAgentKilledAsItActsChecksTheGatesAgain(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), good("n1"))
	s.Commands = []model.Command{{Request: model.Request{Source: "cli", Operation: ds.Reboot}}}
	for i := 0; i < 50 && len(s.ran()) == 0; i++ {
		s.decide()
	}
	s.restart()
	s.taken, v.Replicas[1] = nil, rebuilding("n1", 0)
	s.pass(time.Minute)
	s.want("db RebuildInProgress")
	s.wantRan()
	v.Replicas[1] = good("n1")
	s.settle()
	s.wantRan(model.RunReboot)
}

func TestTheGuardIsLiftedOnlyWhileTheNodeIsDrained(t *testing.T) {
	s := newSite(t)
	s.Config.Guard, s.slow = true, true
	s.addVM("vm")
	s.ask(ds.Drain)
	require.Equal(t, []model.SetGuard{{Armed: true}}, all[model.SetGuard](s))
	s.endMigration("vm", "Succeeded")
	s.settle()
	s.want()
	s.cancel()
	require.Equal(t, []model.SetGuard{{Armed: true}, {Armed: false}, {Armed: true}}, slices.Compact(all[model.SetGuard](s)))
}
