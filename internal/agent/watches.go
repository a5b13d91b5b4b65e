package agent

import (
	"cmp"
	"context"
	"time"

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
	a.watcher.PaceLease(decision.PaceLease)
	a.watcher.WatchAll(ctx, decision.WatchAll)
	a.watcher.WatchMembers(ctx, decision.WatchMembers)
}

const namingRetry = 3 * time.Second

// naming is the search for this machine's Node. It can need the device UUID
// and the API server, and either may come long after the start.
type naming struct {
	node      string // empty until it is found
	eveDevice string // the device UUID, as EVE's agents publish it
	askedUUID string // the UUID of the last lookup
	busy      bool   // a lookup is under way
	failure   string // why the last lookup failed
}

// findNode follows the configured name, or else looks one up when that is due.
func (a *Agent) findNode(ctx context.Context) {
	if name := a.ports.Cluster.GivenName(); name != "" {
		a.follow(ctx, name)
		return
	}
	uuid := cmp.Or(a.state.Device.UUID, a.naming.eveDevice)
	if a.lookupDue(uuid) {
		a.lookUp(ctx, uuid)
	}
}

// lookupDue reports whether there is no name yet, or there may be a better one: a new
// UUID may tell it, and a host that had no name at the agent's start may have one now.
func (a *Agent) lookupDue(uuid string) bool {
	switch {
	case a.naming.busy || a.state.Device.Pending:
		return false
	case a.naming.node == "":
		return true
	case uuid != "" && uuid != a.naming.askedUUID:
		return true
	default:
		return a.watcher.NodeMissing()
	}
}

func (a *Agent) lookUp(ctx context.Context, uuid string) {
	askedBefore := a.naming.node != "" || a.naming.failure != ""
	isRetry := askedBefore && uuid == a.naming.askedUUID
	a.naming.busy = true
	a.naming.askedUUID = uuid
	cluster := a.ports.Cluster
	a.ports.Scheduler.Go(func() {
		if isRetry {
			a.ports.Scheduler.Wait(ctx, nil, namingRetry)
		}
		name, err := cluster.NodeName(ctx, uuid)
		a.inbox.post(func() {
			a.naming.busy = false
			if err != nil {
				a.naming.failure = err.Error()
				return
			}
			a.naming.failure = ""
			a.follow(ctx, name)
		})
	})
}

// feed is an input that is watched only while the plan needs it. Its answer is
// forgotten afterwards, so that the next operation does not go by an old one.
type feed[T any] struct {
	answer *T                 // in the agent's snapshot
	stop   context.CancelFunc // nil while it is not watched
}

// watchFeeds starts and stops the feeds as the decision asks.
func (a *Agent) watchFeeds(ctx context.Context, decision plan.Decision) {
	a.alerts.set(ctx, a, a.ports.Alerts, decision.WatchAlerts && a.state.Config.CheckAlerts)
	a.inhibitors.set(ctx, a, a.ports.Inhibitors, decision.WatchInhibitors)
}

func (f *feed[T]) set(ctx context.Context, a *Agent, source Feed[T], needed bool) {
	watching := f.stop != nil
	switch {
	case needed && !watching:
		f.start(ctx, a, source)
	case !needed && watching:
		f.forget()
	}
}

func (f *feed[T]) start(ctx context.Context, a *Agent, source Feed[T]) {
	ctx, f.stop = context.WithCancel(ctx)
	report := func(answer T) {
		a.inbox.post(func() {
			if ctx.Err() == nil {
				*f.answer = answer
			}
		})
	}
	a.ports.Scheduler.Go(func() { source.Watch(ctx, report) })
}

func (f *feed[T]) forget() {
	if f.stop != nil {
		f.stop()
	}
	f.stop = nil
	var unknown T
	*f.answer = unknown
}
