// Package zedkube runs the node agent: it wires the agent's loop to the real
// cluster, host, sources and servers.
package zedkube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/guard"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	"github.com/zedkube/zedkube/internal/report/logging"
)

// Options say how to run the agent.
type Options struct {
	// ConfigFile is the YAML configuration. Empty means /etc/zedkube/zedkube.yaml, if it exists.
	ConfigFile string
	// Log is where the log goes. Nil means standard error.
	Log io.Writer
	// Version is logged at the start, and shown in the agent's report on its Node.
	Version string
	// UseLastGoodConfig starts the agent although the file has a mistake, if an agent
	// has run since the boot. It then runs the configuration that that one last did.
	UseLastGoodConfig bool
}

// Run is the agent. It returns nil once ctx has ended, and an error only if it
// cannot start or cannot go on listening. An operation in progress is left as
// it is, and the next Run takes it up.
//
// It reads the configuration again when the file changes, and when the process gets SIGHUP.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	open := config.Open
	if options.UseLastGoodConfig {
		open = config.OpenLastGood
	}
	file, cfg, err := open(options.ConfigFile)
	if err != nil {
		return err
	}
	if options.Log == nil {
		options.Log = os.Stderr
	}
	log := logging.New(cfg.Log, options.Log)

	state := &stateFolder{dir: cfg.StateDir, log: log}
	if err := state.lock(); err != nil {
		return err
	}
	defer state.unlock()
	bootID, err := host.BootID(cfg.BootIDFile)
	if err != nil {
		return fmt.Errorf("bootIDFile: %w", err)
	}
	connection := kube.NewConnection(cfg.Kubeconfig)
	client, err := cluster.NewWithConnection(cfg, connection)
	if err != nil {
		return err
	}
	annotator, err := kube.NewAnnotator(connection, agentreport.Annotation)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	servers, err := openServers(cfg, log, client.Recorder(ctx))
	if err != nil {
		return err
	}
	defer servers.close()

	log.WithFields(logrus.Fields{"version": options.Version, "bootID": bootID}).Info("starting")
	d := &daemon{
		cfg:        cfg,
		file:       file,
		hangups:    hangups,
		connection: connection,
		log:        log,
		bootID:     bootID,
		state:      state,
		client:     client,
		guard:      guard.New(cfg.Guard, log),
		servers:    servers,
		front:      &frontend{publisher: servers.publisher},
		scheduler:  &scheduler{},
	}
	d.reporter = newReporter(cfg, options.Version, agentreport.NewWriter(annotator, d.front.Ping, log))
	return d.run(ctx)
}

// daemon is the agent, wired to the real node.
type daemon struct {
	cfg        config.Config // as at the start
	file       *config.File
	hangups    <-chan os.Signal
	log        *logrus.Logger
	connection *kube.Connection
	bootID     string
	state      *stateFolder
	client     *cluster.Client
	guard      *guard.Guard
	servers    *servers
	front      *frontend
	reporter   *reporter
	scheduler  *scheduler
	agent      *agent.Agent // nil until the record has been read
}

func (d *daemon) newAgent(record model.Record, lost string) *agent.Agent {
	d.reporter.load(d.cfg.StateDir)
	options := agent.Options{Config: d.cfg.Rules(), BootID: d.bootID, Record: record, LoadErr: lost, Log: d.log}
	return agent.New(options, agent.Ports{
		Scheduler:  d.scheduler,
		Cluster:    d.clusterPort(d.client),
		Host:       d.hostPort(d.cfg),
		Guard:      d.guard,
		Store:      host.NewStore(d.cfg.StateDir),
		Publisher:  d.servers,
		Reporter:   d.reporter,
		Alerts:     alertsPort{d.cfg},
		Inhibitors: inhibitorsPort{d.cfg.Guard},
	})
}

func (d *daemon) clusterPort(client *cluster.Client) clusterPort {
	return clusterPort{Client: client, scheduler: d.scheduler, reports: d.reporter.writer}
}

func (d *daemon) hostPort(cfg config.Config) hostPort {
	return hostPort{cfg: cfg, reports: d.reporter.writer}
}

func (d *daemon) run(ctx context.Context) error {
	// The first try comes before any client is served, so that none is refused without cause.
	if err := d.loadAgent(); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	d.servers.serve(ctx, tasks, d.front)
	d.servers.systemd.Ready()
	tasks.Go(func() error { return d.runAgent(ctx, tasks) })

	<-ctx.Done()
	d.servers.systemd.Stopping()
	err := tasks.Wait()
	// Without an agent nobody would lift the guard.
	return errors.Join(err, d.guard.Lift(context.WithoutCancel(ctx)))
}

// runAgent returns when ctx has ended, and the agent's steps have too.
func (d *daemon) runAgent(ctx context.Context, tasks *errgroup.Group) error {
	if err := d.awaitAgent(ctx); err != nil || d.agent == nil {
		return err
	}
	sources := watchSources(ctx, tasks, d.agent, d.reporter.outbox, d.cfg)
	d.scheduler.Go(func() { d.reloadConfig(ctx, tasks, sources) })
	d.scheduler.Go(func() { d.reporter.writer.Run(ctx) })
	d.agent.Run(ctx)
	d.scheduler.running.Wait()
	return nil
}
