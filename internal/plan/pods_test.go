package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestWhichPodsAreEvicted(t *testing.T) {
	s := newSite(t)
	uid := s.addPod("web").UID
	s.addPod("bare").OwnerUID = ""
	s.addPod("daemon").Role = model.Resident
	s.addPod("hotplug").Role = model.Hotplug
	s.addPod("skipped").Labels[model.SkipDrainLabel] = "true"
	s.addPod("not-skipped").Labels[model.SkipDrainLabel] = "false"
	s.addVM("vm")
	s.ask(ds.Reboot)
	s.want()
	require.Equal(t, []string{"web", "bare", "not-skipped"}, s.evicted())
	require.Equal(t, model.RemovePod{Ref: ref("web"), UID: uid}, all[model.RemovePod](s)[0])
}

func TestBudgets(t *testing.T) {
	budget := func(s *site) *model.Budget { return &s.Cluster.Budgets[0] }
	checkReboots(t, func(s *site) { s.addPod("web"); s.addBudget("pdb", "web", 1) }, []scenario{
		{"it allows one", func(*site) {}, ""},
		{"two budgets cover the pod", func(s *site) { s.addBudget("second", "web", 1) }, "web SeveralBudgets"},
		{"an exhausted one covers other pods", func(s *site) { s.addBudget("second", "db", 0) }, ""},
		{"an exhausted one is in another namespace", func(s *site) { s.addBudget("second", "web", 0).Namespace = "other" }, ""},
		{"a pending pod is free", func(s *site) { budget(s).DisruptionsAllowed, s.Cluster.Pods[0].Pending = 0, true }, ""},
		{"an unready pod of a healthy app is free", func(s *site) { budget(s).DisruptionsAllowed, s.Cluster.Pods[0].Ready = 0, false }, ""},
		{"AlwaysAllow frees any unready pod", func(s *site) {
			budget(s).DisruptionsAllowed, budget(s).CurrentHealthy, budget(s).AllowsUnready, s.Cluster.Pods[0].Ready = 0, 0, true, false
		}, ""},
	})
}

func TestABudgetIsAskedTheMomentItAllows(t *testing.T) {
	s := newSite(t)
	s.addPod("a")
	s.addPod("b")
	pdb := s.addBudget("pdb", "web", 0)
	s.slow = true
	s.ask(ds.Reboot)
	s.pass(4 * time.Minute)
	require.Contains(t, s.blockers(), "pdb BudgetExhausted")
	require.Empty(t, s.evicted())

	pdb.DisruptionsAllowed, pdb.ResourceVersion, pdb.Observed = 1, "1", false
	s.settle()
	require.Empty(t, s.evicted(), "its status is of an older spec")
	pdb.ResourceVersion, pdb.Observed = "2", true
	s.decide()
	require.Equal(t, []string{"a"}, s.evicted())
	pdb.DisruptionsAllowed, pdb.ResourceVersion = 0, "3" // the eviction has used it up
	s.pass(time.Minute)
	require.Equal(t, []string{"a"}, s.evicted())
	pdb.DisruptionsAllowed, pdb.ResourceVersion = 1, "4"
	s.decide()
	require.Equal(t, []string{"a", "b"}, s.evicted())
}

func TestABudgetThatCanNeverAllowGivesTheTurnBack(t *testing.T) {
	s := newSite(t)
	s.addPod("web")
	pdb := s.addBudget("pdb", "web", 0)
	s.ask(ds.Reboot)
	s.pass(time.Hour)
	s.want("pdb BudgetExhausted")
	require.False(t, s.last.Status.HasTurn || s.Cluster.Self.Unschedulable)
	require.Equal(t, 1, s.cordons())
	pdb.DisruptionsAllowed, pdb.DesiredHealthy = 1, 2
	s.settle()
	s.wantRan(model.RunReboot)
}

func TestARefusedEvictionIsNamedAndTriedAgain(t *testing.T) {
	s := newSite(t)
	s.addPod("web")
	s.refuse = func(action model.Action) (r model.Result) {
		if _, ok := action.(model.RemovePod); ok {
			r = model.Result{Err: "the webhook says no", Refused: true}
		}
		return r
	}
	s.ask(ds.Reboot)
	s.pass(time.Minute)
	s.want("web EvictionRefused")
	require.Less(t, len(s.evicted()), 20, "it backs off")
	s.refuse = nil
	s.pass(time.Minute)
	s.want()
}

func TestEvictionsOverlapMigrations(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addVM("vm")
	s.addPod("web")
	s.ask(ds.Reboot)
	s.want("vm Migrating", "web Terminating")
}

func TestAPodThatKeepsComingBackIsLeft(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addPod("web").ToleratesCordon = true
	s.ask(ds.Drain)
	s.Cluster.Pods = nil
	s.addPod("web").ToleratesCordon = true
	s.settle()
	s.want()
	require.Equal(t, []string{"web PodReturns"}, s.warnings())
}

func TestTheInstanceManagerGoesLast(t *testing.T) {
	s := newSite(t)
	s.addManager()
	pdb := s.addBudget("longhorn", "manager", 0)
	v := s.addVolume("db", good(self), good("n1"))
	v.AttachedTo = []string{self}
	s.addPod("web")
	s.ask(ds.Reboot)
	s.want("db VolumeAttached")

	v.AttachedTo, v.Replicas[1] = []string{"n1"}, rebuilding("n1", 0)
	pdb.DisruptionsAllowed, pdb.ResourceVersion = 1, "1"
	s.settle()
	s.want("db RebuildInProgress")

	v.Replicas[1], pdb.DisruptionsAllowed, pdb.ResourceVersion = good("n1"), 0, "2"
	s.settle()
	require.Contains(t, s.blockers(), "longhorn BudgetExhausted")
	require.Equal(t, []string{"web"}, s.evicted())

	s.Cluster.Budgets = nil
	s.settle()
	require.Equal(t, []string{"web", "manager"}, s.evicted())
	s.wantRan(model.RunReboot)
}

func TestTheInstanceManagerStaysForAPodThatStays(t *testing.T) {
	s := newSite(t)
	s.addManager()
	s.addBudget("longhorn", "manager", 0)
	s.addVolume("db", good(self), good("n1"))
	s.addPod("daemon", "db").Role = model.Resident
	s.ask(ds.Reboot)
	s.want()
	require.Empty(t, s.evicted())
}
