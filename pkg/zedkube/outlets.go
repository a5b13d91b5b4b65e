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

// outlets are the agent's sockets, ports and reports.
type outlets struct {
	publisher *publish.Publisher
	metrics   *metrics.Metrics
	notifier  *notify.Notifier
	systemd   *host.Systemd
	connected atomic.Bool // to the Kubernetes API, as of the last decision

	control    *control.Server
	fleetLock  net.Listener // nil if off
	monitoring net.Listener // nil if off
	opened     []io.Closer
}

// openOutlets claims every socket and port, so that a conflict stops the start.
func openOutlets(cfg config.Config, log logrus.FieldLogger, recordEvent func(model.Event)) (_ *outlets, err error) {
	o := &outlets{metrics: metrics.New(), systemd: host.NewSystemd()}
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	o.notifier, err = notify.New(cfg.Notify, log)
	if err != nil {
		return nil, err
	}
	o.control, err = control.Listen(cfg.RunDir)
	if err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	o.opened = append(o.opened, o.control)
	o.publisher, err = publish.New(publish.Options{
		RunDir:           cfg.RunDir,
		StateDir:         cfg.StateDir,
		Log:              log,
		Metrics:          o.metrics,
		RecordEvent:      recordEvent,
		Notify:           o.notifier.Send,
		SetSystemdStatus: o.systemd.Status,
	})
	if err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	o.opened = append(o.opened, o.publisher)
	o.fleetLock, err = o.listen(cfg.FleetLock.Listen)
	if err != nil {
		return nil, fmt.Errorf("fleetLock.listen: %w", err)
	}
	o.monitoring, err = o.listen(cfg.Metrics.Listen)
	if err != nil {
		return nil, fmt.Errorf("metrics.listen: %w", err)
	}
	return o, nil
}

// listen returns no listener for an empty address.
func (o *outlets) listen(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	o.opened = append(o.opened, listener)
	return listener, nil
}

func (o *outlets) close() {
	for _, c := range o.opened {
		_ = c.Close() // most have been closed by their servers
	}
}

// serve starts every outlet. They run until ctx ends.
func (o *outlets) serve(ctx context.Context, tasks *errgroup.Group, front *frontend) {
	tasks.Go(func() error { return o.control.Serve(ctx, front) })
	tasks.Go(func() error { return o.publisher.Run(ctx) })
	tasks.Go(func() error {
		o.notifier.Run(ctx)
		return nil
	})
	tasks.Go(func() error {
		o.feedWatchdog(ctx, front)
		return nil
	})
	if o.fleetLock != nil {
		tasks.Go(func() error { return fleetlock.Serve(ctx, o.fleetLock, front) })
	}
	if o.monitoring != nil {
		healthy := func() error {
			ctx, cancel := context.WithTimeout(ctx, healthTimeout)
			defer cancel()
			return front.Ping(ctx)
		}
		tasks.Go(func() error { return o.metrics.Serve(ctx, o.monitoring, healthy, o.ready) })
	}
}

// feedWatchdog tells systemd that the agent is alive, for as long as it does not hang.
func (o *outlets) feedWatchdog(ctx context.Context, front *frontend) {
	interval := o.systemd.WatchdogInterval()
	if interval == 0 {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := front.Ping(ctx); err == nil {
			o.systemd.Alive()
		}
	}, interval)
}

// Publish is the agent's Publisher port.
func (o *outlets) Publish(decision plan.Decision, connected bool) (again time.Duration) {
	o.connected.Store(connected)
	return o.publisher.Publish(decision)
}

func (o *outlets) ready() error {
	if !o.connected.Load() {
		return errors.New("the Kubernetes API cannot be read")
	}
	return nil
}
