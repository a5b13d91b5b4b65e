package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// failing makes each step of one type fail.
func failing[A plan.Action](s *site) {
	s.refuse = func(action plan.Action) (r plan.Result) {
		if _, ok := action.(A); ok {
			r.Err = "forbidden"
		}
		return r
	}
}

func TestAFailedWriteIsNamedAndTriedAgain(t *testing.T) {
	for name, fail := range map[string]func(*site){
		"the turn": failing[plan.SetTurn], "the cordon": failing[plan.MarkNode], "a stop": failing[plan.SetRunStrategy],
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
			s.wantRan(plan.RunReboot)
		})
	}
}

func TestAFailedUndoKeepsTheOperationOpen(t *testing.T) {
	for name, fail := range map[string]func(*site){
		"the turn": failing[plan.SetTurn], "the cordon": failing[plan.MarkNode], "a start": failing[plan.SetRunStrategy],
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
	s.Commands = []plan.Command{{Request: plan.Request{Source: "cli", Operation: ds.Reboot}}}
	s.decide()
	s.Cluster.Turns = plan.Ledger{Turns: map[string]plan.Turn{}}
	s.decide()
	require.Len(t, all[plan.SetTurn](s), 1, "the watch gets some time")
	require.False(t, s.last.Resync)
	s.tick(time.Minute)
	s.decide()
	require.True(t, s.last.Resync)
}

func TestAnAgentKilledAsItActsChecksTheGatesAgain(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), good("n1"))
	s.Commands = []plan.Command{{Request: plan.Request{Source: "cli", Operation: ds.Reboot}}}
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
	s.wantRan(plan.RunReboot)
}

func TestTheGuardIsLiftedOnlyWhileTheNodeIsDrained(t *testing.T) {
	s := newSite(t)
	s.Config.Guard, s.slow = true, true
	s.addVM("vm")
	s.ask(ds.Drain)
	require.Equal(t, []plan.SetGuard{{Armed: true}}, all[plan.SetGuard](s))
	s.endMigration("vm", "Succeeded")
	s.settle()
	s.want()
	s.cancel()
	require.Equal(t, []plan.SetGuard{{Armed: true}, {Armed: false}, {Armed: true}}, slices.Compact(all[plan.SetGuard](s)))
}
