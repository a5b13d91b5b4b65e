package zedkube

import (
	"context"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller"
	"github.com/zedkube/zedkube/internal/source/device"
	"github.com/zedkube/zedkube/internal/source/eve"
	"github.com/zedkube/zedkube/internal/source/fleetlock"
	"github.com/zedkube/zedkube/internal/source/sentinel"
)

// sources is everything on the host that can ask for a drain, or bear on one.
type sources struct {
	agent  *agent.Agent
	tasks  *errgroup.Group
	outbox *controller.Outbox

	callers *fleetlock.Callers

	reportRequests, reportSettings, reportFile, reportCommand func(model.RequestList)

	requests, settings task[input[string]]
	sentinelFile       task[input[string]]
	sentinelCommand    task[sentinelCommand]
	deviceConfig       task[input[config.DeviceConfig]]
	overrideFile       task[input[string]]
}

// input is where a source reads, and from whom it takes what it finds there.
type input[T any] struct {
	where T
	users trust.Users
}

type sentinelCommand struct {
	args     []string
	interval time.Duration
}

// watchSources must be called before the agent runs.
func watchSources(ctx context.Context, tasks *errgroup.Group, a *agent.Agent, outbox *controller.Outbox, callers *fleetlock.Callers, cfg config.Config) *sources {
	s := &sources{
		agent: a, tasks: tasks, outbox: outbox, callers: callers,
		reportRequests: a.AddList("pubsub"), reportSettings: a.AddList("eveSettings"),
		reportFile: a.AddList("sentinelFile"), reportCommand: a.AddList("sentinelCommand"),
	}
	callers.WarnIn(a.AddList("fleetLockCallers"))
	s.configure(ctx, cfg)
	return s
}

// configure restarts the sources whose keys have changed. One that is turned off withdraws what it has asked for.
func (s *sources) configure(ctx context.Context, cfg config.Config) {
	users := trust.Users(cfg.TrustedUsers)
	s.callers.Trust(users)
	s.requests.ensure(ctx, s.tasks, input[string]{cfg.RunDir, users}, func(ctx context.Context) error {
		return eve.WatchRequests(ctx, users, cfg.RunDir, s.reportRequests)
	})
	s.settings.ensure(ctx, s.tasks, input[string]{cfg.RunDir, users}, func(ctx context.Context) error {
		return eve.WatchSettings(ctx, users, cfg.RunDir, s.setSettings)
	})

	s.sentinelFile.ensure(ctx, s.tasks, input[string]{cfg.SentinelFile, users}, func(ctx context.Context) error {
		if cfg.SentinelFile == "" {
			return nil
		}
		return sentinel.WatchFile(ctx, users, cfg.SentinelFile, s.reportFile)
	})
	if cfg.SentinelFile == "" {
		s.reportFile(model.RequestList{})
	}

	command := sentinelCommand{args: cfg.SentinelCommand, interval: time.Duration(cfg.SentinelInterval)}
	s.sentinelCommand.ensure(ctx, s.tasks, command, func(ctx context.Context) error {
		if len(command.args) == 0 {
			return nil
		}
		return sentinel.WatchCommand(ctx, s.agent.Log(), command.args, command.interval, s.reportCommand)
	})
	if len(command.args) == 0 {
		s.reportCommand(model.RequestList{})
	}

	s.deviceConfig.ensure(ctx, s.tasks, input[config.DeviceConfig]{cfg.DeviceConfig, users}, func(ctx context.Context) error {
		if cfg.DeviceConfig.Controller.URL != "" {
			controller.Watch(ctx, cfg.DeviceConfig, cfg.StateDir, s.outbox, s.agent.SetDevice)
			return nil
		}
		return device.Watch(ctx, users, cfg.DeviceConfig, s.agent.SetDevice)
	})
	s.overrideFile.ensure(ctx, s.tasks, input[string]{cfg.EVE.OverrideFile, users}, func(ctx context.Context) error {
		s.agent.SetForced(nil, nil) // what an earlier file has forced
		if cfg.EVE.OverrideFile == "" {
			return nil
		}
		return eve.WatchOverride(ctx, users, cfg.EVE.OverrideFile, s.agent.SetForced)
	})
}

func (s *sources) setSettings(settings eve.Settings) {
	s.agent.SetEVESettings(settings.Items, settings.DeviceID)
	var list model.RequestList
	if settings.Refused != (model.Problem{}) {
		list.Problems = []model.Problem{settings.Refused}
	}
	s.reportSettings(list)
}

// task is work in the background that starts anew when its settings change. The zero value has not started.
type task[S any] struct {
	settings S
	stop     func() // returns when the work has ended; nil before the first start
}

// ensure has work run with these settings, until ctx ends. Two runs never overlap.
func (t *task[S]) ensure(ctx context.Context, group *errgroup.Group, settings S, work func(context.Context) error) {
	if t.stop != nil {
		if reflect.DeepEqual(t.settings, settings) {
			return
		}
		t.stop()
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	t.settings = settings
	t.stop = func() {
		cancel()
		<-ended
	}
	group.Go(func() error {
		defer close(ended)
		return work(ctx)
	})
}
