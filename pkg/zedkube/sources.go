package zedkube

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller"
	"github.com/zedkube/zedkube/internal/source/device"
	"github.com/zedkube/zedkube/internal/source/eve"
	"github.com/zedkube/zedkube/internal/source/sentinel"
)

// sources is everything on the host that can ask for a drain, or bear on one.
type sources struct {
	agent  *agent.Agent
	tasks  *errgroup.Group
	outbox *controller.Outbox

	reportFile, reportCommand func(model.RequestList)

	sentinelFile    task[string]
	sentinelCommand task[sentinelCommand]
	deviceConfig    task[config.DeviceConfig]
	overrideFile    task[string]
}

type sentinelCommand struct {
	args     []string
	interval time.Duration
}

// watchSources must be called before the agent runs.
func watchSources(ctx context.Context, tasks *errgroup.Group, a *agent.Agent, outbox *controller.Outbox, cfg config.Config) *sources {
	reportRequests := a.AddList("pubsub")
	tasks.Go(func() error { return eve.WatchRequests(ctx, cfg.RunDir, reportRequests) })
	tasks.Go(func() error {
		return eve.WatchSettings(ctx, cfg.RunDir, func(s eve.Settings) { a.SetEVESettings(s.Items, s.DeviceID) })
	})
	s := &sources{
		agent: a, tasks: tasks, outbox: outbox,
		reportFile: a.AddList("sentinelFile"), reportCommand: a.AddList("sentinelCommand"),
	}
	s.configure(ctx, cfg)
	return s
}

// configure restarts the sources whose keys have changed. One that is turned off withdraws what it has asked for.
func (s *sources) configure(ctx context.Context, cfg config.Config) {
	s.sentinelFile.ensure(ctx, s.tasks, cfg.SentinelFile, func(ctx context.Context) error {
		if cfg.SentinelFile == "" {
			return nil
		}
		return sentinel.WatchFile(ctx, cfg.SentinelFile, s.reportFile)
	})
	if cfg.SentinelFile == "" {
		s.reportFile(model.RequestList{})
	}

	command := sentinelCommand{args: cfg.SentinelCommand, interval: time.Duration(cfg.SentinelInterval)}
	s.sentinelCommand.ensure(ctx, s.tasks, command, func(ctx context.Context) error {
		if len(command.args) == 0 {
			return nil
		}
		return sentinel.WatchCommand(ctx, command.args, command.interval, s.reportCommand)
	})
	if len(command.args) == 0 {
		s.reportCommand(model.RequestList{})
	}

	s.deviceConfig.ensure(ctx, s.tasks, cfg.DeviceConfig, func(ctx context.Context) error {
		if cfg.DeviceConfig.Controller.URL != "" {
			controller.Watch(ctx, cfg.DeviceConfig, cfg.StateDir, s.outbox, s.agent.SetDevice)
			return nil
		}
		return device.Watch(ctx, cfg.DeviceConfig, s.agent.SetDevice)
	})
	s.overrideFile.ensure(ctx, s.tasks, cfg.EVE.OverrideFile, func(ctx context.Context) error {
		s.agent.SetForced(nil, nil) // what an earlier file has forced
		if cfg.EVE.OverrideFile == "" {
			return nil
		}
		return eve.WatchOverride(ctx, cfg.EVE.OverrideFile, s.agent.SetForced)
	})
}
