package zedkube

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/alerts"
	"github.com/zedkube/zedkube/internal/source/device"
	"github.com/zedkube/zedkube/internal/source/eve"
	"github.com/zedkube/zedkube/internal/source/sentinel"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// watchSources starts everything on the host that can ask for a drain, or bear on one.
func (a *agent) watchSources(ctx context.Context, tasks *errgroup.Group) {
	cfg := a.cfg
	// The name is stored with each request, to tell which feed can withdraw it.
	feed := func(name string, watch func(report func(model.RequestList)) error) {
		a.state.Lists[name] = model.RequestList{Pending: true}
		tasks.Go(func() error {
			return watch(func(f model.RequestList) { a.post(ctx, func() { a.state.Lists[name] = f }) })
		})
	}
	feed("pubsub", func(report func(model.RequestList)) error { return eve.WatchRequests(ctx, cfg.RunDir, report) })
	if cfg.SentinelFile != "" {
		feed("sentinelFile", func(report func(model.RequestList)) error { return sentinel.WatchFile(ctx, cfg.SentinelFile, report) })
	}
	if len(cfg.SentinelCommand) > 0 {
		feed("sentinelCommand", func(report func(model.RequestList)) error {
			return sentinel.WatchCommand(ctx, cfg.SentinelCommand, cfg.SentinelInterval, report)
		})
	}

	tasks.Go(func() error {
		return device.Watch(ctx, cfg.DeviceConfig, func(d model.Device) { a.post(ctx, func() { a.state.Device = d }) })
	})
	tasks.Go(func() error {
		return eve.WatchSettings(ctx, cfg.RunDir, func(s eve.Settings) {
			a.post(ctx, func() { a.state.Items, a.naming.eveDevice = s.Items, s.DeviceID })
		})
	})
	if cfg.EVE.OverrideFile == "" {
		return
	}
	tasks.Go(func() error {
		return eve.WatchOverride(ctx, cfg.EVE.OverrideFile, func(forced *ds.NodeDrainStatus, problem *model.Problem) {
			a.post(ctx, func() {
				if a.state.Forced, a.state.Problems = forced, nil; problem != nil {
					a.state.Problems = []model.Problem{*problem}
				}
			})
		})
	})
}

// watchAlerts asks Prometheus only while an operation waits to start.
func (a *agent) watchAlerts(ctx context.Context, wanted bool) {
	switch {
	case wanted && a.state.Config.CheckAlerts && a.stopAlerts == nil:
		ctx, a.stopAlerts = context.WithCancel(ctx)
		a.steps.Go(func() {
			alerts.Watch(ctx, a.cfg.Holds.Prometheus, func(answer model.Alerts) {
				a.post(ctx, func() {
					if ctx.Err() == nil {
						a.state.Alerts = answer
					}
				})
			})
		})
	case !wanted && a.stopAlerts != nil:
		a.stopAlerts()
		a.stopAlerts, a.state.Alerts = nil, model.Alerts{}
	}
}
