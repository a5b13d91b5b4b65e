// Package zedkube runs the node agent: it wires the agent's loop to the real
// cluster, host, sources and outlets.
package zedkube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/logging"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Options say how to run the agent.
type Options struct {
	// ConfigFile is the YAML configuration. Empty means /etc/zedkube/zedkube.yaml, if it exists.
	ConfigFile string
	// Log is where the log goes. Nil means standard error.
	Log io.Writer
	// Version is logged at the start.
	Version string
}

// Run is the agent. It returns nil once ctx has ended, and an error only if it
// cannot start or cannot go on listening. An operation in progress is left as
// it is, and the next Run takes it up.
func Run(ctx context.Context, options Options) error {
	cfg, err := config.Load(options.ConfigFile)
	if err != nil {
		return err
	}
	if options.Log == nil {
		options.Log = os.Stderr
	}
	log := logging.New(cfg.Log, options.Log)

	switch unlock, err := host.Lock(cfg.StateDir); {
	case errors.Is(err, host.ErrLocked):
		return err
	case err != nil:
		// The record cannot be written either, which blocks and is reported. The
		// sockets in runDir still keep a second agent out.
		log.WithError(err).Warn("the state folder cannot be used")
	default:
		defer unlock()
	}
	bootID, err := host.BootID(cfg.BootIDFile)
	if err != nil {
		return fmt.Errorf("bootIDFile: %w", err)
	}
	d, err := newDaemon(cfg, bootID, log)
	if err != nil {
		return err
	}
	defer d.out.close()
	log.WithFields(logrus.Fields{"version": options.Version, "bootID": bootID}).Info("starting")
	return d.run(ctx)
}

// daemon is the agent, wired to the real node.
type daemon struct {
	*agent.Agent
	cfg       config.Config
	view      *cluster.View
	guard     *guard.Guard
	out       *outlets
	scheduler *scheduler
}

func newDaemon(cfg config.Config, bootID string, log logrus.FieldLogger) (*daemon, error) {
	record, lost, err := loadRecord(cfg.StateDir, log)
	if err != nil {
		return nil, err
	}
	view, err := cluster.New(cfg)
	if err != nil {
		return nil, err
	}
	out, err := openOutlets(cfg, log)
	if err != nil {
		return nil, err
	}
	d := &daemon{cfg: cfg, view: view, guard: guard.New(cfg.Guard, log), out: out, scheduler: &scheduler{}}
	options := agent.Options{Config: cfg.Rules(), BootID: bootID, Record: record, Lost: lost, Log: log}
	d.Agent = agent.New(options, agent.Ports{
		Scheduler: d.scheduler,
		Cluster:   clusterPort{View: view, scheduler: d.scheduler},
		Host:      hostPort{cfg},
		Guard:     d.guard,
		Store:     host.NewStore(cfg.StateDir),
		Publisher: publisherPort{out},
		Alerts:    alertsPort{cfg},
	})
	return d, nil
}

// loadRecord starts afresh from a damaged record, because the marks in the
// cluster are enough to clean up, and nobody is there to repair it. lost then
// says what was wrong with it.
func loadRecord(stateDir string, log logrus.FieldLogger) (record model.Record, lost string, err error) {
	record, err = host.LoadRecord(stateDir)
	if err == nil || errors.Is(err, host.ErrNewerRecord) {
		return record, "", err
	}
	if err := host.SetRecordAside(stateDir); err != nil {
		log.WithError(err).Warn("the damaged record cannot be set aside")
	}
	return model.Record{}, err.Error(), nil
}

func (d *daemon) run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	d.out.recordEvent = d.view.Recorder(ctx)
	d.watchSources(ctx, tasks)
	d.out.serve(ctx, tasks, d)
	d.scheduler.Go(func() { d.feedWatchdog(ctx) })
	d.out.systemd.Ready()
	d.Run(ctx)

	d.out.systemd.Stopping()
	d.scheduler.running.Wait()
	// Without an agent nobody would lift it.
	return errors.Join(tasks.Wait(), d.guard.Lift(context.WithoutCancel(ctx)))
}

// Status returns the last status, and a channel that closes when there is a newer one.
func (d *daemon) Status() (ds.DrainStatus, <-chan struct{}) { return d.out.board.get() }

// healthy checks that the loop still turns.
func (d *daemon) healthy() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return d.Ping(ctx)
}

// feedWatchdog tells systemd that the agent is alive, for as long as its loop turns.
func (d *daemon) feedWatchdog(ctx context.Context) {
	interval := d.out.systemd.WatchdogInterval()
	if interval == 0 {
		return
	}
	for d.Ping(ctx) == nil {
		d.out.systemd.Alive()
		d.scheduler.Wait(ctx, nil, interval)
	}
}
