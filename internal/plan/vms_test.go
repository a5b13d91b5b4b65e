package plan_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// fate asks for a reboot, and says what becomes of the VM named vm.
func fate(s *site) string {
	s.ask(ds.Reboot)
	moved, stopped, evicted := len(s.migrated()) > 0, len(all[model.SetRunStrategy](s)) > 0, len(s.evicted()) > 0
	switch phase := s.last.Status.Phase; {
	case moved && !stopped && !evicted && phase == ds.Complete:
		return "migrate"
	case stopped && !moved && !evicted && phase == ds.Complete:
		return "stop"
	case evicted && !moved && !stopped:
		s.want("vm Evacuating")
		return "evict"
	case phase == ds.Blocked:
		s.wantUndisturbed(s.blockers()...)
		return "block"
	}
	return fmt.Sprint(s.taken, s.blockers())
}

func TestVMTable(t *testing.T) {
	pins := map[string]func(*site){
		"not migratable": func(s *site) { s.vm("vm").Migratable = false },
		"no node fits":   func(s *site) { s.vm("vm").FeasibleNodes = nil },
		"only the tie-breaker fits": func(s *site) {
			s.vm("vm").FeasibleNodes, s.node("n1").Unschedulable = []string{"n1"}, true
			s.label("tie-breaker-node", "true", "n1")
		},
	}
	for _, row := range []struct{ strategy, onVMI, onVM, canMove, cannotMove string }{
		{"LiveMigrate", "", "", "migrate", "block"},
		{"LiveMigrateIfPossible", "", "", "migrate", "stop"},
		{"None", "", "", "migrate", "stop"},
		{"", "", "", "migrate", "stop"},
		{"External", "", "", "evict", "evict"},
		{"None", "migrate", "", "migrate", "block"},
		{"External", "migrate", "", "migrate", "block"},
		{"LiveMigrate", "stop", "", "stop", "stop"},
		{"External", "", "stop", "stop", "stop"},
		{"None", "block", "", "block", "block"},
		{"LiveMigrate", "", "block", "block", "block"},
		{"LiveMigrate", "stop", "block", "stop", "stop"},
		{"None", "halt", "", "block", "block"},
	} {
		given := func(t *testing.T) *site {
			s := newSite(t)
			vm := s.addVM("vm")
			vm.EvictionStrategy, vm.Policy, s.machine("vm").Policy = row.strategy, row.onVMI, row.onVM
			return s
		}
		name := fmt.Sprintf("strategy=%s,vmi=%s,vm=%s/", row.strategy, row.onVMI, row.onVM)
		t.Run(name+"can move", func(t *testing.T) { require.Equal(t, row.canMove, fate(given(t))) })
		for why, pin := range pins {
			t.Run(name+why, func(t *testing.T) {
				s := given(t)
				pin(s)
				require.Equal(t, row.cannotMove, fate(s))
			})
		}
	}
}

func TestAVMWhoseTargetsAreAwayIsNotStopped(t *testing.T) {
	checkReboots(t, func(s *site) { s.Config.MaxUnavailable = 2; s.addPinnedVM("vm").FeasibleNodes = []string{"n1"} }, []scenario{
		{"down", func(s *site) { s.node("n1").Ready = false }, "vm NoTarget"},
		{"cordoned", func(s *site) { s.node("n1").Unschedulable = true }, "vm NoTarget"},
		{"in its turn", func(s *site) { s.peerTurn("n1", model.TurnHolding) }, "vm NoTarget"},
		{"without virt-handler", func(s *site) { s.label(virtLabel, "false", "n1") }, "vm NoTarget"},
	})
}

