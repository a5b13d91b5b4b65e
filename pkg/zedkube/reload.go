package zedkube

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/internal/agent"
	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/filewatch"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report"
	"github.com/zedkube/zedkube/internal/report/notify"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// settleTime is how long a changed file must be left alone before it is read.
const settleTime = 500 * time.Millisecond

// reloader applies the configuration file whenever it changes. Only its own goroutine calls its methods.
type reloader struct {
	*daemon
	sources *sources
	tasks   *errgroup.Group
	running config.Config
	holding string // the text of the mistake that the agent has been told of
	// makesDo is set from a start with a mistake until the file is good.
	makesDo bool
	// restartKeys are those that differ in the file, and unkept is why the last good configuration is not stored.
	restartKeys []string
	unkept      error
	warnings    []ds.Blocker
	changed     filewatch.Signal // is raised when a file may have changed
	watch       task[[]string]
}

// reloadConfig returns when ctx ends, or with errStartAgain.
func (d *daemon) reloadConfig(ctx context.Context, tasks *errgroup.Group, sources *sources) (err error) {
	r := &reloader{
		daemon: d, sources: sources, tasks: tasks, running: d.Config, holding: textOf(d.Mistake), makesDo: d.Mistake != nil, changed: filewatch.NewSignal(),
	}
	r.watchFiles(ctx, d.Config)

	var due <-chan time.Time
	for err == nil {
		r.showWarnings()
		// What is wrong may be outside the file, as a missing file that it names is.
		if due == nil && (r.holding != "" || r.unkept != nil || len(r.servers.portWarnings()) > 0) {
			due = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.changed:
			due = time.After(settleTime)
		case <-d.hangups:
			due = nil
			r.log.Info("reading the configuration on SIGHUP")
			err = r.reload(ctx)
		case <-due:
			due = nil
			err = r.reload(ctx)
		}
	}
	return err
}

func (r *reloader) watchFiles(ctx context.Context, cfg config.Config) {
	paths := []string{r.File.Path}
	if cfg.Notify.URLFile != "" {
		paths = append(paths, cfg.Notify.URLFile)
	}
	r.watch.ensure(ctx, r.tasks, paths, func(ctx context.Context) error { return filewatch.Watch(ctx, paths, r.changed.Raise) })
}

// reload fails only with errStartAgain.
func (r *reloader) reload(ctx context.Context) error {
	written, err := r.File.Reload()
	if err != nil {
		r.hold(err)
		return nil
	}
	r.watchFiles(ctx, written) // a urlFile that is missing now may still come
	if err := r.File.CheckOnHost(written, r.running, notify.Check); err != nil {
		r.hold(err)
		return nil
	}
	next, restartKeys := r.running.Reloaded(written)
	if r.makesDo && len(restartKeys) > 0 && !r.lacksRecord { // nobody has asked for the values that it has started on
		r.log.Info("the configuration has been corrected; starting again with it")
		return errStartAgain
	}
	if err := r.apply(ctx, next); err != nil {
		r.hold(err)
		return nil
	}
	r.makesDo, r.restartKeys = false, restartKeys
	return nil
}

// hold leaves the running configuration as it is, but has the agent start no operation.
func (r *reloader) hold(mistake error) {
	if textOf(mistake) == r.holding {
		return
	}
	r.holding = textOf(mistake)
	r.logMistake(mistake)
	rules := r.running.Rules()
	rules.Mistake = r.File.Describe(mistake)
	r.agent.Reconfigure(agent.Reconfiguration{Config: rules, About: r.running.Report(r.options.Version, rules.Mistake), Host: hostPort{r.running}})
}

// textOf tells one mistake from another, as its description may not. It is empty for none.
func textOf(mistake error) string {
	if mistake == nil {
		return ""
	}
	return mistake.Error()
}

// apply changes nothing if it fails.
func (r *reloader) apply(ctx context.Context, next config.Config) error {
	notifier, notifyErr := notify.New(next.Notify, r.log)
	change, agentErr := r.agentChange(next)
	if err := errors.Join(notifyErr, agentErr); err != nil {
		return err
	}
	r.servers.notifications.configure(ctx, r.tasks, next, notifier)
	r.unkept = r.keepLastGood(next) // before the reboot that the new rules may let go
	if reflect.DeepEqual(next, r.running) && r.holding == "" {
		return nil
	}
	r.running, r.holding = next, ""
	report.ConfigureLog(r.log, next.Log)
	// The rules go first, so that a new source's request is not judged by the old ones.
	r.agent.Reconfigure(change)
	r.sources.configure(ctx, next)
	r.showRunning(next)
	r.log.WithField("digest", next.Digest()).Info("the configuration has changed")
	return nil
}

// agentChange replaces only the ports whose keys have changed, since new ones must read everything again.
func (r *reloader) agentChange(next config.Config) (agent.Reconfiguration, error) {
	change := agent.Reconfiguration{Config: next.Rules(), About: next.Report(r.options.Version, model.ConfigMistake{}), Host: hostPort{next}}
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

// showWarnings tells of what is wrong with a configuration that holds nothing up.
func (r *reloader) showWarnings() {
	warnings := r.servers.portWarnings()
	warn := func(name, message, remedy string) {
		warning := ds.Blocker{Kind: ds.KindFile, Name: name, Reason: ds.ReasonBadInput, Message: message, Remedy: remedy, Since: time.Now().Round(0)}
		if i := slices.IndexFunc(r.warnings, func(old ds.Blocker) bool { return old.Name == name }); i >= 0 {
			warning.Since = r.warnings[i].Since
		}
		warnings = append(warnings, warning)
	}
	if len(r.restartKeys) > 0 {
		warn(r.File.Path, "a change to "+strings.Join(r.restartKeys, ", ")+" needs a restart; all other keys apply", "restart the agent")
	}
	if r.unkept != nil {
		warn(config.LastGoodPath(r.running.StateDir), "the last good configuration cannot be stored: "+r.unkept.Error(), "free some space in stateDir, or make it writable")
	}
	if !reflect.DeepEqual(warnings, r.warnings) {
		r.warnings = warnings
		r.agent.SetConfigWarnings(warnings)
	}
}

// showRunning lets the commands on this host go by what the agent runs, whatever the file says.
func (d *daemon) showRunning(running config.Config) {
	data, _ := json.Marshal(running) // strings, numbers and booleans always encode
	path := config.RunningPath(running.RunDir)
	if err := host.WriteIfChanged(path, data); err != nil {
		_ = os.Remove(path) // the commands then go by the file, and not by an older copy
		d.log.WithError(err).Warn("the running configuration cannot be shown to plan and doctor")
	}
}

// keepLastGood stores what the agent runs, for a start that finds a mistake in the file.
func (d *daemon) keepLastGood(running config.Config) error {
	// The file's folder may be read-only, as in a pod. The copy is then found by what is left of the file.
	if note := config.Note(running); note != nil {
		_ = host.WriteIfChanged(d.File.NotePath(), note)
	} else {
		_ = os.Remove(d.File.NotePath())
	}
	data := d.File.LastGood(running)
	if data == nil {
		return nil
	}
	return host.WriteIfChanged(config.LastGoodPath(running.StateDir), data)
}
