package agent

import (
	"context"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// follow starts watching the node of that name, in place of any other.
func (a *Agent) follow(ctx context.Context, node string) {
	if node == a.naming.node {
		return
	}
	a.stopWatching()
	a.naming.node = node
	a.watcher = a.ports.Cluster.Watch(ctx, node, a.inbox.wake)
	a.log.WithField("node", node).Info("watching the node")
}

// renewWatches moves the watches to a new Cluster port. A fresh read through
// the old one is dropped, since it lacks what the new configuration watches.
func (a *Agent) renewWatches(ctx context.Context) {
	if a.watchesOutdated && a.watcher != nil {
		a.stopWatching()
		a.watcher = a.ports.Cluster.Watch(ctx, a.naming.node, a.inbox.wake)
		a.fresh = nil
	}
	a.watchesOutdated = false
}

func (a *Agent) stopWatching() {
	if a.watcher != nil {
		a.watcher.Close()
	}
}

// watchCluster watches as much of the cluster as the decision needs.
func (a *Agent) watchCluster(ctx context.Context, decision plan.Decision) {
	if a.watcher == nil {
		return
	}
	if decision.Resync {
		a.log.Info("the watches are behind; reading the cluster again")
		a.watcher.Resync(ctx)
	}
	a.watcher.WatchAll(ctx, decision.WatchAll)
}

// watchAlerts asks for the alerts only while the plan needs them. An answer is
// forgotten afterwards, so that the next operation does not go by an old one.
func (a *Agent) watchAlerts(ctx context.Context, needed bool) {
	needed = needed && a.state.Config.CheckAlerts
	watching := a.stopAlerts != nil
	switch {
	case needed && !watching:
		a.startAlerts(ctx)
	case !needed && watching:
		a.forgetAlerts()
	}
}

func (a *Agent) forgetAlerts() {
	if a.stopAlerts != nil {
		a.stopAlerts()
	}
	a.stopAlerts = nil
	a.state.Alerts = model.Alerts{}
}

func (a *Agent) startAlerts(ctx context.Context) {
	ctx, a.stopAlerts = context.WithCancel(ctx)
	report := func(answer model.Alerts) {
		a.inbox.post(func() {
			if ctx.Err() == nil {
				a.state.Alerts = answer
			}
		})
	}
	alerts := a.ports.Alerts
	a.ports.Scheduler.Go(func() { alerts.Watch(ctx, report) })
}
