package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestOverlappingRequestsActOnce(t *testing.T) {
	for name, c := range map[string]struct {
		ops  []ds.Operation
		want []model.HostCommand
	}{
		"two reboots":          {[]ds.Operation{ds.Reboot, ds.Reboot}, []model.HostCommand{model.RunReboot}},
		"reboot over shutdown": {[]ds.Operation{ds.Shutdown, ds.Reboot}, []model.HostCommand{model.RunReboot}},
		"shutdown over drain":  {[]ds.Operation{ds.Shutdown, ds.Drain}, []model.HostCommand{model.RunShutdown}},
		"two drains":           {[]ds.Operation{ds.Drain, ds.Drain}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.publish(model.Request{Source: "a", Operation: c.ops[0]}, model.Request{Source: "b", Operation: c.ops[1]})
			s.want()
			require.Len(t, s.last.Status.Requests, 2)
			s.boot()
			s.wantRan(c.want...)
			s.wantClean(ds.Idle)
			require.Equal(t, 1, s.cordons())
		})
	}
}

func TestAnUpdateWinsOverAShutdown(t *testing.T) {
	s := updatable(t, true)
	s.node(self).Annotations[model.HoldAnnotation] = ""
	s.ask(ds.Shutdown)
	delete(s.node(self).Annotations, model.HoldAnnotation)
	s.settle()
	s.wantRan(model.RunOSVersion, model.RunStage, model.RunActivate, model.RunReboot)
}

func TestARequestersRestartWinsOverAShutdown(t *testing.T) {
	for _, request := range []model.Request{zedagent("1"), baseosmgr("1")} {
		s := newSite(t)
		s.publish(request, model.Request{Source: "other", Operation: ds.Shutdown})
		s.want()
		require.NotContains(t, s.ran(), model.RunShutdown)
	}
}

func TestAShutdownWithoutAnActionStaysDrained(t *testing.T) {
	s := newSite(t)
	s.Config.Commands[model.RunShutdown] = false
	s.ask(ds.Shutdown)
	s.pass(48 * time.Hour)
	s.want()
	s.wantRan()
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
}

func TestOneWithdrawalLeavesTheOtherRequest(t *testing.T) {
	s := newSite(t)
	s.publish(zedagent("1"), baseosmgr("1"))
	s.publish(baseosmgr("1"))
	require.Equal(t, ds.NodeDrainStatus{Status: ds.StateComplete, RequestedBy: ds.RequestedByUpdate}, s.last.EVE)
	s.publish()
	s.wantClean(ds.Idle)
}

func TestARequestStandsWhileItsSourceIsUnknown(t *testing.T) {
	for name, feed := range map[string]model.RequestList{
		"not read yet": {Pending: true},
		"half written": {Problems: []model.Problem{{Source: "zedagent", Where: "/run/zedagent", Message: "cut short"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.publish(zedagent("1"))
			s.restart()
			s.Lists["pubsub"] = feed
			s.settle()
			s.want()
		})
	}
}

func TestAnAnnotationIsUsedOnce(t *testing.T) {
	s := newSite(t)
	for range 2 {
		s.node(self).Annotations[model.RequestAnnotation] = "reboot: new kernel"
		s.settle()
		s.boot()
		s.wantClean(ds.Idle)
	}
	s.wantRan(model.RunReboot, model.RunReboot)

	s.ask(ds.Drain)
	s.node(self).Annotations[model.RequestAnnotation] = "cancel"
	s.settle()
	s.wantClean(ds.Idle)

	s.node(self).Annotations[model.RequestAnnotation] = "rebot"
	s.settle()
	require.Equal(t, ds.Idle, s.last.Status.Phase)
	require.Equal(t, []string{"n3 BadInput"}, s.warnings())
}

func TestNothingGoesWithoutARecord(t *testing.T) {
	s := newSite(t)
	s.Unsaved = "no space left on device"
	s.ask(ds.Reboot)
	require.Contains(t, s.refusals[0], s.Unsaved)
	s.publish(zedagent("1"))
	s.wantUndisturbed("stateDir StateUnwritten")
}

func TestEVESeesEachStepOfADrain(t *testing.T) {
	s := newSite(t)
	s.Device.Pending = true
	s.settle()
	s.Device.Pending = false
	s.settle()
	s.publish(zedagent("1"))
	require.Equal(t, ds.RequestedByDeviceOp, s.last.EVE.RequestedBy)
	s.wantRan() // the requester acts
	s.publish()
	require.Equal(t, []ds.State{0, 2, 3, 7, 9, 2}, s.answers)
	require.Equal(t, ds.RequestedByNone, s.last.EVE.RequestedBy)
}

func TestBothOfEVEsRequestersAreAnswered(t *testing.T) {
	s := newSite(t)
	s.publish(zedagent("1"), baseosmgr("1"))
	require.Equal(t, ds.NodeDrainStatus{Status: 9, RequestedBy: 2}, s.last.EVE)
	s.pass(5 * time.Second)
	require.Equal(t, ds.NodeDrainStatus{Status: 9, RequestedBy: 3}, s.last.EVE)
}

// EVE releases a reboot on the edge from "in progress" to 9.
func TestALateRequesterNeverJumpsStraightToComplete(t *testing.T) {
	s := newSite(t)
	s.ask(ds.Drain)
	s.answers = nil
	s.publish(zedagent("1"))
	require.Equal(t, []ds.State{7, 9}, s.answers)
}

func TestEVEsFailureNumbers(t *testing.T) {
	for want, given := range map[ds.State]func(*site){
		6: func(s *site) { s.addVolume("db", good(self)) },
		8: func(s *site) { s.addVolume("db", good(self), rebuilding("n1", 5)) },
	} {
		s := newSite(t)
		given(s)
		s.Items.DrainTimeout = time.Hour
		s.publish(baseosmgr("1"))
		s.pass(2 * time.Hour)
		s.restart()
		s.settle()
		require.Equal(t, ds.NodeDrainStatus{Status: want, RequestedBy: 3}, s.last.EVE)
		require.NotContains(t, s.answers, ds.StateNotRequested, "EVE would ask again")

		s.Cluster.Longhorn.Volumes = nil
		s.settle()
		s.wantClean(ds.Failed)
		s.publish(baseosmgr("2"))
		s.want()
	}
}

func TestACancelledRequesterIsTold(t *testing.T) {
	s := newSite(t)
	s.slow = true
	s.addVM("vm")
	s.publish(zedagent("1"))
	s.cancel()
	s.wantClean(ds.Failed)
	require.Equal(t, ds.StateFailedDrain, s.last.EVE.Status)
	s.publish()
	s.wantClean(ds.Idle)
}

func TestCancellingOneSourceLeavesTheOthers(t *testing.T) {
	s := newSite(t)
	s.ask(ds.Drain)
	s.publish(zedagent("1"))
	s.Commands = []model.Command{{Cancel: true, Request: model.Request{Source: "cli"}}}
	s.settle()
	s.want()
	s.publish()
	s.wantClean(ds.Idle)
}
