package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestANodeThatDoesNotComeUpCanBeRebootedAgain(t *testing.T) {
	s := newSite(t)
	s.ask(ds.Reboot)
	s.powerCycle()
	s.label(virtLabel, "false", self)
	s.comeUp()
	s.ask(ds.Reboot)
	s.pass(2 * time.Minute)
	s.wantRan(plan.RunReboot, plan.RunReboot)
	s.label(virtLabel, "true", self)
	s.boot()
	s.wantClean(ds.Idle)
}

func TestAVMThatCannotBeCreatedHoldsUpNeitherTheSiteNorTheNextRequest(t *testing.T) {
	s := newSite(t)
	vm := s.addPinnedVM("vm")
	vm.HasMachine, vm.Manifest = false, []byte("{}")
	s.ask(ds.Reboot)
	s.refuse = func(a plan.Action) (result plan.Result) {
		if _, creates := a.(plan.CreateVM); creates {
			result.Err = "over quota"
		}
		return result
	}
	s.boot()
	s.pass(11 * time.Minute)
	require.False(t, s.last.Status.HasTurn)
	s.ask(ds.Reboot)
	s.wantRan(plan.RunReboot, plan.RunReboot)
	s.refuse = nil
	s.boot()
	s.wantClean(ds.Idle)
	assert.NotNil(t, s.vm("vm"))
}

func TestCancelGivesUpOnAFailingAfterBootHook(t *testing.T) {
	s := newSite(t)
	s.Config.Commands[plan.RunAfterBoot] = true
	s.results = map[plan.HostCommand]plan.Result{plan.RunAfterBoot: {Err: "no cameras"}}
	s.ask(ds.Reboot)
	s.boot()
	s.want("afterBoot HookFailed")
	s.cancel()
	s.wantClean(ds.Idle)
}

func TestAHeldRebootOfAHaltedRolloutGoesWhenTheHoldEnds(t *testing.T) {
	s := newSite(t)
	s.Config.Rollouts = []plan.Rollout{{Ref: ref("driver"), Automatic: true, ReadyTimeout: time.Minute, StateLabel: "state"}}
	s.Cluster.Drivers = []plan.Driver{{Ref: ref("driver"), Wanted: true, Revision: "2", Pod: plan.DriverPod{Name: "old", UID: "old", Revision: "1", Ready: true}}}
	s.pass(5 * time.Minute)
	s.want("driver RolloutHalted")
	s.node(self).Marks[plan.HoldAnnotation] = "audit"
	s.ask(ds.Reboot)
	s.pass(time.Hour)
	s.wantRan()
	delete(s.node(self).Marks, plan.HoldAnnotation)
	s.settle()
	s.wantRan(plan.RunReboot)
}

func TestNoVMStopsForADrainThatCannotEnd(t *testing.T) {
	for name, given := range map[string]func(*site){
		"a volume attached by hand": func(s *site) { s.addVolume("v", good("n1"), good(self)).On = []string{self} },
		"a Job on a peer uses a last copy": func(s *site) {
			v := s.addVolume("v", good(self))
			v.Policy, v.Users = "allow", []plan.Workload{{Ref: ref("export"), Kind: "Job"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			given(s)
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			s.want("v VolumeAttached")
			assert.Empty(t, all[plan.SetRunStrategy](s))
		})
	}
}

func TestAHoldDoesNotUndoCompleteAfterAnUnreadableMoment(t *testing.T) {
	s := newSite(t)
	s.publish(baseosmgr("1"))
	s.node(self).Marks[plan.HoldAnnotation] = "audit"
	s.Cluster.Whole = false
	s.settle()
	s.Cluster.Whole = true
	s.settle()
	assert.Equal(t, ds.StateComplete, s.last.EVE.Status)
}

func TestAVMStartsElsewhereAlthoughARebuildHasBegun(t *testing.T) {
	s := newSite(t)
	s.addVM("vm").Policy = "stop"
	s.addVolume("v", good("n1"), good("n2"), good(self))
	s.Commands = []plan.Command{{Request: plan.Request{Source: "cli", Operation: ds.Reboot}}}
	for range 20 {
		if s.vm("vm") != nil {
			s.decide()
		}
	}
	require.Equal(t, plan.RunHalted, s.machine("vm").RunStrategy)
	s.volume("v").Replicas[1] = rebuilding("n2", 1)
	s.settle()
	s.want("v RebuildInProgress")
	assert.Equal(t, plan.RunAlways, s.machine("vm").RunStrategy)
}

func TestAShutdownWaitsAWhileForASilentPeerThatUsesACopyHere(t *testing.T) {
	s := newSite(t)
	s.Cluster.Peers = s.Cluster.Peers[:1]
	s.node("n1").Ready = false
	s.addVolume("sole", good(self))
	s.ask(ds.Shutdown)
	s.want("sole VolumeAttached")
	s.pass(3 * time.Minute)
	s.wantRan(plan.RunShutdown)
}

func TestMigrationsThatArePendingElsewhereTakeNoSlot(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	for i := range 5 {
		name := fmt.Sprint("other", i)
		s.Cluster.KubeVirt.Migrations = append(s.Cluster.KubeVirt.Migrations, plan.Migration{Ref: ref(name), UID: name, VM: name, Phase: "Pending"})
	}
	s.ask(ds.Reboot)
	s.wantRan(plan.RunReboot)
}

func TestASiteStaysAtWorkWhileOneNodeCannotShutDown(t *testing.T) {
	s := newSite(t)
	s.peerTurn("n1", plan.TurnBlocked, shutsDown)
	s.peerTurn("n2", plan.TurnWaiting, shutsDown)
	s.ask(ds.Shutdown)
	s.pass(time.Hour)
	s.want("n1 PeerStopping")
	assert.False(t, s.Cluster.Self.Unschedulable)
	assert.LessOrEqual(t, s.cordons(), 1)
}

func TestARefusedReadIsNoReasonToSkipTheDrain(t *testing.T) {
	s := newSite(t)
	s.Items.SkipAfter = 5 * time.Minute
	s.loseAPI()
	s.Cluster.Away = false
	s.publish(zedagent("1"))
	s.pass(time.Hour)
	s.want("kubernetes ReadFailed")
}

func TestACancelNeedsNoAPIIfNothingWasChanged(t *testing.T) {
	s := newSite(t)
	s.loseAPI()
	s.ask(ds.Reboot)
	s.cancel()
	s.wantClean(ds.Idle)
}

func TestWhatWasStoppedStartsAfterTheInstanceManager(t *testing.T) {
	s := newSite(t)
	s.addVolume("v", good("n1"), good(self))
	s.addPinnedVM("vm", "v")
	detach(s.volume("v"))
	s.ask(ds.Reboot)
	s.storageNode(self, func(n *plan.StorageNode) { n.Managers = nil })
	s.boot()
	s.want("n3 NodeNotReady")
	require.Nil(t, s.vm("vm"))
	s.storageNode(self, func(n *plan.StorageNode) { n.Managers = map[string]bool{s.volume("v").Engine: true} })
	s.settle()
	assert.NotNil(t, s.vm("vm"))
}

func TestOnlyAFewEvictionsAreDecidedAhead(t *testing.T) {
	s := crowded(t)
	s.Attempts = plan.Attempts{}
	for i := range s.Cluster.Pods {
		s.Cluster.Pods[i].Terminating = false
	}
	for _, want := range []int{12, 0} {
		steps := plan.Decide(s.Snapshot, s.now).Steps
		assert.Len(t, steps, want)
		for _, step := range steps {
			s.Attempts.Start(step)
		}
	}
}
