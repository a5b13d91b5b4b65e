package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/config/window"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/updater"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Command is an action, a hook or the sentinel's command. Its Args are empty unless it is configured.
type Command struct {
	Key     string
	Args    []string
	name    model.HostCommand // empty for one that is no step
	timeout Duration
}

// Commands lists them all. Their Args are the configuration's own slices.
func (c Config) Commands() []Command {
	a, h := c.Actions, c.Hooks
	return []Command{
		{"actions.reboot", a.Reboot, model.RunReboot, Duration(c.actionTimeout())},
		{"actions.shutdown", a.Shutdown, model.RunShutdown, Duration(c.actionTimeout())},
		{"actions.osVersion", a.OSVersion, model.RunOSVersion, a.Timeout},
		{"actions.stageUpdate", a.StageUpdate, model.RunStage, a.UpdateTimeout},
		{"actions.activateUpdate", a.ActivateUpdate, model.RunActivate, a.UpdateTimeout},
		{"actions.deactivateUpdate", a.DeactivateUpdate, model.RunDeactivate, a.Timeout},
		{"actions.confirmUpdate", a.ConfirmUpdate, model.RunConfirm, a.Timeout},
		{"actions.rollbackUpdate", a.RollbackUpdate, model.RunRollback, a.UpdateTimeout},
		{"hooks.beforeDrain.command", h.BeforeDrain.Command, model.RunBeforeDrain, h.BeforeDrain.Timeout},
		{"hooks.beforeAction.command", h.BeforeAction.Command, model.RunBeforeAction, h.BeforeAction.Timeout},
		{"hooks.afterBoot.command", h.AfterBoot.Command, model.RunAfterBoot, h.AfterBoot.Timeout},
		{"hooks.afterBackOut.command", h.AfterBackOut.Command, model.RunAfterBackOut, h.AfterBackOut.Timeout},
		{"hooks.healthCheck.command", h.HealthCheck.Command, model.RunHealthCheck, h.HealthCheck.Timeout},
		{Key: "sentinelCommand", Args: c.SentinelCommand},
	}
}

// Runner returns what runs the host's actions and hooks, and its updater.
func (c Config) Runner() updater.Runner {
	commands := map[model.HostCommand]host.Command{
		model.RunMarkGood: {Timeout: time.Duration(c.Actions.Timeout)}, // it has no key, since only a built-in updater does that
	}
	for _, command := range c.Commands() {
		if command.name != "" {
			commands[command.name] = host.Command{Args: command.Args, Timeout: time.Duration(command.timeout)}
		}
	}
	return updater.Runner{Updater: c.Update.Updater, Program: c.Update.program(), Commands: commands, StateDir: c.StateDir, Root: "/"}
}

// actionTimeout keeps a reboot that never happens from holding the node longer than a whole drain may.
func (c Config) actionTimeout() time.Duration {
	return time.Duration(min(c.Actions.Timeout, c.Drain.Timeout))
}

