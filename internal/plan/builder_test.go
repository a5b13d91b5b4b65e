package plan_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// self is the node whose agent is under test. Its peers are n1 and n2.
const self = "n3"

const (
	virtLabel = "kubevirt.io/schedulable"
	etcdRole  = "node-role.kubernetes.io/etcd"
)

func ref(name string) model.Ref { return model.Ref{Namespace: "apps", Name: name} }

// newSite is a healthy, empty site of three nodes with the default
// configuration, at noon UTC on a Monday.
func newSite(tb testing.TB) *site {
	tb.Helper()
	s := &site{tb: tb, now: model.Time{Wall: time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC), Up: time.Hour}, results: map[model.HostCommand]model.Result{}}
	s.BootID, s.Attempts, s.Lists = "boot", model.Attempts{}, map[string]model.RequestList{}
	s.Config = model.Config{
		DrainTimeout: 24 * time.Hour, ActionTimeout: 15 * time.Minute,
		Commands:      map[model.HostCommand]bool{model.RunReboot: true, model.RunShutdown: true},
		MinPeerCopies: 1, RebuildStartTimeout: 12 * time.Minute, LastCopy: model.LastCopyWait, MaxUnavailable: 1,
	}
	s.Cluster = model.Cluster{
		SelfSynced: true, AllSynced: true,
		Lease:    model.Lease{Ref: model.Ref{Name: "turns"}, Turns: map[string]model.Turn{}},
		KubeVirt: model.KubeVirt{Installed: true, MigrationsPerNode: 2, MigrationsPerCluster: 5},
		Longhorn: model.Longhorn{Installed: true, Namespace: "longhorn-system", OfflineRebuild: true, Nodes: map[string]model.StorageNode{}},
	}
	s.addNodes("n1", "n2", self)
	return s
}

func (s *site) addNodes(names ...string) {
	for _, name := range names {
		n := model.Node{Name: name, UID: "uid-" + name, ResourceVersion: "0", Ready: true, BootID: "boot", Annotations: map[string]string{},
			Labels: labels.Set{"kubernetes.io/hostname": name, virtLabel: "true"}, VirtHeartbeat: s.now.Wall}
		if name == self {
			s.Cluster.Self = n
		} else {
			s.Cluster.Peers = append(s.Cluster.Peers, n)
		}
		s.Cluster.Longhorn.Nodes[name] = model.StorageNode{Ready: true, AllowScheduling: true, InstanceManagers: map[string]bool{"v1": true},
			Disks: []model.Disk{{UUID: "disk-" + name, Ready: true, Schedulable: true, Available: 100}}}
	}
}

func (s *site) node(name string) *model.Node {
	if name == self {
		return &s.Cluster.Self
	}
	return &s.Cluster.Peers[slices.IndexFunc(s.Cluster.Peers, func(n model.Node) bool { return n.Name == name })]
}

func (s *site) label(key, value string, nodes ...string) {
	for _, name := range nodes {
		s.node(name).Labels[key] = value
	}
}

func (s *site) storageNode(name string, change func(*model.StorageNode)) {
	n := s.Cluster.Longhorn.Nodes[name]
	change(&n)
	s.Cluster.Longhorn.Nodes[name] = n
}

// peerTurn writes a peer's entry, made an hour ago.
func (s *site) peerTurn(name string, state model.TurnState, changes ...func(*model.Turn)) {
	turn := model.Turn{Node: name, State: state, BootID: "boot", Why: "reboot, asked by cli", Since: s.now.Wall.Add(-time.Hour)}
	for _, change := range changes {
		change(&turn)
	}
	s.Cluster.Lease.Turns[name], s.Cluster.Lease.ResourceVersion = turn, s.nextVersion()
}

func good(node string) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, WasHealthy: true, Running: true, Mode: "RW"}
}

func failed(node string) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, WasHealthy: true, Failed: true, FailedSinceHealthy: true}
}

func rebuilding(node string, percent int) model.Replica {
	return model.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, Running: true, Mode: "WO", Rebuilding: true, Progress: percent, RebuildFrom: []string{self}}
}

// addVolume adds a volume that is attached to n1 and wants just these replicas.
// Like the other add methods, it returns a pointer that lasts until the next call.
func (s *site) addVolume(name string, replicas ...model.Replica) *model.Volume {
	lh := &s.Cluster.Longhorn
	lh.Volumes = append(lh.Volumes, model.Volume{Ref: model.Ref{Namespace: lh.Namespace, Name: name}, ResourceVersion: "0", Claim: ref(name),
		DataEngine: "v1", NumberOfReplicas: len(replicas), Size: 10, Attached: true, AttachedTo: []string{"n1"}, Replicas: replicas})
	return s.volume(name)
}

