package zedkube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report/metrics"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/report/publish"
	"github.com/zedkube/zedkube/internal/source/control"
	"github.com/zedkube/zedkube/internal/source/fleetlock"
)

// healthTimeout is how long the liveness probe waits for the loop.
const healthTimeout = 10 * time.Second

// servers are the agent's sockets, ports and reports.
type servers struct {
	publisher     *publish.Publisher
	metrics       *metrics.Metrics
	notifications *notifications
	systemd       *host.Systemd
	connected     atomic.Bool // to the Kubernetes API, as of the last decision

	control    *control.Server
	fleetLock  *port
	callers    fleetlock.Callers
	monitoring *port
	opened     []io.Closer
}

// openServers claims the sockets in runDir, which keeps a second agent out.
func openServers(cfg config.Config, log logrus.FieldLogger, recordEvent func(model.Event)) (_ *servers, err error) {
	s := &servers{metrics: metrics.New(), systemd: host.NewSystemd()}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	notifier, err := notify.New(cfg.Notify, log)
	if err != nil { // the status names it as a mistake
		notifier = &notify.Notifier{}
	}
	s.notifications = &notifications{site: cfg.Site, notifier: notifier}
	s.control, err = control.Listen(cfg.RunDir)
	if err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	s.opened = append(s.opened, s.control)
	s.publisher, err = publish.New(publish.Options{
		RunDir:           cfg.RunDir,
		StateDir:         cfg.StateDir,
		Log:              log,
		Metrics:          s.metrics,
		RecordEvent:      recordEvent,
		Notify:           s.notifications.send,
		SetSystemdStatus: s.systemd.Status,
	})
	if err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	s.opened = append(s.opened, s.publisher)
	s.callers.Trust(cfg.TrustedUsers) // a standby answers too, and has no sources to do this
	s.fleetLock = &port{key: "fleetLock.listen", address: cfg.FleetLock.Listen}
	s.monitoring = &port{key: "metrics.listen", address: cfg.Metrics.Listen}
	return s, nil
}

func (s *servers) close() {
	for _, c := range s.opened {
		_ = c.Close() // most have been closed by their servers
	}
}

// serve starts every server. They run until ctx ends.
func (s *servers) serve(ctx context.Context, tasks *errgroup.Group, front *frontend) {
	tasks.Go(func() error { return s.control.Serve(ctx, front) })
	tasks.Go(func() error { return s.publisher.Run(ctx) })
	s.notifications.deliver(ctx, tasks)
	tasks.Go(func() error {
		s.feedWatchdog(ctx, front)
		return nil
	})
	s.fleetLock.serve(ctx, tasks, func(l net.Listener) error { return fleetlock.Serve(ctx, l, front, &s.callers) })
	healthy := func() error {
		ctx, cancel := context.WithTimeout(ctx, healthTimeout)
		defer cancel()
		return front.Ping(ctx)
	}
	s.monitoring.serve(ctx, tasks, func(l net.Listener) error { return s.metrics.Serve(ctx, l, healthy, s.ready) })
}

// feedWatchdog tells systemd that the agent is alive, for as long as it does not hang.
func (s *servers) feedWatchdog(ctx context.Context, front *frontend) {
	interval := s.systemd.WatchdogInterval()
	if interval == 0 {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := front.Ping(ctx); err == nil {
			s.systemd.Alive()
		}
	}, interval)
}

// Publish is the agent's Publisher port.
func (s *servers) Publish(decision plan.Decision, connected bool) (again time.Duration) {
	s.connected.Store(connected)
	return s.publisher.Publish(decision)
}

func (s *servers) ready() error {
	if !s.connected.Load() {
		return errors.New("the Kubernetes API cannot be read")
	}
	return nil
}