// Rules returns the part of a checked configuration that decisions depend on.
func (c Config) Rules() model.Config {
	rules := model.Config{
		Heartbeat:             model.HeartbeatEvery,
		DrainTimeout:          time.Duration(c.Drain.Timeout),
		ReplaceFirst:          bool(c.Drain.ReplaceFirst),
		StallTimeout:          time.Duration(c.Drain.StallTimeout),
		JobTimeout:            time.Duration(c.Drain.JobTimeout),
		ActionTimeout:         c.actionTimeout(),
		UpdateTimeout:         time.Duration(c.Actions.UpdateTimeout),
		TrialTimeout:          time.Duration(c.Update.TrialTimeout),
		Commands:              c.Runner().Abilities(),
		HealthCheck:           model.HealthCheck{Command: c.Hooks.HealthCheck.Command, Interval: time.Duration(c.Hooks.HealthCheck.Interval)},
		Guard:                 bool(c.Guard.Enabled),
		IgnoresDeviceImage:    len(c.Images.Sources) == 0 && !c.Runner().NeedsImage(),
		Inhibitable:           c.inhibitable(),
		MinPeerCopies:         int(c.Storage.MinPeerCopies),
		RebuildStartTimeout:   time.Duration(c.Storage.RebuildStartTimeout),
		LastCopy:              model.LastCopy(c.Storage.LastCopy),
		ExternalDrivers:       c.Storage.ExternalDrivers,
		MaxUnavailable:        c.Turns.MaxUnavailable.Value,
		MaxUnavailablePercent: c.Turns.MaxUnavailable.Percent,
		CheckAlerts:           c.Holds.Prometheus.URL != "",
		RebootCount:           int(c.RebootLimit.Count),
		RebootPeriod:          time.Duration(c.RebootLimit.Period),
	}
	if len(c.SentinelCommand) > 0 {
		rules.SentinelInterval = time.Duration(c.SentinelInterval)
	}
	for _, w := range c.Windows {
		parsed, _ := w.parse() // Parse has checked it
		rules.Windows = append(rules.Windows, parsed)
	}
	for _, f := range c.Freezes {
		parsed, _ := f.parse() // and this
		rules.Freezes = append(rules.Freezes, parsed)
	}
	for _, q := range c.Turns.Quorums {
		rules.Quorums = append(rules.Quorums, model.Quorum{Name: q.Name, Selector: checkedSelector(q.Selector)})
	}
	for _, text := range c.Holds.PodSelectors {
		rules.MustFinish = append(rules.MustFinish, checkedSelector(text))
	}
	for _, r := range c.Rollouts {
		rules.Rollouts = append(rules.Rollouts, r.rule())
	}
	return rules
}

func (w Window) parse() (window.Window, error) {
	return window.Parse(w.Days, cmp.Or(w.Start, "00:00"), cmp.Or(w.End, "24:00"), w.TimeZone)
}

func (f Freeze) parse() (window.Freeze, error) {
	return window.ParseFreeze(f.From, f.To, f.TimeZone, f.Reason)
}

func (r Rollout) rule() model.Rollout {
	rollout := model.Rollout{
		Ref:          model.Ref{Namespace: r.Namespace, Name: r.DaemonSet},
		Automatic:    bool(r.Automatic),
		MaxParallel:  int(r.MaxParallel),
		SkipLabel:    r.SkipLabel,
		StateLabel:   r.StateLabel,
		ReadyTimeout: time.Duration(r.ReadyTimeout),
	}
	if r.Drain {
		rollout.Evict = checkedSelector(r.PodSelector)
	}
	return rollout
}

// checkedSelector parses what Parse has accepted.
func checkedSelector(text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		return labels.Everything()
	}
	return selector
}

func (u Update) program() []string {
	if len(u.Command) == 0 && u.Updater == "rauc" {
		return u.RAUCCommand
	}
	return u.Command
}

// inhibitable lists the operations whose action a logind inhibitor may refuse.
func (c Config) inhibitable() (operations []ds.Operation) {
	if c.asksLogind(c.Actions.Reboot) {
		operations = append(operations, ds.Reboot, ds.Update)
	}
	if c.asksLogind(c.Actions.Shutdown) {
		operations = append(operations, ds.Shutdown)
	}
	return operations
}

// asksLogind takes a script for a call of systemd only if the guard says that the host has systemd.
func (c Config) asksLogind(action []string) bool {
	prefix, callsSystemd := host.SystemdPrefix(action)
	if !callsSystemd {
		return len(action) > 0 && bool(c.Guard.Enabled)
	}
	var pastInhibitors []string
	switch filepath.Base(action[len(prefix)]) {
	case "systemctl":
		pastInhibitors = []string{"start", "-f", "-ff", "--force", "-i", "--ignore-inhibitors", "--check-inhibitors=no"}
	case "reboot", "poweroff", "halt":
		pastInhibitors = []string{"-f", "--force"}
	}
	return !slices.ContainsFunc(action, func(word string) bool { return slices.Contains(pastInhibitors, word) })
}
