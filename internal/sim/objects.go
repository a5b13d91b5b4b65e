package sim

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Namespace is where pods, VMs, claims and budgets are put.
const Namespace = "apps"

// dataEngine is the one that the modelled instance managers run.
const dataEngine = "v1"

// Objects is what the API server stores. Watches keep shallow copies of it, so
// whatever an object refers to (a map, a slice, a mark) is replaced, never edited.
type Objects struct {
	Nodes   []model.Node
	Lease   model.Lease
	Orders  []model.Order
	Copies  map[string]model.RecordCopy // by node
	Tools   []model.ToolWork            // shown with the Lease; that of system-upgrade-controller follows from the Pods
	Drivers []Driver
	Pods    []Pod
	Budgets []model.Budget
	Owners  []model.OwnerState
	// Selections are not watched.
	Selections []model.Selection
	// Attachments, LocalVolumes, CSIDrivers, Ceph and Portworx are shown to every node, together with the budgets.
	Attachments  []model.Attachment
	LocalVolumes []model.LocalVolume
	CSIDrivers   []string
	Ceph         []model.CephCluster
	Portworx     []model.PortworxNode
	KubeVirt     model.KubeVirt
	Longhorn     model.Longhorn
	Certificates model.Certificates // shown with the Lease
}

// Pod is a pod, and the node that it is on.
type Pod struct {
	model.Pod
	Node string
}

// Driver is a DaemonSet's state on one node.
type Driver struct {
	model.Driver
	Node string
}

func (o Objects) clone() *Objects {
	o.Nodes = slices.Clone(o.Nodes)
	o.Orders = slices.Clone(o.Orders)
	o.Owners = slices.Clone(o.Owners)
	o.Tools = slices.Clone(o.Tools)
	o.Drivers = slices.Clone(o.Drivers)
	o.Pods = slices.Clone(o.Pods)
	o.Attachments = slices.Clone(o.Attachments)
	o.LocalVolumes = slices.Clone(o.LocalVolumes)
	o.CSIDrivers = slices.Clone(o.CSIDrivers)
	o.Ceph = slices.Clone(o.Ceph)
	o.Portworx = slices.Clone(o.Portworx)
	o.Budgets = slices.Clone(o.Budgets)
	o.KubeVirt.VMIs = slices.Clone(o.KubeVirt.VMIs)
	o.KubeVirt.VMs = slices.Clone(o.KubeVirt.VMs)
	o.KubeVirt.Migrations = slices.Clone(o.KubeVirt.Migrations)
	o.Longhorn.Volumes = slices.Clone(o.Longhorn.Volumes)
	return &o
}

func (o *Objects) upgradeJobs() (jobs []model.ToolWork) {
	for _, pod := range o.Pods {
		if pod.UpgradesNode() {
			jobs = append(jobs, model.ToolWork{Tool: model.UpgradeController, Node: pod.Node, Object: pod.Ref})
		}
	}
	return jobs
}

