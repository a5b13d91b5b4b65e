package plan_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// self is the node whose agent is under test. Its peers are n1 and n2.
const self = "n3"

const (
	virtLabel = "kubevirt.io/schedulable"
	etcdRole  = "node-role.kubernetes.io/etcd"
)

func ref(name string) plan.Ref { return plan.Ref{Namespace: "apps", Name: name} }

// newSite is a healthy, empty site of three nodes with the default
// configuration, at noon UTC on a Monday.
func newSite(tb testing.TB) *site {
	tb.Helper()
	s := &site{tb: tb, now: plan.Time{Wall: time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC), Up: time.Hour}, results: map[plan.HostCommand]plan.Result{}}
	s.BootID, s.Attempts, s.Feeds = "boot", plan.Attempts{}, map[string]plan.Feed{}
	s.Config = plan.Config{
		DrainTimeout: 24 * time.Hour, ActionTimeout: 15 * time.Minute,
		Commands:      map[plan.HostCommand]bool{plan.RunReboot: true, plan.RunShutdown: true},
		MinPeerCopies: 1, RebuildStartTimeout: 12 * time.Minute, LastCopy: plan.LastCopyWait, MaxUnavailable: 1,
	}
	s.Cluster = plan.Cluster{
		Near: true, Whole: true,
		Turns:    plan.Ledger{Ref: plan.Ref{Name: "turns"}, Turns: map[string]plan.Turn{}},
		KubeVirt: plan.KubeVirt{Installed: true, PerNode: 2, PerCluster: 5},
		Longhorn: plan.Longhorn{Installed: true, Namespace: "longhorn-system", OfflineRebuild: true, Nodes: map[string]plan.StorageNode{}},
	}
	s.addNodes("n1", "n2", self)
	return s
}

func (s *site) addNodes(names ...string) {
	for _, name := range names {
		n := plan.Node{Name: name, UID: "uid-" + name, Version: "0", Ready: true, BootID: "boot", Marks: map[string]string{},
			Labels: labels.Set{"kubernetes.io/hostname": name, virtLabel: "true"}, VirtHeartbeat: s.now.Wall}
		if name == self {
			s.Cluster.Self = n
		} else {
			s.Cluster.Peers = append(s.Cluster.Peers, n)
		}
		s.Cluster.Longhorn.Nodes[name] = plan.StorageNode{Ready: true, AllowScheduling: true, Managers: map[string]bool{"v1": true},
			Disks: []plan.Disk{{UUID: "disk-" + name, Ready: true, Schedulable: true, Available: 100}}}
	}
}

func (s *site) node(name string) *plan.Node {
	if name == self {
		return &s.Cluster.Self
	}
	return &s.Cluster.Peers[slices.IndexFunc(s.Cluster.Peers, func(n plan.Node) bool { return n.Name == name })]
}

func (s *site) label(key, value string, nodes ...string) {
	for _, name := range nodes {
		s.node(name).Labels[key] = value
	}
}

func (s *site) storageNode(name string, change func(*plan.StorageNode)) {
	n := s.Cluster.Longhorn.Nodes[name]
	change(&n)
	s.Cluster.Longhorn.Nodes[name] = n
}

// peerTurn writes a peer's entry, made an hour ago.
func (s *site) peerTurn(name string, state plan.TurnState, changes ...func(*plan.Turn)) {
	turn := plan.Turn{Node: name, State: state, BootID: "boot", Why: "reboot, asked by cli", Since: s.now.Wall.Add(-time.Hour)}
	for _, change := range changes {
		change(&turn)
	}
	s.Cluster.Turns.Turns[name], s.Cluster.Turns.Version = turn, s.nextVersion()
}

func good(node string) plan.Replica {
	return plan.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, Written: true, Running: true, Mode: "RW"}
}

func failed(node string) plan.Replica {
	return plan.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, Written: true, Failed: true, Doubtful: true}
}

func rebuilding(node string, percent int) plan.Replica {
	return plan.Replica{Name: "r-" + node, Node: node, Disk: "disk-" + node, Running: true, Mode: "WO", Rebuilding: true, Progress: percent, From: []string{self}}
}

// addVolume adds a volume that is attached to n1 and wants just these replicas.
// Like the other add methods, it returns a pointer that lasts until the next call.
func (s *site) addVolume(name string, replicas ...plan.Replica) *plan.Volume {
	lh := &s.Cluster.Longhorn
	lh.Volumes = append(lh.Volumes, plan.Volume{Ref: plan.Ref{Namespace: lh.Namespace, Name: name}, Version: "0", Claim: ref(name),
		Engine: "v1", Wanted: len(replicas), Size: 10, Attached: true, On: []string{"n1"}, Replicas: replicas})
	return s.volume(name)
}

