package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestCounters(t *testing.T) {
	counters := func(reboot, shutdown uint32) model.Device {
		return model.Device{Known: true, Reboot: &reboot, Shutdown: &shutdown, Timestamp: time.Unix(2000, 0)}
	}
	older := counters(8, 7)
	older.Timestamp = time.Unix(1000, 0)
	for name, c := range map[string]struct {
		next model.Device
		want []model.HostCommand
	}{
		"unchanged":       {counters(7, 7), nil},
		"higher":          {counters(8, 7), []model.HostCommand{model.RunReboot}},
		"lower":           {counters(0, 7), []model.HostCommand{model.RunReboot}},
		"shutdown":        {counters(7, 8), []model.HostCommand{model.RunShutdown}},
		"both":            {counters(8, 8), []model.HostCommand{model.RunReboot}},
		"absent":          {model.Device{Known: true}, nil},
		"an older config": {older, nil},
		"unparsable":      {model.Device{Problem: &model.Problem{Where: "/etc/device.json", Message: "cut short"}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Device = counters(7, 7)
			s.settle()
			s.wantRan()
			s.restart()
			s.Device = c.next
			s.settle()
			s.wantRan(c.want...)
			s.boot()
			s.wantRan(c.want...)
			s.wantClean(ds.Idle)
		})
	}
}

// updatable runs version 1, and the controller wants version 2.
func updatable(t *testing.T, activate bool) *site {
	t.Helper()
	s := newSite(t)
	for _, command := range []model.HostCommand{model.RunOSVersion, model.RunStage, model.RunActivate} {
		s.Config.Commands[command] = true
	}
	s.results[model.RunOSVersion] = model.Result{Output: "1\n"}
	s.Device = model.Device{Known: true, OSVersion: "2", Activate: activate}
	return s
}

func TestAnUpdateIsStagedAtOnceAndActivatedAfterTheDrain(t *testing.T) {
	s := updatable(t, false)
	s.slow = true
	s.addVM("vm")
	s.settle()
	s.wantRan(model.RunOSVersion, model.RunStage)
	require.Zero(t, s.cordons())

	s.Device.Activate = true
	s.settle()
	s.wantRan(model.RunOSVersion, model.RunStage)
	s.endMigration("vm", "Succeeded")
	s.settle()
	s.wantRan(model.RunOSVersion, model.RunStage, model.RunActivate, model.RunReboot)
	require.Equal(t, "2", all[model.Run](s)[2].OSVersion)
	require.Equal(t, ds.NodeDrainStatus{Status: ds.StateComplete, RequestedBy: ds.RequestedByUpdate}, s.last.EVE)

	s.results[model.RunOSVersion] = model.Result{Output: "2\n"}
	s.boot()
	s.wantClean(ds.Idle)
	require.Equal(t, []model.Outcome{model.Succeeded}, s.outcomes)
}

func TestUpdatesThatOrderNothing(t *testing.T) {
	for name, given := range map[string]func(*site){
		"the running version": func(s *site) { s.Device.OSVersion = "1" },
		"maintenance mode":    func(s *site) { s.Device.Maintenance = true },
		"an unknown version":  func(s *site) { s.results[model.RunOSVersion] = model.Result{Err: "no such file"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := updatable(t, true)
			given(s)
			s.pass(time.Hour)
			require.NotContains(t, s.ran(), model.RunStage)
			require.Zero(t, s.cordons())
		})
	}
}

func TestAFailedUpdateWaitsToBeAskedAgain(t *testing.T) {
	for fault, cause := range map[string]func(*site){
		"staging":    func(s *site) { s.results[model.RunStage] = model.Result{Err: "bad checksum"}; s.settle() },
		"activation": func(s *site) { s.results[model.RunActivate] = model.Result{Err: "no partition"}; s.settle() },
		"fallback":   func(s *site) { s.settle(); s.boot() },
	} {
		for name, again := range map[string]func(*model.Device){
			"retry counter": func(d *model.Device) { d.Retry++ },
			"new version":   func(d *model.Device) { d.OSVersion = "3" },
		} {
			t.Run(fault+"/"+name, func(t *testing.T) {
				s := updatable(t, true)
				cause(s)
				s.wantClean(ds.Failed)
				s.taken, s.results = nil, map[model.HostCommand]model.Result{model.RunOSVersion: {Output: "1"}}
				s.boot()
				s.pass(48 * time.Hour)
				s.wantClean(ds.Failed)
				s.wantRan()

				again(&s.Device)
				s.settle()
				s.wantRan(model.RunOSVersion, model.RunStage, model.RunActivate, model.RunReboot)
			})
		}
	}
}

func TestAnUpdateOutlivesAPowerCutInMidDrain(t *testing.T) {
	s := updatable(t, true)
	s.slow = true
	s.addVM("vm")
	s.settle()
	s.slow = false
	s.boot()
	s.wantRan(model.RunOSVersion, model.RunStage, model.RunActivate, model.RunReboot)
}

func TestClearingActivateBacksOut(t *testing.T) {
	s := updatable(t, true)
	s.slow = true
	s.addVM("vm")
	s.settle()
	s.Device.Activate = false
	s.settle()
	s.wantClean(ds.Idle)
}
