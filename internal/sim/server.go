package sim

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// Resource is what one watch covers.
type Resource string

// The resources.
const (
	OwnNode    Resource = "node" // and its drivers
	Lease      Resource = "lease"
	Orders     Resource = "orders"
	Copies     Resource = "copy" // of the record
	Peers      Resource = "peers"
	Pods       Resource = "pods"
	Budgets    Resource = "budgets"
	Owners     Resource = "owners" // Deployments, StatefulSets and DaemonSets
	VMIs       Resource = "vmis"
	VMs        Resource = "vms"
	Migrations Resource = "migrations"
	Longhorn   Resource = "longhorn"
)

// Resources lists them all.
func Resources() []Resource {
	return []Resource{OwnNode, Lease, Orders, Copies, Peers, Pods, Budgets, Owners, VMIs, VMs, Migrations, Longhorn}
}

// errUnreachable is the error of every request that no API server answers.
const errUnreachable = "connection refused"

// API holds the faults of the API server. It is also down without them while
// too few of the nodes that carry it are up.
type API struct {
	Down bool
	// Refusal fails every request, though not for want of a server: a missing kubeconfig, say.
	Refusal string
	// RewritesRunStrategy turns any change from Halted into the strategy from before, as Harvester's webhook does.
	RewritesRunStrategy bool
	Errors              map[Resource]string // reads of a resource fail
	Hangs               map[Resource]bool   // reads of a resource get no answer
}

// server is what the API has last made known.
type server struct {
	stored   *Objects      // never edited
	api      API           // with Down also set by the loss of its nodes
	wentDown time.Duration // when it last did
	versions map[Resource]int
}

// failure returns why a request fails, or "". The resource of a write is empty.
func (s *server) failure(r Resource) string {
	if s.api.Down {
		return errUnreachable
	}
	return cmp.Or(s.api.Refusal, s.api.Errors[r])
}

// apiServed reports whether etcd has its quorum, and an API server runs. In a
// site without such nodes, the control plane is hosted elsewhere.
func (w *World) apiServed() bool {
	members := w.etcdMembers()
	running := 0
	for _, name := range members {
		if h := w.Host(name); h != nil && h.started {
			running++
		}
	}
	return len(members) == 0 || running > len(members)/2
}

// etcdMembers goes by the etcd role, or as with kubeadm by the control plane's.
func (w *World) etcdMembers() []string {
	if members := w.nodeNames(model.Node.RunsEtcd); len(members) > 0 {
		return members
	}
	return w.nodeNames(model.Node.IsControlPlane)
}

func (w *World) nodeNames(match func(model.Node) bool) (names []string) {
	for _, node := range w.Nodes {
		if match(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Commit makes edits of Objects, API and each host's Inputs known to the
// controllers and the agents.
func (w *World) Commit() {
	w.store()
	w.requestTick()
	for _, h := range w.Hosts {
		h.deliverInputs()
	}
}

// store gives new resource versions to what has changed, and tells the watches.
func (w *World) store() {
	changed := w.stampChanges()
	api := w.API
	api.Down = api.Down || !w.apiServed()
	if !reflect.DeepEqual(api, w.server.api) {
		changed = Resources()
		w.after(0, w.releaseHeld)
	}
	if len(changed) == 0 {
		return
	}
	if api.Down && !w.server.api.Down {
		w.server.wentDown = w.clock.now
	}
	w.server.api = api
	w.server.stored = w.clone()
	for _, r := range changed {
		w.server.versions[r]++
	}
	for _, h := range w.Hosts {
		if h.process != nil && h.process.watcher != nil {
			h.process.watcher.catchUp()
		}
	}
	w.requestTick()
}

func (w *World) stampChanges() (changed []Resource) {
	old := w.server.stored
	note := func(differs bool, resources ...Resource) {
		if differs {
			changed = append(changed, resources...)
		}
	}
	if !reflect.DeepEqual(w.Lease, old.Lease) {
		if version := w.Lease.ResourceVersion; version == "" || version == old.Lease.ResourceVersion { // a restore brings its own
			w.Lease.ResourceVersion = w.newID()
		}
		changed = append(changed, Lease)
	}
	note(stamp(w, w.Nodes, old.Nodes, func(n *model.Node) *string { return &n.ResourceVersion }), OwnNode, Peers)
	note(stamp(w, w.Budgets, old.Budgets, func(b *model.Budget) *string { return &b.ResourceVersion }), Budgets)
	note(stamp(w, w.KubeVirt.VMs, old.KubeVirt.VMs, func(vm *model.VM) *string { return &vm.ResourceVersion }), VMs)
	note(stamp(w, w.Longhorn.Volumes, old.Longhorn.Volumes, func(v *model.Volume) *string { return &v.ResourceVersion }), Longhorn)
	note(stamp(w, w.Orders, old.Orders, func(o *model.Order) *string { return &o.ResourceVersion }), Orders)
	note(!maps.Equal(w.Copies, old.Copies), Copies)
	note(!slices.Equal(w.Tools, old.Tools) || w.Certificates != old.Certificates, Lease)
	note(!reflect.DeepEqual(w.Drivers, old.Drivers), OwnNode)
	note(!reflect.DeepEqual(w.Pods, old.Pods), Pods)
	note(!slices.Equal(w.Owners, old.Owners), Owners)
	note(!slices.Equal(w.Attachments, old.Attachments) || !slices.Equal(w.LocalVolumes, old.LocalVolumes), Budgets)
	note(!slices.Equal(w.CSIDrivers, old.CSIDrivers), Budgets)
	note(!reflect.DeepEqual(w.Ceph, old.Ceph) || !slices.Equal(w.Portworx, old.Portworx), Budgets)
	note(!reflect.DeepEqual(w.KubeVirt.Migrations, old.KubeVirt.Migrations), Migrations)
	note(!reflect.DeepEqual(withVMIsOnly(w.KubeVirt), withVMIsOnly(old.KubeVirt)), VMIs)
	note(!reflect.DeepEqual(withoutVolumes(w.Longhorn), withoutVolumes(old.Longhorn)), Longhorn)
	return changed
}

// stamp gives a new version to each object that differs from the old one in its place.
func stamp[T any](w *World, list, old []T, version func(*T) *string) (changed bool) {
	for i := range list {
		if i >= len(old) || !reflect.DeepEqual(&list[i], &old[i]) {
			*version(&list[i]) = w.newID()
			changed = true
		}
	}
	return changed || len(list) != len(old)
}

func withVMIsOnly(kv model.KubeVirt) model.KubeVirt {
	kv.VMs = nil
	kv.Migrations = nil
	return kv
}

func withoutVolumes(lh model.Longhorn) model.Longhorn {
	lh.Volumes = nil
	return lh
}
