package zedkube

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/source/device"
	"github.com/zedkube/zedkube/internal/source/eve"
	"github.com/zedkube/zedkube/internal/source/sentinel"
)

// watchSources starts everything on the host that can ask for a drain, or bear on one.
func (d *daemon) watchSources(ctx context.Context, tasks *errgroup.Group) {
	cfg := d.cfg
	reportRequests := d.agent.AddList("pubsub")
	tasks.Go(func() error { return eve.WatchRequests(ctx, cfg.RunDir, reportRequests) })
	if cfg.SentinelFile != "" {
		report := d.agent.AddList("sentinelFile")
		tasks.Go(func() error { return sentinel.WatchFile(ctx, cfg.SentinelFile, report) })
	}
	if len(cfg.SentinelCommand) > 0 {
		report := d.agent.AddList("sentinelCommand")
		tasks.Go(func() error {
			return sentinel.WatchCommand(ctx, cfg.SentinelCommand, time.Duration(cfg.SentinelInterval), report)
		})
	}

	tasks.Go(func() error { return device.Watch(ctx, cfg.DeviceConfig, d.agent.SetDevice) })
	tasks.Go(func() error {
		return eve.WatchSettings(ctx, cfg.RunDir, func(s eve.Settings) { d.agent.SetEVESettings(s.Items, s.DeviceID) })
	})
	if cfg.EVE.OverrideFile != "" {
		tasks.Go(func() error { return eve.WatchOverride(ctx, cfg.EVE.OverrideFile, d.agent.SetForced) })
	}
}
