package agent

import (
	"context"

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
	a.watcher.WatchMembers(ctx, decision.WatchMembers)
}
