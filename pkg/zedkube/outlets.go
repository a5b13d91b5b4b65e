package zedkube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/metrics"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/source/control"
	"github.com/zedkube/zedkube/internal/source/fleetlock"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// outlets are all the ways in which the agent answers and tells.
type outlets struct {
	log      logrus.FieldLogger
	stateDir string

	drainStatus *pubsub.Publisher[ds.DrainStatus]
	eveStatus   *pubsub.Publisher[ds.NodeDrainStatus]
	control     *control.Server
	fleetLock   net.Listener // nil if off
	monitoring  net.Listener // nil if off
	opened      []io.Closer

	metrics     *metrics.Metrics
	notifier    *notify.Notifier
	systemd     *host.Systemd
	recordEvent func(model.Event)
	board       board
	connected   atomic.Bool
	told        told
}

// openOutlets claims every socket and port, so that a conflict stops the start.
func openOutlets(cfg config.Config, log logrus.FieldLogger) (_ *outlets, err error) {
	o := &outlets{log: log, stateDir: cfg.StateDir, metrics: metrics.New(), systemd: host.NewSystemd()}
	o.board.set(ds.DrainStatus{Version: ds.Version, Phase: ds.Checking})
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	if o.notifier, err = notify.New(cfg.Notify, log); err != nil {
		return nil, err
	}
	if o.control, err = control.Listen(cfg.RunDir); err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	o.opened = append(o.opened, o.control)
	if o.drainStatus, err = publisher[ds.DrainStatus](o, cfg.RunDir, ds.TopicDrainStatus); err != nil {
		return nil, err
	}
	if o.eveStatus, err = publisher[ds.NodeDrainStatus](o, cfg.RunDir, ds.TopicNodeDrainStatus); err != nil {
		return nil, err
	}
	if o.fleetLock, err = o.listen("fleetLock.listen", cfg.FleetLock.Listen); err != nil {
		return nil, err
	}
	if o.monitoring, err = o.listen("metrics.listen", cfg.Metrics.Listen); err != nil {
		return nil, err
	}
	return o, nil
}

func publisher[T any](o *outlets, runDir, topic string) (*pubsub.Publisher[T], error) {
	p, err := pubsub.NewPublisher[T](pubsub.Topic{Root: runDir, Agent: ds.Agent, Name: topic})
	if err != nil {
		return nil, fmt.Errorf("runDir: %w", err)
	}
	o.opened = append(o.opened, p)
	return p, nil
}

func (o *outlets) listen(key, address string) (listener net.Listener, err error) {
	if address == "" {
		return listener, nil
	}
	if listener, err = net.Listen("tcp", address); err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	o.opened = append(o.opened, listener)
	return listener, nil
}

func (o *outlets) close() {
	for _, c := range o.opened {
		_ = c.Close() // most have been closed by their servers
	}
}

func (o *outlets) serve(ctx context.Context, tasks *errgroup.Group, d *daemon) {
	tasks.Go(func() error { return o.control.Serve(ctx, d) })
	tasks.Go(func() error { o.notifier.Run(ctx); return nil })
	if o.fleetLock != nil {
		tasks.Go(func() error { return fleetlock.Serve(ctx, o.fleetLock, d) })
	}
	if o.monitoring != nil {
		tasks.Go(func() error { return o.metrics.Serve(ctx, o.monitoring, d.healthy, o.ready) })
	}
}

func (o *outlets) ready() error {
	if !o.connected.Load() {
		return errors.New("the Kubernetes API cannot be read")
	}
	return nil
}