func TestMigrationSlots(t *testing.T) {
	for _, c := range []struct{ perNode, elsewhere, want int }{{2, 0, 2}, {3, 0, 3}, {2, 4, 1}, {2, 5, 0}, {2, 6, 0}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			s := newSite(t)
			kv := &s.Cluster.KubeVirt
			s.slow, kv.MigrationsPerNode = true, c.perNode
			for i := range c.elsewhere {
				kv.Migrations = append(kv.Migrations, model.Migration{Ref: ref(fmt.Sprint("m", i)), VMIName: "other", Phase: "Running"})
			}
			for i := range 4 {
				s.addVM(fmt.Sprint("vm", i))
			}
			s.ask(ds.Reboot)
			s.pass(time.Minute)
			require.Len(t, s.migrated(), c.want)
			require.Len(t, s.blockers(), 4)
			if c.want > 0 {
				s.endMigration("vm0", "Succeeded")
				s.settle()
				require.Len(t, s.migrated(), c.want+1, "a free slot is filled at once")
			}
		})
	}
}

func TestAMigrationInFlightIsAdoptedAndLeftAlone(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addVM("a")
	s.addVM("b")
	s.addVM("c")
	theirs := []model.Migration{{Ref: ref("theirs"), UID: "theirs", VMIName: "a", Phase: "Running"}}
	s.Cluster.KubeVirt.Migrations = append(s.Cluster.KubeVirt.Migrations, theirs...)
	s.ask(ds.Reboot)
	s.restart()
	s.pass(time.Minute)
	s.want("a Migrating", "b Migrating", "c MigrationQueued")
	require.Equal(t, []string{"b"}, s.migrated())
	s.cancel()
	s.wantClean(ds.Idle)
	require.Equal(t, theirs, s.Cluster.KubeVirt.Migrations)
}

func TestAFailedMigrationBacksOffAndNeverBecomesAStop(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addVM("vm").EvictionStrategy = "None"
	s.ask(ds.Reboot)
	var delays []time.Duration
	for try := 1; try <= 6; try++ {
		s.endMigration("vm", "Failed")
		s.settle()
		s.want("vm MigrationFailed")
		start := s.now.Up
		for len(s.migrated()) == try && s.now.Up-start < time.Hour {
			s.pass(100 * time.Millisecond)
		}
		delays = append(delays, s.now.Up-start)
	}
	require.IsIncreasing(t, delays)
	require.Len(t, s.migrated(), 7)
	require.Equal(t, 6, occurrences(s.events, "MigrationFailed"))
	require.Empty(t, all[model.SetRunStrategy](s))
	require.Empty(t, s.evicted())
}

func occurrences(list []string, item string) (n int) {
	for _, other := range list {
		if other == item {
			n++
		}
	}
	return n
}

func TestARefusedMigrationGivesUpItsSlot(t *testing.T) {
	s := newSite(t)
	s.Cluster.KubeVirt.MigrationsPerNode = 1
	s.addVM("a")
	s.addVM("b")
	s.refuse = func(action model.Action) (r model.Result) {
		if m, ok := action.(model.Migrate); ok && m.VMIName == "a" {
			r.Err = "denied"
		}
		return r
	}
	s.ask(ds.Reboot)
	s.want("a MigrationFailed")
	s.refuse = nil
	s.pass(time.Minute)
	s.wantRan(model.RunReboot)
}

func TestOnlyTheVMWhoseVolumeRebuildsWaits(t *testing.T) {
	s := newSite(t)
	v := s.addVolume("db", good(self), rebuilding("n1", 5))
	s.addVM("a", "db")
	s.addVM("b")
	s.ask(ds.Reboot)
	require.Equal(t, []string{"b"}, s.migrated())
	v.Replicas[1] = good("n1")
	s.settle()
	require.Equal(t, []string{"b", "a"}, s.migrated())
	s.want()
}

func TestInboundVMsLandAndThenMove(t *testing.T) {
	for name, from := range map[string]string{"being scheduled": "", "migrating in": "n2"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			vm := s.addVM("vm")
			vm.Node, vm.Running = from, from != ""
			s.ask(ds.Reboot)
			s.pass(time.Minute)
			s.want("vm Arriving")
			require.Empty(t, s.migrated())
			require.Empty(t, s.evicted())
			vm.Node, vm.Running = self, true
			s.settle()
			require.Equal(t, []string{"vm"}, s.migrated())
			s.want()
		})
	}
}

