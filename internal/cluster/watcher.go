package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/turn"
	"github.com/zedkube/zedkube/internal/model"
)

// Watcher watches the cluster for one node. Do and Confirm may be called from any
// goroutine, and the other methods from only one.
type Watcher struct {
	*stores
	// recordCopy is in none of the lists of resources, since little waits for it.
	recordCopy    *turn.Copy
	node          string
	changed       func()
	running       sync.WaitGroup
	stopSelf      func()
	stopOperation func()                 // nil while only selfResources are watched
	members       map[string]memberWatch // by label selector
}

// Watch starts to watch what Cluster.SelfSynced covers. It calls changed whenever
// the result of Watcher.Cluster may have changed.
func (c *Client) Watch(ctx context.Context, node string, changed func()) *Watcher {
	s := c.newStores(node)
	s.ownNode = c.kube.OwnNode(node)
	for _, r := range c.cfg.Rollouts {
		s.drivers = append(s.drivers, c.kube.Driver(model.Ref{Namespace: r.Namespace, Name: r.DaemonSet}, node))
	}
	w := &Watcher{stores: s, recordCopy: c.lease.CopyOf(node), node: node, changed: changed, members: map[string]memberWatch{}}
	w.startSelf(ctx)
	return w
}

func (w *Watcher) startSelf(ctx context.Context) {
	w.stopSelf = w.start(ctx, append(slices.Concat(w.selfResources(), w.orders.Resources()), w.recordCopy.Store))
}

// watchedCopy needs the Node too, whose UID tells its copy from that of an earlier Node.
func (w *Watcher) watchedCopy() model.RecordCopy {
	resources := []cache.Resource{w.recordCopy.Store, w.ownNode}
	snapshot := cache.Watched(resources...)
	if failed := unsynced(snapshot, resources); len(failed) > 0 {
		return model.RecordCopy{Ref: w.recordCopy.Ref(), Err: failed[0].Err}
	}
	return w.recordCopy.State(snapshot, findNode(w.ownNode.Items(snapshot), w.node).UID)
}

// withAgentsOwn adds what only an agent reads, and a preview does not. Orders that cannot be
// read hold up an operation like any other resource, since one of them may have called it off.
func (w *Watcher) withAgentsOwn(c model.Cluster) model.Cluster {
	c.Copy = w.watchedCopy()
	c.Owners = w.ownersOf(cache.Watched(append(w.owners.Resources(), w.ownNode)...), w.node)
	c.ServerTime = w.connection.ServerTime()
	c.Certificates = w.connection.Certificates()
	snapshot := cache.Watched(w.orders.Resources()...)
	failed := unsynced(snapshot, w.orders.Resources())
	c.Unsynced = append(c.Unsynced, failed...)
	c.OrdersSynced = len(failed) == 0
	c.AllSynced = c.AllSynced && c.OrdersSynced
	if c.OrdersSynced {
		c.Orders = w.orders.Items(snapshot)
	}
	return c
}

// start watches the resources, and returns the function that stops that and empties their stores.
func (w *Watcher) start(ctx context.Context, resources []cache.Resource) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	for _, resource := range resources {
		w.running.Go(func() { resource.Run(ctx, w.changed) })
	}
	return func() {
		cancel()
		for _, resource := range resources {
			resource.Reset()
		}
	}
}

func (w *Watcher) watchesAll() bool { return w.stopOperation != nil }

// WatchAll starts or stops watching every resource, as an operation needs.
func (w *Watcher) WatchAll(ctx context.Context, on bool) {
	if on == w.watchesAll() {
		return
	}
	for _, resource := range slices.Concat(w.allResources(), w.owners.Resources(), w.orders.Resources(), []cache.Resource{w.recordCopy.Store}) {
		resource.UseShortWatches(on)
	}
	if on {
		w.stopOperation = w.start(ctx, append(w.operationResources(), w.owners.Resources()...))
	} else {
		w.stopOperation()
		w.stopOperation = nil
	}
}

// PaceLease lets the Lease lag by some seconds, or no longer.
func (w *Watcher) PaceLease(on bool) { w.lease.Store.Pace(on) }

