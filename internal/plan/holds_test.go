package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (s *site) addWindow(start, end string, days ...string) {
	w, err := window.Parse(days, start, end, "UTC")
	require.NoError(s.tb, err)
	s.Config.Windows = append(s.Config.Windows, w)
}

func TestHolds(t *testing.T) {
	mark := func(node, key string) func(*site) { return func(s *site) { s.node(node).Annotations[key] = "audit" } }
	alerts := func(a model.Alerts) func(*site) { return func(s *site) { s.Config.CheckAlerts, s.Alerts = true, a } }
	checkReboots(t, func(s *site) { s.addPod("web"); s.addVM("vm") }, []scenario{
		{"an open window", func(s *site) { s.addWindow("11:00", "13:00") }, ""},
		{"a closed window", func(s *site) { s.addWindow("22:00", "04:00") }, "windows WindowClosed"},
		{"a window that is open in 1970", func(s *site) { s.addWindow("00:00", "04:00"); s.now.Wall = time.Unix(60, 0) }, "windows ClockNotSet"},
		{"1970 without windows", func(s *site) { s.now.Wall = time.Unix(60, 0) }, ""},
		{"a hold on this node", mark(self, model.HoldAnnotation), "n3 Held"},
		{"a hold on a peer", mark("n1", model.HoldAnnotation), ""},
		{"a hold on the site", mark("n1", model.SiteHoldAnnotation), "n1 Held"},
		{"a pod that must finish", func(s *site) {
			s.Config.MustFinish = []labels.Selector{labels.SelectorFromSet(labels.Set{"app": "web"})}
		}, "web PodMustFinish"},
		{"no alert", alerts(model.Alerts{Known: true}), ""},
		{"an alert", alerts(model.Alerts{Known: true, Firing: []string{"DiskFull"}}), "DiskFull AlertFiring"},
		{"no answer about alerts yet", alerts(model.Alerts{}), "prometheus AlertsUnknown"},
		{"a failed query", alerts(model.Alerts{Known: true, Err: "503"}), "prometheus AlertsUnknown"},
	})
}

func TestAWindowDaysAwayOutlastsTheTimeout(t *testing.T) {
	s := newSite(t)
	s.addWindow("12:00", "13:00", "thu")
	s.ask(ds.Reboot)
	s.pass(72*time.Hour - time.Second)
	s.wantUndisturbed("windows WindowClosed")
	s.pass(2 * time.Second)
	s.wantRan(model.RunReboot)
}

func TestAWindowClosingInMidDrain(t *testing.T) {
	s := newSite(t)
	s.addWindow("11:00", "13:00")
	s.slow = true
	s.addVM("vm")
	s.ask(ds.Reboot)
	s.pass(61 * time.Minute)
	s.want("windows WindowClosed")
	require.False(t, s.last.Status.Cordoned || s.last.Status.HasTurn)
	require.Empty(t, s.Cluster.KubeVirt.Migrations)
	s.slow = false
	s.pass(22 * time.Hour)
	s.wantRan(model.RunReboot)
}

func TestCompleteOutlastsTheWindowAndTheTimeout(t *testing.T) {
	s := newSite(t)
	s.addWindow("11:00", "13:00")
	s.publish(zedagent("1"))
	s.pass(30 * time.Hour)
	s.settle()
	s.want()
	require.True(t, s.last.Status.Cordoned && s.last.Status.HasTurn)
}

func TestAClockThatIsSetIsNoticedAndTimesNothingOut(t *testing.T) {
	s := newSite(t)
	s.addWindow("11:00", "13:00")
	noon := s.now.Wall
	s.now.Wall = time.Unix(60, 0)
	s.ask(ds.Reboot)
	s.now.Wall = noon
	require.NotZero(t, s.last.Wake)
	s.pass(5 * time.Minute)
	s.wantRan(model.RunReboot)
}

func TestAlertsOfTheDrainItselfDoNotHoldIt(t *testing.T) {
	s := newSite(t)
	s.Config.CheckAlerts, s.Alerts.Known, s.slow = true, true, true
	s.addVM("vm")
	s.ask(ds.Reboot)
	s.Alerts.Firing = []string{"NodeCordoned"}
	s.pass(time.Minute)
	s.want("vm Migrating")
}

func TestHooksRunOnceAndInOrder(t *testing.T) {
	s := newSite(t)
	for _, hook := range []model.HostCommand{model.RunBeforeDrain, model.RunBeforeAction, model.RunAfterBoot} {
		s.Config.Commands[hook] = true
	}
	s.slow = true
	s.addVM("vm")
	s.ask(ds.Reboot)
	s.wantRan(model.RunBeforeDrain)
	s.restart()
	s.endMigration("vm", "Succeeded")
	s.settle()
	s.powerCycle()
	s.wantRan(model.RunBeforeDrain, model.RunBeforeAction, model.RunReboot)
	s.comeUp()
	s.wantRan(model.RunBeforeDrain, model.RunBeforeAction, model.RunReboot, model.RunAfterBoot)
	s.wantClean(ds.Idle)
}

