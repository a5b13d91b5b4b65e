// Package zedkube runs the node agent: it wires the agent's loop to the real
// cluster, host, sources and servers.
package zedkube

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/source/controller"
	"github.com/zedkube/zedkube/internal/unixsock"
)

// Options say how to run the agent.
type Options struct {
	// ConfigFile is the YAML configuration. Empty means /etc/zedkube/zedkube.yaml, if it exists.
	ConfigFile string
	// Log is where the log goes. Nil means standard error.
	Log io.Writer
	// Version is logged at the start, and shown in the agent's report on its Node.
	Version string
	// UseLastGoodConfig has no effect.
	//
	// Deprecated: the agent always starts on its last good configuration if the file has a mistake.
	UseLastGoodConfig bool
}

// retryInterval is how often the agent looks whether something that it lacks has been repaired.
const retryInterval = 2 * time.Second

// errStartAgain ends a run of the daemon that had to make do, once the next can do better.
var errStartAgain = errors.New("starting again")

// Run is the agent. It returns nil once ctx has ended, and an error only if another agent
// runs, or it cannot go on listening. An operation in progress is left as it is, and the
// next Run takes it up.
//
// It reads the configuration again when the file changes, and when the process gets SIGHUP.
// While the file has a mistake it runs the last good one, and starts no operation but a deadline's.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if options.Log == nil {
		options.Log = os.Stderr
	}
	for {
		d, err := awaitOpen(ctx, options, hangups)
		if d == nil {
			return err
		}
		err = d.run(ctx)
		d.close()
		if !errors.Is(err, errStartAgain) {
			return err
		}
	}
}

// awaitOpen tries until a daemon is open. It returns none once ctx has ended, or with an error if another agent runs.
func awaitOpen(ctx context.Context, options Options, hangups <-chan os.Signal) (*daemon, error) {
	systemd := host.NewSystemd()
	said := ""
	for {
		d := &daemon{Choice: config.Choose(options.ConfigFile, notify.Check), options: options, hangups: hangups, hurry: make(chan struct{}, 1)}
		d.log = report.NewLog(d.Config.Log, options.Log)
		err := d.open(ctx)
		if err == nil {
			return d, nil
		}
		d.close()
		if errors.Is(err, host.ErrLocked) || errors.Is(err, unixsock.ErrInUse) {
			return nil, err
		}
		if err.Error() != said { // there is no socket, so only the log and systemd can tell
			said = err.Error()
			d.log.WithError(err).Error("the agent cannot work; trying again until it can")
			systemd.Status(said)
			systemd.Ready()
		}
		systemd.Alive()
		host.Sleep(ctx, retryInterval)
		if ctx.Err() != nil {
			return nil, nil
		}
	}
}

// daemon is the agent, wired to the real node. The keys that need a restart are fixed for its lifetime.
type daemon struct {
	config.Choice
	options    Options
	hangups    <-chan os.Signal
	log        *logrus.Logger
	connection *kube.Connection
	bootID     string
	state      *stateFolder
	client     *cluster.Client
	guard      *guard.Guard
	servers    *servers
	front      *frontend
	outbox     *controller.Outbox
	scheduler  *scheduler
	closers    []func() // undo what open has done, in its order

	agent       *agent.Agent  // nil while the standby answers
	hurry       chan struct{} // holds a token when the standby has been asked for a deadline
	lacksRecord bool          // the agent has started without it
}