func (s *site) volume(name string) *model.Volume {
	volumes := s.Cluster.Longhorn.Volumes
	return &volumes[slices.IndexFunc(volumes, func(v model.Volume) bool { return v.Name == name })]
}

func detach(v *model.Volume) {
	v.Attached, v.Detached, v.AttachedTo = false, true, nil
	for i := range v.Replicas {
		v.Replicas[i].Running, v.Replicas[i].Mode = false, ""
	}
}

// addPod adds a ready pod of a controller, labelled app=web, and attaches its volumes here.
func (s *site) addPod(name string, volumes ...string) *model.Pod {
	pod := model.Pod{Ref: ref(name), UID: "uid-" + s.nextVersion(), Labels: labels.Set{"app": "web"}, OwnerUID: "owner-" + name, Ready: true}
	for _, volume := range volumes {
		pod.Claims, s.volume(volume).AttachedTo = append(pod.Claims, ref(volume)), []string{self}
	}
	s.Cluster.Pods = append(s.Cluster.Pods, pod)
	return &s.Cluster.Pods[len(s.Cluster.Pods)-1]
}

func (s *site) addManager() {
	pod := s.addPod("manager")
	pod.Role, pod.Labels = model.InstanceManager, labels.Set{"app": "manager"}
}

// addBudget covers the pods of an app, of which there are three.
func (s *site) addBudget(name, app string, allowed int) *model.Budget {
	s.Cluster.Budgets = append(s.Cluster.Budgets, model.Budget{Ref: ref(name), ResourceVersion: "0", Selector: labels.SelectorFromSet(labels.Set{"app": app}),
		Observed: true, DisruptionsAllowed: allowed, CurrentHealthy: 3, DesiredHealthy: 3 - allowed, ExpectedPods: 3})
	return &s.Cluster.Budgets[len(s.Cluster.Budgets)-1]
}

// addVM adds a VM that runs here and can move, with its VirtualMachine and launcher.
func (s *site) addVM(name string, volumes ...string) *model.VMI {
	kv, launcher := &s.Cluster.KubeVirt, s.addPod("launcher-"+name, volumes...)
	launcher.Role, launcher.VMIUID, launcher.Labels = model.Launcher, "vmi-"+name, nil
	kv.VMs = append(kv.VMs, model.VM{Ref: ref(name), ResourceVersion: "0", RunStrategy: model.RunAlways})
	kv.VMIs = append(kv.VMIs, model.VMI{Ref: ref(name), UID: launcher.VMIUID, Node: self, Running: true, EvictionStrategy: "LiveMigrate",
		Migratable: true, Claims: launcher.Claims, FeasibleNodes: []string{"n1", "n2"}, OwnedByVM: true})
	return s.vm(name)
}

// addPinnedVM adds a VM that must stop, and can start on no other node.
func (s *site) addPinnedVM(name string, volumes ...string) *model.VMI {
	vm := s.addVM(name, volumes...)
	vm.EvictionStrategy, vm.FeasibleNodes = "None", nil
	return vm
}

// vm returns nil while there is no such VMI.
func (s *site) vm(name string) *model.VMI {
	vms := s.Cluster.KubeVirt.VMIs
	if i := slices.IndexFunc(vms, func(vm model.VMI) bool { return vm.Name == name }); i >= 0 {
		return &vms[i]
	}
	return nil
}

func (s *site) machine(name string) *model.VM {
	machines := s.Cluster.KubeVirt.VMs
	return &machines[slices.IndexFunc(machines, func(m model.VM) bool { return m.Name == name })]
}

// ask makes a request as the command line does, and lets the agent work.
func (s *site) ask(op ds.Operation) { s.askWith(op, model.Overrides{}) }

func (s *site) askWith(op ds.Operation, overrides model.Overrides) {
	s.Commands = append(s.Commands, model.Command{Request: model.Request{Source: "cli", Operation: op, Overrides: overrides}})
	s.settle()
}

func (s *site) cancel() {
	s.Commands = append(s.Commands, model.Command{Cancel: true})
	s.settle()
}

// publish replaces the requests of EVE's agents, and lets the agent work.
func (s *site) publish(requests ...model.Request) {
	s.Lists["pubsub"] = model.RequestList{Requests: requests}
	s.settle()
}

func zedagent(id string) model.Request {
	return model.Request{Source: "zedagent", ID: id, Operation: ds.Drain, Intent: ds.Reboot, Requester: ds.RequestedByDeviceOp}
}

func baseosmgr(id string) model.Request {
	return model.Request{Source: "baseosmgr", ID: id, Operation: ds.Drain, Intent: ds.Update, Requester: ds.RequestedByUpdate}
}
