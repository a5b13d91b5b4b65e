package lab

import (
	"slices"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// storageNode is Longhorn on one node.
type storageNode struct {
	node      *Node
	uid       types.UID // of the Kubernetes Node that has joined
	unplugged bool      // the test has cut its power, and its instance manager is not back
	diskHeld  bool      // see HoldDisk
	returning bool      // the Lease says that it goes back to work

	manager      manager
	instances    instanceManager
	imageManager *podRef // the node's backing-image-manager

	// These two follow the spec of Longhorn's Node.
	refusesCopies bool
	evictsSince   time.Time // zero unless an eviction is requested

	shown  nodeView
	object lastWritten
}

// nodeView is what Longhorn's Node says. Only a running manager changes it, so it outlasts a boot.
type nodeView struct {
	notReady  string // the reason; empty while it is Ready
	cordoned  bool
	hasDisk   bool // the disk monitor has run at least once
	diskReady bool
}

// HoldDisk keeps Longhorn from looking at the node's disk after a boot, or lets it again.
func (n *Node) HoldDisk(held bool) {
	defer n.lab.lockAndWake()()
	n.lab.storage.nodes[n.Name].diskHeld = held
}

func (s *longhornModel) loseNode(n *Node) {
	m := s.nodes[n.Name]
	m.unplugged = s.lab.excused
	m.manager.losePower()
	s.stopInstances(m, true)
	s.checkOwnedVolumes(m)
}

// stepNode does what any running manager does for a Node of Longhorn's. Only its own looks at the disk.
func (s *longhornModel) stepNode(m *storageNode) {
	uid := m.node.Object().UID
	if m.uid != "" && m.uid != uid && s.leave(m) {
		return
	}
	m.uid = uid
	exists := m.object.uid != ""
	if !exists && !m.manager.runs() {
		return
	}
	view := m.shown
	view.notReady = s.whyNotReady(m)
	view.cordoned = m.node.history.Cordoned
	switch {
	case view.notReady != "":
		view.diskReady = false
	case m.manager.runs() && !m.diskHeld && s.lasted(m.manager.startedAt, s.times.DiskMonitor):
		view.hasDisk = true
		view.diskReady = true
	}
	if exists && view == m.shown {
		return
	}
	if view.diskReady && !m.shown.diskReady {
		s.lab.logEvent("Longhorn finds the disk of %s ready", m.node.Name)
	}
	m.shown = view
	put(s.lab, &m.object, s.lab.Longhorn.Nodes(LonghornNamespace), view.object(m.node.Name))
	s.lab.wakeModels()
}

// whyNotReady goes by what Kubernetes says of the Node and of its manager's pod.
func (s *longhornModel) whyNotReady(m *storageNode) string {
	n := m.node
	// The pod's status is that of the boot before until the kubelet has reported.
	outdated := m.manager.seemsReady && (!n.up.Load() || !s.lasted(n.history.UpAt, s.times.Reaction))
	m.manager.seemsReady = outdated && n.readyInAPI()
	switch {
	case n.Object().Name == "":
		return longhorn.NodeConditionReasonKubernetesNodeGone
	case !n.readyInAPI():
		return longhorn.NodeConditionReasonKubernetesNodeNotReady
	case outdated || m.manager.ready:
		return ""
	default:
		return longhorn.NodeConditionReasonManagerPodDown
	}
}

// leave removes the Longhorn Node of a deleted Node, if that takes no copies and has none.
// Should the kubelet register again, the node joins as a new one.
func (s *longhornModel) leave(m *storageNode) bool {
	l := s.lab
	name := m.node.Name
	if !m.refusesCopies || slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.copyOn(name) != nil || v.node == name }) {
		return false
	}
	l.removePod(m.instances.pod)
	s.deleteBudget(m)
	l.failed(l.Longhorn.InstanceManagers(LonghornNamespace).Delete(l.t.Context(), instanceManagerName(name), metav1.DeleteOptions{}))
	l.failed(l.Longhorn.Nodes(LonghornNamespace).Delete(l.t.Context(), name, metav1.DeleteOptions{}))
	*m = storageNode{node: m.node, imageManager: m.imageManager, manager: manager{pod: m.manager.pod, seenAt: time.Now()}}
	l.logEvent("%s leaves Longhorn", name)
	return true
}

func (view nodeView) object(name string) *longhorn.Node {
	const size = 1 << 40
	node := &longhorn.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: longhorn.NodeSpec{Name: name, AllowScheduling: true, Disks: map[string]longhorn.DiskSpec{
			"disk": {Type: longhorn.DiskTypeFilesystem, Path: "/var/lib/longhorn", AllowScheduling: true}}},
		Status: longhorn.NodeStatus{Conditions: []longhorn.Condition{
			condition(longhorn.NodeConditionTypeReady, view.notReady),
			condition(longhorn.NodeConditionTypeSchedulable, choose(view.cordoned, longhorn.NodeConditionReasonKubernetesNodeCordoned, ""))}},
	}
	if view.hasDisk {
		reason := choose(view.diskReady, "", longhorn.DiskConditionReasonNodeNotReady)
		node.Status.DiskStatus = map[string]*longhorn.DiskStatus{"disk": {
			DiskUUID: diskID(name), StorageAvailable: size, StorageMaximum: size, Type: longhorn.DiskTypeFilesystem,
			Conditions: []longhorn.Condition{condition(longhorn.DiskConditionTypeReady, reason), condition(longhorn.DiskConditionTypeSchedulable, reason)}}}
	}
	return node
}

func diskID(node string) string { return "disk-" + node }

// condition holds unless there is a reason against it.
func condition(kind, against string) longhorn.Condition {
	return longhorn.Condition{Type: kind, Reason: against, Status: choose(against == "", longhorn.ConditionStatusTrue, longhorn.ConditionStatusFalse)}
}
