package zedkube

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/host/image"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/alerts"
)

// This file fits the real node to the interfaces in agent.Ports.

const nodeLookupTimeout = 30 * time.Second

type clusterPort struct {
	*cluster.Client
	scheduler *scheduler
}

func (c clusterPort) NodeName(ctx context.Context, deviceUUID string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeLookupTimeout)
	defer cancel()
	name, err := c.Client.NodeName(ctx, deviceUUID)
	if err != nil {
		return "", errors.New(kube.Explain(err))
	}
	return name, nil
}

func (c clusterPort) Watch(ctx context.Context, node string, changed func()) agent.Watcher {
	return &watcherPort{Watcher: c.Client.Watch(ctx, node, changed), scheduler: c.scheduler}
}

type watcherPort struct {
	*cluster.Watcher
	scheduler *scheduler
	wide      bool
}

// WatchAll gives the memory of the wide watches back to the host when they stop.
// An idle agent allocates too little for the collector to do that by itself.
func (w *watcherPort) WatchAll(ctx context.Context, on bool) {
	w.Watcher.WatchAll(ctx, on)
	if w.wide && !on {
		w.scheduler.Go(debug.FreeOSMemory)
	}
	w.wide = on
}

type hostPort struct{ cfg config.Config }

func (h hostPort) Run(ctx context.Context, node string, run model.Run) model.Result {
	return h.cfg.Runner().Run(ctx, node, run)
}

func (h hostPort) FetchImage(ctx context.Context, wanted model.Image, report func(model.Download)) model.Result {
	path, err := image.Fetch(ctx, h.cfg.Images, h.cfg.StateDir, wanted, func(p image.Progress) {
		report(model.Download{SHA256: wanted.SHA256, Bytes: p.Bytes, Total: p.Total})
	})
	if err != nil {
		return model.Result{Err: err.Error(), Transient: image.Retryable(err)}
	}
	return model.Result{Output: path}
}

func (h hostPort) RemoveImages(ctx context.Context) model.Result {
	if err := image.Prune(ctx, h.cfg.StateDir); err != nil {
		return model.Result{Err: err.Error()}
	}
	return model.Result{}
}

type alertsPort struct{ cfg config.Config }

func (a alertsPort) Watch(ctx context.Context, report func(model.Alerts)) {
	alerts.Watch(ctx, a.cfg.Holds.Prometheus, report)
}

type inhibitorsPort struct{ cfg config.Guard }

func (i inhibitorsPort) Watch(ctx context.Context, report func(model.Inhibitors)) {
	guard.WatchInhibitors(ctx, i.cfg, report)
}

// scheduler runs the agent on goroutines and the host's clocks.
type scheduler struct{ running sync.WaitGroup }

func (*scheduler) Now() model.Time {
	return model.Time{Wall: time.Now().Round(0), Up: host.Uptime()}
}

func (s *scheduler) Go(work func()) { s.running.Go(work) }

func (*scheduler) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-signal:
	case <-expired:
	}
}
