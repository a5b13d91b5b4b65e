package zedkube

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/report/logging"
	"github.com/zedkube/zedkube/internal/report/notify"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// settleTime is how long a changed file must be left alone before it is read.
const settleTime = 500 * time.Millisecond

// reloader applies the configuration file whenever it changes. Only its own goroutine calls its methods.
type reloader struct {
	*daemon
	sources  *sources
	tasks    *errgroup.Group
	running  config.Config
	warnings []ds.Blocker
	changed  chan struct{} // holds a token when a file may have changed
	watch    task[[]string]
}

// reloadConfig returns when ctx ends.
func (d *daemon) reloadConfig(ctx context.Context, tasks *errgroup.Group, sources *sources) {
	r := &reloader{daemon: d, sources: sources, tasks: tasks, running: d.cfg, changed: make(chan struct{}, 1)}
	r.showRunning()
	r.watchFiles(ctx, d.cfg)

	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
			settled = time.After(settleTime)
		case <-d.hangups:
			settled = nil
			r.log.Info("reading the configuration on SIGHUP")
			r.reload(ctx)
		case <-settled:
			settled = nil
			if host.IsBeingWritten(d.file.Path) { // what it has so far may parse
				r.warn("a program has it open for writing", "let that program end, or send the agent SIGHUP")
				settled = time.After(settleTime)
			} else {
				r.reload(ctx)
			}
		}
	}
}

func (r *reloader) watchFiles(ctx context.Context, cfg config.Config) {
	paths := []string{r.file.Path}
	if cfg.Notify.URLFile != "" {
		paths = append(paths, cfg.Notify.URLFile)
	}
	r.watch.ensure(ctx, r.tasks, paths, func(ctx context.Context) error {
		return filewatch.Watch(ctx, paths, func() {
			select {
			case r.changed <- struct{}{}:
			default:
			}
		})
	})
}

func (r *reloader) reload(ctx context.Context) {
	written, err := r.file.Reload()
	next, needRestart := r.running.Reloaded(written)
	if err == nil {
		r.watchFiles(ctx, next) // a urlFile that is missing now may still come
		err = r.apply(ctx, next)
	}
	switch {
	case err != nil:
		r.warn(err.Error(), "correct it; the agent runs the last good configuration, but might not start with this one")
	case len(needRestart) > 0:
		r.warn("a change to "+strings.Join(needRestart, ", ")+" needs a restart; all other keys apply", "restart the agent")
	default:
		r.setWarnings(nil)
	}
}

// apply changes nothing if it fails.
func (r *reloader) apply(ctx context.Context, next config.Config) error {
	notifier, notifyErr := notify.New(next.Notify, r.log)
	change, agentErr := r.agentChange(next)
	if err := errors.Join(notifyErr, agentErr); err != nil {
		return err
	}
	r.servers.notifications.configure(ctx, r.tasks, next.Site, notifier)
	if reflect.DeepEqual(next, r.running) {
		return nil
	}
	r.running = next
	logging.Configure(r.log, next.Log)
	r.reporter.setConfig(next)
	// The rules go first, so that a new source's request is not judged by the old ones.
	r.agent.Reconfigure(change)
	r.sources.configure(ctx, next)
	r.showRunning()
	r.log.WithField("digest", next.Digest()).Info("the configuration has changed")
	return nil
}

// agentChange replaces only the ports whose keys have changed, since new ones must read everything again.
func (r *reloader) agentChange(next config.Config) (agent.Reconfiguration, error) {
	change := agent.Reconfiguration{Config: next.Rules(), Host: r.hostPort(next)}
	if next.Holds.Prometheus != r.running.Holds.Prometheus {
		change.Alerts = alertsPort{next}
	}
	sameReads := next.Turns.Kured == r.running.Turns.Kured && next.Storage.LonghornURL == r.running.Storage.LonghornURL
	if sameReads && reflect.DeepEqual(next.Rollouts, r.running.Rollouts) {
		return change, nil
	}
	client, err := cluster.NewWithConnection(next, r.connection)
	change.Cluster = r.clusterPort(client)
	return change, err
}

// showRunning lets the commands on this host go by what the agent runs, whatever the file says.
// The copy outlasts the agent, for a shutdown with a deadline that finds a mistake in the file.
func (r *reloader) showRunning() {
	data, _ := json.Marshal(r.running) // strings, numbers and booleans always encode
	path := config.RunningPath(r.running.RunDir)
	if err := host.WriteDurably(path, data); err != nil {
		_ = os.Remove(path) // the commands then go by the file, and not by an older copy
		r.log.WithError(err).Warn("the running configuration cannot be shown to plan and doctor")
	}
}

// warn replaces the warning about the file.
func (r *reloader) warn(message, remedy string) {
	warning := ds.Blocker{Kind: ds.KindFile, Name: r.file.Path, Reason: ds.ReasonBadInput, Message: message, Remedy: remedy, Since: time.Now().Round(0)}
	if len(r.warnings) > 0 {
		warning.Since = r.warnings[0].Since
	}
	r.setWarnings([]ds.Blocker{warning})
}

func (r *reloader) setWarnings(warnings []ds.Blocker) {
	if !reflect.DeepEqual(warnings, r.warnings) {
		r.warnings = warnings
		r.agent.SetConfigWarnings(warnings)
	}
}
