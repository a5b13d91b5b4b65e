package sim

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// watcher implements agent.Watcher. Each of its watches lags by its own amount.
type watcher struct {
	process *process
	node    string
	changed func()
	watches map[Resource]*watch // those that are open

	paced     bool
	selectors []string
	members   *watch // of the Nodes, while there are selectors
}

// watch is one connection.
type watch struct {
	restsUntil time.Duration // set by a delivery while the watcher is paced
	view       view
	version    int  // of the resource, when the last delivery set out
	underWay   bool // a delivery
	silent     bool // it looks healthy, and delivers nothing
}

// view is what is known of one resource. The zero value is a first read that is under way.
type view struct {
	objects *Objects
	err     string
}

func narrowResources() []Resource { return []Resource{OwnNode, Lease, Orders, Copies} }

func (v *watcher) open(resources []Resource) {
	for _, r := range resources {
		if v.watches[r] == nil {
			v.watches[r] = &watch{version: -1}
		}
	}
	v.catchUp()
}

// catchUp starts a delivery on each watch that is behind.
func (v *watcher) catchUp() {
	for _, r := range Resources() {
		v.deliver(r, v.watches[r])
	}
	v.deliver(Peers, v.members)
}

func (v *watcher) deliver(r Resource, conn *watch) {
	w := v.process.world
	if conn == nil || conn.underWay || conn.silent || w.server.api.Hangs[r] || conn.version == w.server.versions[r] {
		return
	}
	if v.paced && w.clock.now < conn.restsUntil {
		w.after(conn.restsUntil-w.clock.now, v.catchUp)
		return
	}
	conn.version = w.server.versions[r]
	next := w.server.read(r)
	if v.showsTheSame(r, conn.view.objects, next.objects) {
		return
	}
	conn.underWay = true
	w.after(w.watchLag(), func() {
		conn.view = next
		conn.underWay = false
		if v.paced && r == Lease {
			conn.restsUntil = w.clock.now + pacedRest
		}
		v.changed()
		v.process.wake()
		v.catchUp()
	})
}

const pacedRest = 10 * time.Second

func (v *watcher) PaceLease(on bool) {
	wasOn := v.paced
	v.paced = on
	if wasOn && !on {
		v.catchUp()
	}
}

// showsTheSame reports whether a change is only to objects that the watch does not select.
func (v *watcher) showsTheSame(r Resource, old, next *Objects) bool {
	switch {
	case old == nil || next == nil:
		return false
	case r == OwnNode:
		return reflect.DeepEqual(old.Node(v.node), next.Node(v.node)) && slices.Equal(old.driversOn(v.node), next.driversOn(v.node))
	case r == Copies:
		return old.Copies[v.node].ResourceVersion == next.Copies[v.node].ResourceVersion
	case r == Pods:
		return reflect.DeepEqual(old.podsOn(v.node), next.podsOn(v.node)) && slices.Equal(old.upgradeJobs(), next.upgradeJobs())
	}
	return false
}

func (s *server) read(r Resource) view {
	if err := s.failure(r); err != "" {
		return view{err: err}
	}
	return view{objects: s.stored}
}

func (v *watcher) WatchAll(_ context.Context, on bool) {
	v.process.host.Seen.WatchesAll = on
	if on {
		v.open(Resources())
		return
	}
	for r := range v.watches {
		if !slices.Contains(narrowResources(), r) {
			delete(v.watches, r)
		}
	}
}

func (v *watcher) Resync(context.Context) {
	v.process.host.Seen.Resyncs++
	for r := range v.watches {
		v.watches[r] = &watch{version: -1}
	}
	v.catchUp()
}

func (v *watcher) Close() {
	clear(v.watches)
	v.members = nil
}

func (v *watcher) NodeMissing() bool {
	objects := v.watches[OwnNode].view.objects
	return objects != nil && objects.Node(v.node) == nil
}

func (v *watcher) Cluster() model.Cluster { return v.assemble(v.views(), false) }

func (v *watcher) views() map[Resource]view {
	views := make(map[Resource]view, len(v.watches))
	for r, conn := range v.watches {
		views[r] = conn.view
	}
	return views
}

func (v *watcher) assemble(views map[Resource]view, fresh bool) model.Cluster {
	c := assemble(v.node, views)
	c.Fresh = fresh
	c.ServerTime = v.process.world.Now()
	if sabotage := v.process.world.hooks.read; sabotage != nil {
		sabotage(v, &c)
	}
	return c
}

func (v *watcher) Do(_ context.Context, step model.Step) model.Result {
	return v.process.take(step.Action, func() model.Result { return v.process.world.write(v.node, step) })
}