// Resync empties the stores, and lists and watches again.
func (w *Watcher) Resync(ctx context.Context) {
	all := w.watchesAll()
	w.WatchAll(ctx, false)
	w.stopSelf()
	w.startSelf(ctx)
	w.WatchAll(ctx, all)
}

// Close stops watching, and waits until that is done.
func (w *Watcher) Close() {
	w.stopSelf()
	w.stopMembersExcept(nil)
	if w.watchesAll() {
		w.stopOperation()
	}
	w.running.Wait()
}

// Cluster returns what the watches show.
func (w *Watcher) Cluster() model.Cluster {
	if !w.watchesAll() {
		return w.withAgentsOwn(w.selfState(cache.Watched(w.selfResources()...), w.node))
	}
	return w.withAgentsOwn(w.fullState(cache.Watched(w.allResources()...), w.node))
}

// NodeMissing reports whether the cluster is known to have no such Node.
func (w *Watcher) NodeMissing() bool {
	snapshot := cache.Watched(w.ownNode)
	return snapshot.State(w.ownNode).Synced && len(w.ownNode.Items(snapshot)) == 0
}

// Confirm lists the resources of the step's scope, and takes the others from the
// watches. If any list fails, the Cluster says only whether the API is unreachable.
func (w *Watcher) Confirm(ctx context.Context, step model.Confirm) (model.Cluster, error) {
	nodes := w.kube.OwnNodeAndPeers(w.node)
	resources := append([]cache.Resource{nodes}, slices.DeleteFunc(w.resourcesOf(step.Scope), w.needsNoList)...)
	listed := cache.List(ctx, resources...)
	if failed := unsynced(listed, resources); len(failed) > 0 {
		unreachable := kube.IsUnreachable(listed.State(nodes).Err)
		return model.Cluster{APIUnreachable: unreachable}, errors.New(failed[0].Resource + ": " + failed[0].Err)
	}
	listed[w.ownNode] = listed[nodes]
	listed[w.nodes] = listed[nodes]
	snapshot := cache.Watched(w.allResources()...)
	maps.Copy(snapshot, listed)
	c := w.withAgentsOwn(w.fullState(snapshot, w.node))
	c.Fresh = true
	return c, nil
}

// needsNoList is true of the Nodes, which are listed together, and of a Rook that was not installed at the last look.
// Had it been installed since, any daemon of it on this node would block for want of its CephCluster.
func (w *Watcher) needsNoList(r cache.Resource) bool {
	return r == w.ownNode || r == w.nodes || r == w.ceph && cache.Watched(r).State(r).NotInstalled
}

func (w *Watcher) resourcesOf(scope model.Scope) []cache.Resource {
	switch scope {
	case model.ScopeNodes:
		return []cache.Resource{w.lease.Store}
	case model.ScopeGates:
		return slices.Concat(w.selfResources(), w.gateResources())
	}
	return w.allResources()
}

// memberWatch follows the Nodes of one quorum group or plan.
type memberWatch struct {
	store *cache.Store[model.Node]
	stop  func()
}

// WatchMembers watches the Nodes that match each of these label selectors, and those of no other.
func (w *Watcher) WatchMembers(ctx context.Context, selectors []string) {
	w.stopMembersExcept(selectors)
	for _, selector := range selectors {
		if _, watched := w.members[selector]; !watched {
			store := w.kube.Members(selector)
			w.members[selector] = memberWatch{store: store, stop: w.start(ctx, []cache.Resource{store})}
		}
	}
}

func (w *Watcher) stopMembersExcept(selectors []string) {
	for selector, watch := range w.members {
		if !slices.Contains(selectors, selector) {
			watch.stop()
			delete(w.members, selector)
		}
	}
}

// Members returns the Nodes of each selector whose watch is synced.
func (w *Watcher) Members() map[string][]model.Node {
	members := map[string][]model.Node{}
	for selector, watch := range w.members {
		if snapshot := cache.Watched(watch.store); snapshot.State(watch.store).Synced {
			members[selector] = watch.store.Items(snapshot)
		}
	}
	return members
}
