package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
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
	s.wantRan(model.RunReboot, model.RunReboot)
	s.label(virtLabel, "true", self)
	s.boot()
	s.wantClean(ds.Idle)
}

func TestAVMThatCannotBeCreatedHoldsUpNeitherTheSiteNorTheNextRequest(t *testing.T) {
	s := newSite(t)
	vm := s.addPinnedVM("vm")
	vm.OwnedByVM, vm.Manifest = false, []byte("{}")
	s.ask(ds.Reboot)
	s.refuse = func(a model.Action) (result model.Result) {
		if _, creates := a.(model.CreateVMI); creates {
			result.Err = "over quota"
		}
		return result
	}
	s.boot()
	s.pass(11 * time.Minute)
	require.False(t, s.last.Status.HasTurn)
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot, model.RunReboot)
	s.refuse = nil
	s.boot()
	s.wantClean(ds.Idle)
	assert.NotNil(t, s.vm("vm"))
}

func TestCancelGivesUpOnAFailingAfterBootHook(t *testing.T) {
	s := newSite(t)
	s.Config.Commands[model.RunAfterBoot] = true
	s.results = map[model.HostCommand]model.Result{model.RunAfterBoot: {Err: "no cameras"}}
	s.ask(ds.Reboot)
	s.boot()
	s.want("afterBoot HookFailed")
	s.cancel()
	s.wantClean(ds.Idle)
}

func TestAHeldRebootOfAHaltedRolloutGoesWhenTheHoldEnds(t *testing.T) {
	s := newSite(t)
	s.Config.Rollouts = []model.Rollout{{Ref: ref("driver"), Automatic: true, ReadyTimeout: time.Minute, StateLabel: "state"}}
	s.Cluster.Drivers = []model.Driver{{Ref: ref("driver"), Wanted: true, Revision: "2", Pod: model.DriverPod{Name: "old", UID: "old", Revision: "1", Ready: true}}}
	s.pass(5 * time.Minute)
	s.want("driver RolloutHalted")
	s.node(self).Annotations[model.HoldAnnotation] = "audit"
	s.ask(ds.Reboot)
	s.pass(time.Hour)
	s.wantRan()
	delete(s.node(self).Annotations, model.HoldAnnotation)
	s.settle()
	s.wantRan(model.RunReboot)
}

func TestNoVMStopsForADrainThatCannotEnd(t *testing.T) {
	for name, given := range map[string]func(*site){
		"a volume attached by hand": func(s *site) { s.addVolume("v", good("n1"), good(self)).AttachedTo = []string{self} },
		"a Job on a peer uses a last copy": func(s *site) {
			v := s.addVolume("v", good(self))
			v.Policy, v.Workloads = "allow", []model.Workload{{Ref: ref("export"), Kind: "Job"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addPinnedVM("vm")
			given(s)
			s.ask(ds.Reboot)
			s.pass(time.Hour)
			s.want("v VolumeAttached")
			assert.Empty(t, all[model.SetRunStrategy](s))
		})
	}
}

func TestAHoldDoesNotUndoCompleteAfterAnUnreadableMoment(t *testing.T) {
	s := newSite(t)
	s.publish(baseosmgr("1"))
	s.node(self).Annotations[model.HoldAnnotation] = "audit"
	s.Cluster.AllSynced = false
	s.settle()
	s.Cluster.AllSynced = true
	s.settle()
	assert.Equal(t, ds.StateComplete, s.last.EVE.Status)
}

func TestAVMStartsElsewhereAlthoughARebuildHasBegun(t *testing.T) {
	s := newSite(t)
	s.addVM("vm").Policy = "stop"
	s.addVolume("v", good("n1"), good("n2"), good(self))
	s.Commands = []model.Command{{Request: model.Request{Source: "cli", Operation: ds.Reboot}}}
	for range 20 {
		if s.vm("vm") != nil {
			s.decide()
		}
	}
	require.Equal(t, model.RunHalted, s.machine("vm").RunStrategy)
	s.volume("v").Replicas[1] = rebuilding("n2", 1)
	s.settle()
	s.want("v RebuildInProgress")
	assert.Equal(t, model.RunAlways, s.machine("vm").RunStrategy)
}

func TestAShutdownWaitsAWhileForASilentPeerThatUsesACopyHere(t *testing.T) {
	s := newSite(t)
	s.Cluster.Peers = s.Cluster.Peers[:1]
	s.node("n1").Ready = false
	s.addVolume("sole", good(self))
	s.ask(ds.Shutdown)
	s.want("sole VolumeAttached")
	s.pass(3 * time.Minute)
	s.wantRan(model.RunShutdown)
}

func TestMigrationsThatArePendingElsewhereTakeNoSlot(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	for i := range 5 {
		name := fmt.Sprint("other", i)
		s.Cluster.KubeVirt.Migrations = append(s.Cluster.KubeVirt.Migrations, model.Migration{Ref: ref(name), UID: name, VMIName: name, Phase: "Pending"})
	}
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
}

func TestASiteStaysAtWorkWhileOneNodeCannotShutDown(t *testing.T) {
	s := newSite(t)
	s.peerTurn("n1", model.TurnBlocked, shutsDown)
	s.peerTurn("n2", model.TurnWaiting, shutsDown)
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
	s.Cluster.APIUnreachable = false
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
	s.storageNode(self, func(n *model.StorageNode) { n.InstanceManagers = nil })
	s.boot()
	s.want("n3 NodeNotReady")
	require.Nil(t, s.vm("vm"))
	s.storageNode(self, func(n *model.StorageNode) { n.InstanceManagers = map[string]bool{s.volume("v").DataEngine: true} })
	s.settle()
	assert.NotNil(t, s.vm("vm"))
}

func TestOnlyAFewEvictionsAreDecidedAhead(t *testing.T) {
	s := crowded(t)
	s.Attempts = model.Attempts{}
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