func TestAFailedHookBlocksAndShowsItsOutput(t *testing.T) {
	for hook, cordoned := range map[model.HostCommand]bool{model.RunBeforeDrain: false, model.RunBeforeAction: true, model.RunAfterBoot: true} {
		t.Run(string(hook), func(t *testing.T) {
			s := newSite(t)
			s.Config.Commands[hook], s.results[hook] = true, model.Result{Err: "exit status 1: backup is running"}
			s.ask(ds.Reboot)
			if hook == model.RunAfterBoot {
				s.boot()
			}
			s.pass(time.Hour)
			s.want(string(hook) + " HookFailed")
			require.Contains(t, s.last.Status.Blockers[0].Message, "backup is running")
			require.Equal(t, cordoned, s.last.Status.Cordoned)
			require.Less(t, len(s.ran()), 100, "it backs off")

			delete(s.results, hook)
			s.pass(2 * time.Minute)
			require.Empty(t, s.blockers())
			require.Contains(t, s.ran(), model.RunReboot)
		})
	}
}

func TestRebootLimit(t *testing.T) {
	s := newSite(t)
	s.Config.RebootCount, s.Config.RebootPeriod = 2, time.Hour
	for range 2 {
		s.ask(ds.Reboot)
		s.boot()
	}
	s.ask(ds.Reboot)
	s.pass(50 * time.Minute)
	s.want("n3 RebootLimit")
	require.True(t, plan.Foresee(s.Snapshot, model.Request{Operation: ds.Shutdown}, s.now, nil).Safe, "a shutdown cannot loop")
	s.pass(10 * time.Minute)
	s.wantRan(model.RunReboot, model.RunReboot, model.RunReboot)
}

func TestEachOverrideLiftsOnlyItsOwnBlocker(t *testing.T) {
	overrides := map[string]model.Overrides{
		"budget": {IgnoreBudgets: true}, "pinned VM": {StopVMs: true}, "rebuild": {AcceptLoss: true}, "window": {SkipWindow: true},
		"all": {IgnoreBudgets: true, StopVMs: true, AcceptLoss: true, SkipWindow: true},
	}
	for obstacle, given := range map[string]func(*site){
		"budget":    func(s *site) { s.addPod("web"); s.addBudget("pdb", "web", 0) },
		"pinned VM": func(s *site) { s.addVM("vm").Migratable = false },
		"rebuild":   func(s *site) { s.addVolume("db", good(self), good("n1"), rebuilding("n2", 5)) },
		"window":    func(s *site) { s.addWindow("22:00", "04:00") },
		"hold":      func(s *site) { s.node(self).Annotations[model.HoldAnnotation] = "" },
		"turn":      func(s *site) { s.peerTurn("n1", model.TurnHolding) },
	} {
		for name, override := range overrides {
			t.Run(obstacle+"/"+name, func(t *testing.T) {
				s := newSite(t)
				given(s)
				s.askWith(ds.Reboot, override)
				_, liftable := overrides[obstacle]
				require.Equal(t, name == obstacle || name == "all" && liftable, len(s.ran()) > 0, s.blockers())
				require.Equal(t, 1, occurrences(s.events, "Overridden"))
			})
		}
	}
}

func TestAcceptingLossDoesNotStopAVM(t *testing.T) {
	s := newSite(t)
	s.addVolume("db", good(self))
	s.addVM("vm", "db")
	s.askWith(ds.Reboot, model.Overrides{AcceptLoss: true})
	s.wantUndisturbed("vm CannotMove")
}

func TestAcceptingLossDoesNotBreakABudget(t *testing.T) {
	s := newSite(t)
	s.addVolume("db", good(self)).Workloads = []model.Workload{{Ref: ref("web"), Kind: "ReplicaSet", Replicas: 3}}
	s.addPod("web", "db")
	s.addBudget("pdb", "web", 0)
	s.askWith(ds.Reboot, model.Overrides{AcceptLoss: true})
	require.Empty(t, all[model.Scale](s))
	require.Contains(t, s.blockers(), "pdb BudgetExhausted")
}

func TestStopVMsStillMovesWhatCanMove(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	s.askWith(ds.Reboot, model.Overrides{StopVMs: true})
	require.Equal(t, []string{"vm"}, s.migrated())
	require.Empty(t, all[model.SetRunStrategy](s))
}