// find returns the first match, or nil. The pointer lasts until the list grows or shrinks.
func find[T any](list []T, match func(*T) bool) *T {
	for i := range list {
		if match(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

// with returns a copy of the map that has the value.
func with[M ~map[K]V, K comparable, V any](old M, key K, value V) M {
	changed := make(M, len(old)+1)
	maps.Copy(changed, old)
	changed[key] = value
	return changed
}

// Node returns the Node of that name, or nil.
func (o *Objects) Node(name string) *model.Node {
	return find(o.Nodes, func(n *model.Node) bool { return n.Name == name })
}

// Volume returns the volume of that name, or nil.
func (o *Objects) Volume(name string) *model.Volume {
	return find(o.Longhorn.Volumes, func(v *model.Volume) bool { return v.Name == name })
}

func (o *Objects) vmi(ref model.Ref) *model.VMI {
	return find(o.KubeVirt.VMIs, func(vmi *model.VMI) bool { return vmi.Ref == ref })
}

func (o *Objects) vm(ref model.Ref) *model.VM {
	return find(o.KubeVirt.VMs, func(vm *model.VM) bool { return vm.Ref == ref })
}

func (o *Objects) podsOn(node string) (pods []model.Pod) {
	for i := range o.Pods {
		if o.Pods[i].Node == node {
			pods = append(pods, o.Pods[i].Pod)
		}
	}
	return pods
}

func (o *Objects) driversOn(node string) (drivers []model.Driver) {
	for i := range o.Drivers {
		if o.Drivers[i].Node == node {
			drivers = append(drivers, o.Drivers[i].Driver)
		}
	}
	return drivers
}

// AddNode adds a Ready node that runs KubeVirt and Longhorn, and has no agent yet.
func (w *World) AddNode(name string) *Host {
	h := newHost(w, name)
	w.Hosts = append(w.Hosts, h)
	w.Nodes = append(w.Nodes, model.Node{
		Name: name, UID: "uid-" + name, Ready: true, BootID: h.BootID, VirtHeartbeat: w.Now(),
		Labels: labels.Set{"kubernetes.io/hostname": name, model.VirtSchedulableLabel: "true"},
	})
	w.Longhorn.Nodes = with(w.Longhorn.Nodes, name, model.StorageNode{
		Ready: true, AllowScheduling: true, InstanceManagers: map[string]bool{dataEngine: true},
		Disks: []model.Disk{{UUID: diskOf(name), Ready: true, Schedulable: true, Available: 100}},
	})
	w.Pods = append(w.Pods, w.newManagerPod(name))
	return h
}

func diskOf(node string) string { return "disk-" + node }

// NewPod returns a ready pod labelled app=web, whose controller has the pod's name.
func (w *World) NewPod(name, node string) Pod {
	return Pod{Node: node, Pod: model.Pod{
		Ref: model.Ref{Namespace: Namespace, Name: name}, UID: "pod-" + w.newID(),
		Labels: labels.Set{"app": "web"}, OwnerUID: ownerUID(name), Ready: true,
		Owner: model.Owner{Kind: ds.KindDeployment, Ref: model.Ref{Namespace: Namespace, Name: name}},
	}}
}

func ownerUID(workload string) string { return "owner-" + workload }

// NewInstanceManager returns Longhorn's pod of that node, labelled app=manager.
func (w *World) NewInstanceManager(node string) Pod {
	pod := w.NewPod("manager", node)
	pod.Role = model.InstanceManager
	pod.Labels = labels.Set{"app": "manager"}
	return pod
}

// AddPod adds the pod, and attaches its volumes to its node.
func (w *World) AddPod(pod Pod) {
	w.Pods = append(w.Pods, pod)
	w.followUsers(pod.Claims)
}

// NewVMI returns a running instance of a VM, which can migrate to any other node.
func (w *World) NewVMI(name, node string) model.VMI {
	vmi := model.VMI{
		Ref: model.Ref{Namespace: Namespace, Name: name}, UID: "vmi-" + w.newID(), Node: node,
		Running: true, EvictionStrategy: "LiveMigrate", Migratable: true, OwnedByVM: true,
	}
	for _, other := range w.Nodes {
		if other.Name != node {
			vmi.FeasibleNodes = append(vmi.FeasibleNodes, other.Name)
		}
	}
	return vmi
}

// AddVMI adds the instance, its launcher pod and, if it has one, its VirtualMachine.
func (w *World) AddVMI(vmi model.VMI) {
	w.KubeVirt.VMIs = append(w.KubeVirt.VMIs, vmi)
	if vmi.OwnedByVM {
		w.KubeVirt.VMs = append(w.KubeVirt.VMs, model.VM{Ref: vmi.Ref, RunStrategy: model.RunAlways})
	}
	w.addLauncher(vmi, vmi.Node)
}

// NewVolume returns a detached volume that wants just these replicas. Its claim has its name.
func (w *World) NewVolume(name string, replicas ...model.Replica) model.Volume {
	return model.Volume{
		Ref: model.Ref{Namespace: w.Longhorn.Namespace, Name: name}, Claim: model.Ref{Namespace: Namespace, Name: name},
		DataEngine: dataEngine, NumberOfReplicas: len(replicas), Size: 10, Detached: true, Replicas: replicas,
	}
}

// GoodReplica returns a current copy that is in use.
func GoodReplica(node string) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: diskOf(node), WasHealthy: true, Running: true, Mode: "RW"}
}

// FailedReplica returns a copy that has fallen behind.
func FailedReplica(node string) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: diskOf(node), WasHealthy: true, Failed: true, FailedSinceHealthy: true}
}

// RebuildingReplica returns a copy that is being read from the node source.
func RebuildingReplica(node, source string) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: diskOf(node), Running: true, Mode: "WO", Rebuilding: true, RebuildFrom: []string{source}}
}

// NewOrder returns a NodeOperation for those nodes, created now.
func (w *World) NewOrder(name string, request model.Request, nodes ...string) model.Order {
	return model.Order{Name: name, UID: "order-" + w.newID(), Generation: 1, Created: w.Now().Truncate(time.Second), Request: request, Nodes: nodes}
}