// open takes the state folder and the sockets, and serves nothing yet. Call close after it, also if it fails.
func (d *daemon) open(ctx context.Context) error {
	cfg := d.Config
	if !d.HasFolders() {
		return d.Mistake
	}
	d.state = &stateFolder{dir: cfg.StateDir, log: d.log}
	if err := d.state.lock(); err != nil {
		return err
	}
	d.closers = append(d.closers, d.state.unlock)
	var err error
	if d.bootID, err = host.BootID(cfg.BootIDFile); err != nil {
		d.Doubts = append(d.Doubts, "bootIDFile")
		d.Mistake = cmp.Or(d.Mistake, err)
	}
	d.connection = kube.NewConnection(cfg.Kubeconfig)
	if d.client, err = cluster.NewWithConnection(cfg, d.connection); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	d.closers = append(d.closers, stop)
	if d.servers, err = openServers(cfg, d.log, d.client.Recorder(ctx)); err != nil {
		return err
	}
	d.closers = append(d.closers, d.servers.close)

	d.log.WithFields(logrus.Fields{"version": d.options.Version, "bootID": d.bootID}).Info("starting")
	d.guard = guard.New(cfg.Guard, d.log)
	d.front = &frontend{publisher: d.servers.publisher}
	d.scheduler = &scheduler{}
	return nil
}

func (d *daemon) close() {
	for _, undo := range slices.Backward(d.closers) {
		undo()
	}
}

func (d *daemon) logMistake(mistake error) {
	d.log.WithError(mistake).Error("the configuration has a mistake; until it is corrected, only a shutdown with a deadline starts")
}

func (d *daemon) setAgent(record model.Record, lost string, store agent.Store) {
	cfg := d.Config
	rules := cfg.Rules()
	rules.Mistake = d.File.Describe(d.Mistake)
	past, _ := host.ReadHistory(cfg.StateDir) // zedkube history, on the node, says why it cannot be read
	slices.Reverse(past)
	d.outbox = controller.NewOutbox(cfg.StateDir)
	d.agent = agent.New(agent.Options{
		Config:  rules,
		About:   cfg.Report(d.options.Version, rules.Mistake),
		History: past,
		BootID:  d.bootID,
		Record:  record,
		LoadErr: lost,
		Log:     d.log,
		Trace: func(s plan.Snapshot, _ model.Time, decision plan.Decision) {
			d.outbox.Observe(s.BootID, decision.Status, s.Device)
		},
	}, agent.Ports{
		Scheduler:  d.scheduler,
		Cluster:    d.clusterPort(d.client),
		Host:       hostPort{cfg},
		Guard:      d.guard,
		Store:      store,
		Publisher:  d.servers,
		Alerts:     alertsPort{cfg},
		Inhibitors: inhibitorsPort{cfg.Guard},
	})
	d.front.set(d.agent)
}

func (d *daemon) clusterPort(client *cluster.Client) clusterPort {
	return clusterPort{Client: client, scheduler: d.scheduler}
}

// run serves an open daemon until ctx ends, a server fails, or it is to start again.
func (d *daemon) run(ctx context.Context) error {
	if len(d.WayBackDoubts()) == 0 {
		d.showRunning(d.Config)
	}
	if d.Mistake != nil {
		d.logMistake(d.Mistake)
	} else {
		_ = d.keepLastGood(d.Config) // before any operation; the reloader tries again, and warns
	}
	// The first try comes before any client is served, so that none is refused without cause.
	if err := d.loadAgent(); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	d.servers.serve(ctx, tasks, d.front)
	d.servers.systemd.Ready()
	tasks.Go(func() error { return d.runAgent(ctx, tasks) })

	<-ctx.Done()
	if !errors.Is(context.Cause(ctx), errStartAgain) {
		d.servers.systemd.Stopping()
	}
	err := tasks.Wait()
	// Without an agent nobody would lift the guard.
	return errors.Join(err, d.guard.Lift(context.WithoutCancel(ctx)))
}

// runAgent returns when ctx has ended, and the agent's steps have too.
func (d *daemon) runAgent(ctx context.Context, tasks *errgroup.Group) error {
	if err := d.awaitAgent(ctx); err != nil || d.agent == nil {
		return err
	}
	sources := watchSources(ctx, tasks, d.agent, d.outbox, &d.servers.callers, d.Config)
	tasks.Go(func() error { return d.reloadConfig(ctx, tasks, sources) })
	if d.lacksRecord {
		tasks.Go(func() error { return d.awaitRecord(ctx) })
	}
	d.agent.Run(ctx)
	d.scheduler.running.Wait()
	return nil
}