func (v *watcher) Confirm(_ context.Context, confirm model.Confirm) (cluster model.Cluster, err error) {
	p := v.process
	read := p.beginRead()
	result := p.take(confirm, func() model.Result {
		read.hazards = p.host.hazards()
		views := v.views()
		failure := ""
		for _, r := range scopeOf(confirm) {
			views[r] = p.world.server.read(r)
			if failure == "" && views[r].err != "" {
				failure = string(r) + ": " + views[r].err
			}
		}
		cluster = v.assemble(views, true)
		return model.Result{Err: failure}
	})
	if result.Err != "" {
		cluster.APIUnreachable = cluster.APIUnreachable || result.Unreachable
		return cluster, errors.New(result.Err)
	}
	p.lastRead = read
	return cluster, nil
}

func scopeOf(confirm model.Confirm) []Resource {
	switch confirm.Scope {
	case model.ScopeNodes:
		return []Resource{OwnNode, Lease, Peers}
	case model.ScopeGates:
		return []Resource{OwnNode, Lease, Peers, Pods, VMIs, Longhorn}
	default:
		return slices.DeleteFunc(Resources(), func(r Resource) bool { return r == Orders || r == Copies || r == Owners })
	}
}

// assemble makes one node's Cluster from the resources that are being read.
func assemble(node string, views map[Resource]view) model.Cluster {
	c := model.Cluster{Self: model.Node{Name: node}, APIUnreachable: views[OwnNode].err == errUnreachable}
	c.Lease.Name = leaseName // it is configured, and so known before any read
	for _, r := range Resources() {
		if v, open := views[r]; open && v.objects == nil && r != Copies && r != Owners {
			c.Unsynced = append(c.Unsynced, model.Unsynced{Resource: string(r), Err: v.err})
		}
	}
	own, lease, peers := views[OwnNode].objects, views[Lease].objects, views[Peers].objects
	if own != nil && lease != nil {
		c.SelfSynced = true
		c.Lease = lease.Lease
		c.Certificates = lease.Certificates
		if self := own.Node(node); self != nil {
			c.Self = *self
		}
		c.Drivers = own.driversOn(node)
	}
	c.Copy.Err = views[Copies].err
	if copies := views[Copies].objects; copies != nil && own != nil {
		c.Copy = copies.Copies[node]
		c.Copy.Synced = true
	}
	c.Copy.Name = "zedkube-record-" + node
	c.Owners.Err = views[Owners].err
	if owners := views[Owners].objects; owners != nil {
		c.Owners = model.Owners{Synced: true, States: owners.Owners}
	}
	if orders := views[Orders].objects; orders != nil {
		c.OrdersSynced = true
		c.Orders = orders.Orders
	}
	if peers != nil {
		c.PeersSynced = true
		c.Peers = slices.DeleteFunc(slices.Clone(peers.Nodes), func(n model.Node) bool { return n.Name == node })
	}
	if vmis, longhorn, pods := views[VMIs].objects, views[Longhorn].objects, views[Pods].objects; vmis != nil && longhorn != nil && pods != nil {
		c.NodeHealthSynced = true
		c.KubeVirt.Installed = vmis.KubeVirt.Installed
		c.Longhorn.Nodes = longhorn.Longhorn.Nodes
		c.Longhorn.OwnPods = slices.DeleteFunc(pods.podsOn(node), func(pod model.Pod) bool { return !pod.RunsLonghorn() })
	}
	c.AllSynced = len(views) == len(Resources()) && len(c.Unsynced) == 0
	if !c.AllSynced {
		return c
	}
	c.Pods = views[Pods].objects.podsOn(node)
	c.Tools = slices.Concat(views[Pods].objects.upgradeJobs(), lease.Tools)
	c.Budgets = views[Budgets].objects.Budgets
	c.Attachments = views[Budgets].objects.Attachments
	c.LocalVolumes = views[Budgets].objects.LocalVolumes
	c.CSIDrivers = views[Budgets].objects.CSIDrivers
	c.Ceph, c.Portworx = views[Budgets].objects.Ceph, views[Budgets].objects.Portworx
	c.KubeVirt = views[VMIs].objects.KubeVirt
	c.KubeVirt.VMs = views[VMs].objects.KubeVirt.VMs
	c.KubeVirt.Migrations = views[Migrations].objects.KubeVirt.Migrations
	ownPods := c.Longhorn.OwnPods
	c.Longhorn = views[Longhorn].objects.Longhorn
	c.Longhorn.OwnPods = ownPods
	return c
}