func TestALauncherWithoutAVMIIsNeverEvicted(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	s.Cluster.KubeVirt.VMIs = nil
	s.ask(ds.Reboot)
	s.want("launcher-vm Terminating")
	require.Empty(t, s.evicted())
}

func TestVMsGoToNodesThatHaveHadTheirTurn(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	s.peerTurn("n1", model.TurnWaiting, func(turn *model.Turn) { turn.Since = s.now.Wall.Add(time.Hour) })
	s.ask(ds.Reboot)
	require.Equal(t, "n2", all[model.Migrate](s)[0].Hostname)
}

func TestStoppedVMsRunAgainWithTheirOwnStrategy(t *testing.T) {
	for _, strategy := range []string{"Always", "RerunOnFailure", "Manual", "Once"} {
		for name, end := range map[string]func(*site){
			"boot":        (*site).boot,
			"cancel":      (*site).cancel,
			"lost record": func(s *site) { s.Record = model.Record{}; s.boot() },
		} {
			t.Run(strategy+"/"+name, func(t *testing.T) {
				s := newSite(t)
				s.addPinnedVM("vm")
				s.machine("vm").RunStrategy = strategy
				s.Cluster.KubeVirt.VMs = append(s.Cluster.KubeVirt.VMs, model.VM{Ref: ref("off"), RunStrategy: model.RunHalted})
				s.ask(ds.Drain)
				s.want()
				require.Nil(t, s.vm("vm"))
				end(s)
				s.wantClean(ds.Idle)
				require.NotNil(t, s.vm("vm"))
				require.Equal(t, strategy, s.machine("vm").RunStrategy)
				require.Nil(t, s.vm("off"))
			})
		}
	}
}

func TestAStoppedVMThatFitsElsewhereStartsBeforeTheReboot(t *testing.T) {
	s := newSite(t)
	s.addVM("vm").Policy = "stop"
	s.machine("vm").RunStrategy = "Manual"
	s.ask(ds.Reboot)
	s.want()
	require.NotNil(t, s.vm("vm"))
	require.Equal(t, "Manual", s.machine("vm").RunStrategy)
}

func TestAnOwnerlessVMIIsCreatedAgain(t *testing.T) {
	s := newSite(t)
	vm := s.addPinnedVM("vm")
	vm.OwnedByVM, vm.Manifest, s.Cluster.KubeVirt.VMs = false, json.RawMessage(`{"spec":1}`), nil
	s.ask(ds.Reboot)
	require.Nil(t, s.vm("vm"))
	s.boot()
	s.wantClean(ds.Idle)
	require.Equal(t, []model.CreateVMI{{Ref: ref("vm"), Manifest: json.RawMessage(`{"spec":1}`)}}, all[model.CreateVMI](s))
}

func TestDowntimeStartsLast(t *testing.T) {
	for name, given := range map[string]func(*site){
		"a rebuild":   func(s *site) { s.addVolume("db", good(self), rebuilding("n1", 5)) },
		"a migration": func(s *site) { s.slow = true; s.addVM("other") },
		"a budget":    func(s *site) { s.addPod("web"); s.addBudget("pdb", "web", 0) },
		"a budget on the user of an offline volume": func(s *site) {
			s.addVolume("db", good(self)).Policy = "allow"
			s.addPod("web", "db")
			s.addBudget("pdb", "web", 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			given(s)
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			require.NotNil(t, s.vm("vm"))
			s.wantRan()
		})
	}
}

func TestCancellingWhileTheGuestShutsDownStartsItAgain(t *testing.T) {
	s := newSite(t)
	s.addPinnedVM("vm")
	s.machine("vm").RunStrategy = "RerunOnFailure"
	stopping := *s.vm("vm")
	stopping.Deleting = true
	s.ask(ds.Drain)
	s.Cluster.KubeVirt.VMIs = []model.VMI{stopping}
	s.cancel()
	s.want("vm Restoring")
	s.stopVM("vm")
	s.settle()
	s.wantClean(ds.Idle)
	require.NotNil(t, s.vm("vm"))
	require.Equal(t, "RerunOnFailure", s.machine("vm").RunStrategy)
}
