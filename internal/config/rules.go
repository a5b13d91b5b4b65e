package config

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
)

// Commands returns each action and hook that is configured, with its time limit.
func (c Config) Commands() map[model.HostCommand]Hook {
	a := c.Actions
	commands := map[model.HostCommand]Hook{
		model.RunReboot: {a.Reboot, c.actionTimeout()}, model.RunShutdown: {a.Shutdown, c.actionTimeout()}, model.RunOSVersion: {a.OSVersion, a.Timeout},
		model.RunStage: {a.StageUpdate, a.UpdateTimeout}, model.RunActivate: {a.ActivateUpdate, a.UpdateTimeout},
		model.RunBeforeDrain: c.Hooks.BeforeDrain, model.RunBeforeAction: c.Hooks.BeforeAction, model.RunAfterBoot: c.Hooks.AfterBoot,
	}
	for name, hook := range commands {
		if len(hook.Command) == 0 {
			delete(commands, name)
		}
	}
	return commands
}

// actionTimeout keeps a dud reboot from holding the node longer than a whole drain may.
func (c Config) actionTimeout() time.Duration { return min(c.Actions.Timeout, c.Drain.Timeout) }

// Rules returns the part of a checked configuration that decisions depend on.
func (c Config) Rules() model.Config {
	rules := model.Config{
		DrainTimeout: c.Drain.Timeout, ActionTimeout: c.actionTimeout(), Commands: map[model.HostCommand]bool{}, Guard: c.Guard.Enabled,
		MinPeerCopies: c.Storage.MinPeerCopies, RebuildStartTimeout: c.Storage.RebuildStartTimeout, LastCopy: model.LastCopy(c.Storage.LastCopy),
		MaxUnavailable: c.Turns.MaxUnavailable.Value, MaxUnavailablePercent: c.Turns.MaxUnavailable.Percent,
		Windows: c.Windows, CheckAlerts: c.Holds.Prometheus.URL != "", RebootCount: c.RebootLimit.Count, RebootPeriod: c.RebootLimit.Period,
	}
	for name := range c.Commands() {
		rules.Commands[name] = true
	}
	for _, q := range c.Turns.Quorums {
		rules.Quorums = append(rules.Quorums, model.Quorum{Name: q.Name, Selector: checkedSelector(q.Selector)})
	}
	for _, text := range c.Holds.PodSelectors {
		rules.MustFinish = append(rules.MustFinish, checkedSelector(text))
	}
	for _, r := range c.Rollouts {
		rollout := model.Rollout{Ref: model.Ref{Namespace: r.Namespace, Name: r.DaemonSet}, Automatic: r.Automatic,
			MaxParallel: r.MaxParallel, SkipLabel: r.SkipLabel, StateLabel: r.StateLabel, ReadyTimeout: r.ReadyTimeout}
		if r.Drain {
			rollout.Evict = checkedSelector(r.PodSelector)
		}
		rules.Rollouts = append(rules.Rollouts, rollout)
	}
	return rules
}

// checkedSelector parses what Parse has accepted.
func checkedSelector(text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		return labels.Everything()
	}
	return selector
}
