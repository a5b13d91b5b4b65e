// Package zedkube is the node agent: it feeds what it watches to the plan, and
// records, publishes and carries out what the plan decides.
package zedkube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report/logging"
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
	a, err := newAgent(cfg, log)
	if err != nil {
		return err
	}
	defer a.out.close()
	log.WithFields(logrus.Fields{"version": options.Version, "bootID": a.state.BootID}).Info("starting")
	return a.run(ctx)
}

// agent is one run. Only the loop's goroutine touches the fields below inbox.
type agent struct {
	cfg     config.Config
	log     logrus.FieldLogger
	view    *cluster.View
	guard   *guard.Guard
	out     *outlets
	steps   sync.WaitGroup
	changed chan struct{}
	// inbox carries changes to the state, to be made by the loop.
	inbox chan func()

	state      plan.Snapshot
	watcher    *cluster.Watcher // nil until the node's name is known
	naming     naming
	fresh      *freshRead
	stopAlerts context.CancelFunc // nil while they are not asked for
	replies    []chan string      // one for each of state.Commands
}

func newAgent(cfg config.Config, log logrus.FieldLogger) (*agent, error) {
	a := &agent{cfg: cfg, log: log, guard: guard.New(cfg.Guard, log),
		changed: make(chan struct{}, 1), inbox: make(chan func(), 256),
		state: plan.Snapshot{Config: cfg.Rules(), Attempts: model.Attempts{}, Lists: map[string]model.RequestList{}, Device: model.Device{Pending: true}}}
	var err error
	if a.state.BootID, err = host.BootID(cfg.BootIDFile); err != nil {
		return nil, fmt.Errorf("bootIDFile: %w", err)
	}
	if err = a.loadRecord(); err != nil {
		return nil, err
	}
	if a.view, err = cluster.New(cfg); err != nil {
		return nil, err
	}
	a.out, err = openOutlets(cfg, log)
	return a, err
}

// loadRecord starts afresh from a damaged record, because the marks in the
// cluster are enough to clean up, and nobody is there to repair it.
func (a *agent) loadRecord() (err error) {
	a.state.Record, err = host.LoadRecord(a.cfg.StateDir)
	if err == nil || errors.Is(err, host.ErrNewerRecord) {
		return err
	}
	a.state.Lost = err.Error()
	if err := host.SetRecordAside(a.cfg.StateDir); err != nil {
		a.log.WithError(err).Warn("the damaged record cannot be set aside")
	}
	return nil
}

func (a *agent) run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	a.out.recordEvent = a.view.Recorder(ctx)
	a.watchSources(ctx, tasks)
	a.out.serve(ctx, tasks, a)
	a.loop(ctx)

	a.out.systemd.Stopping()
	a.steps.Wait()
	if a.watcher != nil {
		a.watcher.Close()
	}
	// Without an agent nobody would lift it.
	return errors.Join(tasks.Wait(), a.guard.Lift(context.WithoutCancel(ctx)))
}
