package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// addDriver adds an automatic rollout whose pod here is outdated.
func (s *site) addDriver() (*model.Rollout, *model.Driver) {
	s.Config.Rollouts = []model.Rollout{{Ref: ref("driver"), Automatic: true, Evict: labels.Everything(),
		SkipLabel: "skip", StateLabel: "state", ReadyTimeout: 10 * time.Minute}}
	s.Cluster.Drivers = []model.Driver{{Ref: ref("driver"), Wanted: true, Revision: "2", Pod: model.DriverPod{Name: "old", UID: "old", Revision: "1", Ready: true}}}
	return &s.Config.Rollouts[0], &s.Cluster.Drivers[0]
}

func (s *site) rolloutState() string { return s.Cluster.Self.Labels["state"] }

func TestARolloutRestartsTheDriverOfADrainedNode(t *testing.T) {
	s := newSite(t)
	_, driver := s.addDriver()
	s.addManager()
	s.addPod("web")
	s.addVM("vm").Node = "n2" // it is migrating in
	s.settle()
	s.want("vm Arriving")
	require.Equal(t, "draining", s.rolloutState())

	s.vm("vm").Node = self
	s.settle()
	s.want("driver DriverStarting")
	require.Equal(t, []string{"web", "old"}, s.evicted())
	require.True(t, s.last.Status.Cordoned && s.last.Status.HasTurn)

	driver.Pod.Ready = true
	s.settle()
	s.wantClean(ds.Idle)
	s.wantRan()
	require.Equal(t, "current", s.rolloutState())
	require.Equal(t, []ds.State{ds.StateNotRequested}, s.answers)
}

func TestWhenARolloutGoes(t *testing.T) {
	peerRolls := func(s *site, halted ...string) {
		s.Config.MaxUnavailable = 2
		s.peerTurn("n1", model.TurnReturning, func(turn *model.Turn) { turn.Rollouts, turn.Halted = []string{"apps/driver"}, halted })
	}
	for name, c := range map[string]struct {
		given   func(*site, *model.Rollout)
		state   string
		evicted []string
	}{
		"without a drain":    {func(_ *site, r *model.Rollout) { r.Evict = nil }, "restarting", []string{"old"}},
		"with a selector":    {func(_ *site, r *model.Rollout) { r.Evict = labels.SelectorFromSet(labels.Set{"app": "gpu"}) }, "restarting", []string{"gpu", "old"}},
		"skipped by label":   {func(s *site, _ *model.Rollout) { s.label("skip", "true", self) }, "skipped", nil},
		"not asked for":      {func(_ *site, r *model.Rollout) { r.Automatic = false }, "outdated", nil},
		"asked for":          {func(s *site, r *model.Rollout) { r.Automatic = false; s.ask(ds.Rollout) }, "restarting", []string{"web", "gpu", "old"}},
		"a peer reboots":     {func(s *site, _ *model.Rollout) { s.peerTurn("n1", model.TurnHolding) }, "waiting", nil},
		"a sole copy":        {func(s *site, _ *model.Rollout) { s.addVolume("db", good(self)) }, "waiting", nil},
		"at its own limit":   {func(s *site, r *model.Rollout) { r.MaxParallel = 1; peerRolls(s) }, "waiting", nil},
		"beside a peer":      {func(s *site, _ *model.Rollout) { peerRolls(s) }, "restarting", []string{"web", "gpu", "old"}},
		"halted on a peer":   {func(s *site, _ *model.Rollout) { peerRolls(s, "apps/driver@2") }, "waiting", nil},
		"already up to date": {func(s *site, _ *model.Rollout) { s.Cluster.Drivers[0].Revision = "1" }, "current", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			rollout, _ := s.addDriver()
			s.addPod("web")
			s.addPod("gpu").Labels["app"] = "gpu"
			c.given(s, rollout)
			s.settle()
			require.Equal(t, c.state, s.rolloutState())
			require.Equal(t, c.evicted, s.evicted())
		})
	}
}

func TestABadDriverHaltsTheRolloutUntilItIsFixed(t *testing.T) {
	s := newSite(t)
	_, driver := s.addDriver()
	s.pass(48 * time.Hour)
	s.want("driver RolloutHalted")
	require.Equal(t, "failed", s.rolloutState())
	require.Equal(t, 1, occurrences(s.events, "RolloutHalted"))
	require.True(t, s.last.Status.Cordoned && s.last.Status.HasTurn)

	driver.Revision = "3"
	s.settle()
	require.Equal(t, "3", driver.Pod.Revision)
	driver.Pod.Ready = true
	s.settle()
	s.wantClean(ds.Idle)
	require.Equal(t, 1, s.cordons())
}

func TestARebootAndARolloutShareOneDrain(t *testing.T) {
	s := newSite(t)
	_, driver := s.addDriver()
	s.ask(ds.Reboot)
	s.wantRan(model.RunReboot)
	s.boot()
	s.want("driver DriverStarting")
	driver.Pod.Ready = true
	s.settle()
	s.wantClean(ds.Idle)
	require.Equal(t, 1, s.cordons())
}

// A battery does not wait for someone to correct the DaemonSet.
func TestAHaltedRolloutDoesNotHoldUpAShutdown(t *testing.T) {
	for _, op := range []ds.Operation{ds.Shutdown, ds.Reboot} {
		t.Run(string(op), func(t *testing.T) {
			s := newSite(t)
			s.addDriver()
			s.pass(time.Hour)
			s.ask(op)
			s.pass(time.Minute)
			s.wantRan(model.HostCommand(op))
		})
	}
}