func (s *site) volume(name string) *plan.Volume {
	volumes := s.Cluster.Longhorn.Volumes
	return &volumes[slices.IndexFunc(volumes, func(v plan.Volume) bool { return v.Name == name })]
}

func detach(v *plan.Volume) {
	v.Attached, v.Detached, v.On = false, true, nil
	for i := range v.Replicas {
		v.Replicas[i].Running, v.Replicas[i].Mode = false, ""
	}
}

// addPod adds a ready pod of a controller, labelled app=web, and attaches its volumes here.
func (s *site) addPod(name string, volumes ...string) *plan.Pod {
	pod := plan.Pod{Ref: ref(name), UID: "uid-" + s.nextVersion(), Labels: labels.Set{"app": "web"}, Owner: "owner-" + name, Ready: true}
	for _, volume := range volumes {
		pod.Claims, s.volume(volume).On = append(pod.Claims, ref(volume)), []string{self}
	}
	s.Cluster.Pods = append(s.Cluster.Pods, pod)
	return &s.Cluster.Pods[len(s.Cluster.Pods)-1]
}

func (s *site) addManager() {
	pod := s.addPod("manager")
	pod.Role, pod.Labels = plan.InstanceManager, labels.Set{"app": "manager"}
}

// addBudget covers the pods of an app, of which there are three.
func (s *site) addBudget(name, app string, allowed int) *plan.Budget {
	s.Cluster.Budgets = append(s.Cluster.Budgets, plan.Budget{Ref: ref(name), Version: "0", Selector: labels.SelectorFromSet(labels.Set{"app": app}),
		Current: true, Allowed: allowed, Healthy: 3, Desired: 3 - allowed, Expected: 3})
	return &s.Cluster.Budgets[len(s.Cluster.Budgets)-1]
}

// addVM adds a VM that runs here and can move, with its VirtualMachine and launcher.
func (s *site) addVM(name string, volumes ...string) *plan.VM {
	kv, launcher := &s.Cluster.KubeVirt, s.addPod("launcher-"+name, volumes...)
	launcher.Role, launcher.VM, launcher.Labels = plan.Launcher, "vmi-"+name, nil
	kv.Machines = append(kv.Machines, plan.Machine{Ref: ref(name), Version: "0", RunStrategy: plan.RunAlways})
	kv.VMs = append(kv.VMs, plan.VM{Ref: ref(name), UID: launcher.VM, Node: self, Running: true, Strategy: "LiveMigrate",
		Migratable: true, Claims: launcher.Claims, Fits: []string{"n1", "n2"}, HasMachine: true})
	return s.vm(name)
}

// addPinnedVM adds a VM that must stop, and can start on no other node.
func (s *site) addPinnedVM(name string, volumes ...string) *plan.VM {
	vm := s.addVM(name, volumes...)
	vm.Strategy, vm.Fits = "None", nil
	return vm
}

// vm returns nil while there is no such VMI.
func (s *site) vm(name string) *plan.VM {
	vms := s.Cluster.KubeVirt.VMs
	if i := slices.IndexFunc(vms, func(vm plan.VM) bool { return vm.Name == name }); i >= 0 {
		return &vms[i]
	}
	return nil
}

func (s *site) machine(name string) *plan.Machine {
	machines := s.Cluster.KubeVirt.Machines
	return &machines[slices.IndexFunc(machines, func(m plan.Machine) bool { return m.Name == name })]
}

// ask makes a request as the command line does, and lets the agent work.
func (s *site) ask(op ds.Operation) { s.askWith(op, plan.Overrides{}) }

func (s *site) askWith(op ds.Operation, overrides plan.Overrides) {
	s.Commands = append(s.Commands, plan.Command{Request: plan.Request{Source: "cli", Operation: op, Overrides: overrides}})
	s.settle()
}

func (s *site) cancel() {
	s.Commands = append(s.Commands, plan.Command{Cancel: true})
	s.settle()
}

// publish replaces the requests of EVE's agents, and lets the agent work.
func (s *site) publish(requests ...plan.Request) {
	s.Feeds["pubsub"] = plan.Feed{Requests: requests}
	s.settle()
}

func zedagent(id string) plan.Request {
	return plan.Request{Source: "zedagent", ID: id, Operation: ds.Drain, Intent: ds.Reboot, Requester: ds.RequestedByDeviceOp}
}

func baseosmgr(id string) plan.Request {
	return plan.Request{Source: "baseosmgr", ID: id, Operation: ds.Drain, Intent: ds.Update, Requester: ds.RequestedByUpdate}
}
