package lab

import (
	"slices"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// instanceManager is Longhorn on one node: its instance manager runs the node's engines and replicas.
type instanceManager struct {
	node    *Node
	running bool
	since   time.Time
	pod     *podRef
	stale   bool // the pod is from before a power-off

	// These two follow the spec of Longhorn's Node.
	refusesCopies, evicting bool

	imageManager *podRef // the node's backing-image-manager

	shown                   managerView
	object, storage, budget lastWritten
}

// managerView is what Longhorn believes about a node.
type managerView struct {
	alive, cordoned bool
	state           longhorn.InstanceManagerState
}

func managerName(node string) string { return "instance-manager-" + node }

func (m *instanceManager) labels() map[string]string {
	return map[string]string{longhornComponentLabel: "instance-manager", "longhorn.io/node": m.node.Name,
		"longhorn.io/instance-manager-type": "aio", "longhorn.io/data-engine": "v1"}
}

func (s *longhornModel) managerRuns(node string) bool {
	m := s.managers[node]
	return m != nil && m.running
}

// schedulable reports whether the node's instance manager runs, and no cordon is about to end it.
func (s *longhornModel) schedulable(node string) bool {
	return s.managerRuns(node) && !s.managers[node].node.history.Cordoned
}

func (s *longhornModel) loseNode(n *Node) {
	m := s.managers[n.Name]
	m.stale = true
	s.stopManager(m)
}

// stopManager takes the node's engines and copies away. A detached copy keeps
// its healthy-looking object, as in Longhorn.
func (s *longhornModel) stopManager(m *instanceManager) {
	if !m.running {
		return
	}
	m.running = false
	node := m.node.Name
	for _, v := range s.volumes {
		if c := v.copyOn(node); c != nil && c.state != Failed {
			s.loseCopy(v, c)
			if v.attached != "" && !s.isLastCopy(v, c) {
				s.fail(v, c)
			}
		}
		if v.attached == node && v.forUser && v.inUse() {
			s.lab.harm(EngineStopped, v.Name)
		}
		s.stepAttachment(v)
		s.stepBackup(v)
	}
}

func (s *longhornModel) stepManager(m *instanceManager) {
	l := s.lab
	n := m.node
	s.reportManager(m)
	pod, gone := l.cachedPod(m.pod)
	switch {
	case !n.up.Load():
	case m.stale:
		l.removePod(m.pod)
		m.pod = nil
		m.stale = false
	case m.pod == nil:
		if !n.history.Cordoned { // a cordoned node gets no new one
			m.pod = l.createPod(&corev1.Pod{Spec: corev1.PodSpec{NodeName: n.Name}, ObjectMeta: metav1.ObjectMeta{
				Name: managerName(n.Name), Namespace: LonghornNamespace, Labels: m.labels(),
				OwnerReferences: controlledBy(longhorn.SchemeGroupVersion.String(), "InstanceManager", managerName(n.Name), m.object.uid)}})
		}
	case l.podEnds(m.pod):
		if m.running {
			l.logEvent("%s loses its instance manager", n.Name)
		}
		s.stopManager(m)
		if gone {
			m.pod = nil
		}
	case ready(pod) && !m.running:
		m.running = true
		m.since = time.Now()
		l.wakeModels()
	}
	s.reportManager(m)
	s.stepBudget(m)
}

// stepBudget follows Longhorn's default policy, block-if-contains-last-replica.
func (s *longhornModel) stepBudget(m *instanceManager) {
	l := s.lab
	name := managerName(m.node.Name)
	api := l.Kube.PolicyV1().PodDisruptionBudgets(LonghornNamespace)
	exists := m.budget.uid != ""
	switch {
	case !exists && s.schedulable(m.node.Name):
		putSpec(l, &m.budget, api, budget(name, 1, &metav1.LabelSelector{MatchLabels: m.labels()}))
	case exists && m.node.history.Cordoned && !slices.ContainsFunc(s.volumes, func(v *volume) bool { return s.needsManager(v, m.node.Name) }):
		m.budget = lastWritten{}
		l.failed(api.Delete(l.t.Context(), name, metav1.DeleteOptions{}))
	}
}

// needsManager reports whether the volume still needs the node's instance manager, for its engine or its last good copy.
func (s *longhornModel) needsManager(v *volume, node string) bool {
	return v.attached == node || v.migrating == node ||
		v.copyOn(node) != nil && v.find(func(c *replica) bool { return c.state == Healthy && s.schedulable(c.node) }) == nil
}

// reportManager trails the Kubernetes Node's readiness, as Longhorn does.
func (s *longhornModel) reportManager(m *instanceManager) {
	l := s.lab
	name := m.node.Name
	view := managerView{alive: m.node.readyInAPI(), cordoned: m.node.history.Cordoned, state: longhorn.InstanceManagerStateStopped}
	switch {
	case !view.alive:
		view.state = longhorn.InstanceManagerStateUnknown
	case m.running || m.stale && m.pod != nil:
		view.state = longhorn.InstanceManagerStateRunning
	}
	if view == m.shown {
		return
	}
	m.shown = view
	const size = 1 << 40
	isReady := condition(longhorn.NodeConditionTypeReady, view.alive)
	put(l, &m.storage, l.Longhorn.Nodes(LonghornNamespace), &longhorn.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: longhorn.NodeSpec{Name: name, AllowScheduling: true, Disks: map[string]longhorn.DiskSpec{
			"disk": {Type: longhorn.DiskTypeFilesystem, Path: "/var/lib/longhorn", AllowScheduling: true}}},
		Status: longhorn.NodeStatus{
			Conditions: []longhorn.Condition{isReady, condition(longhorn.NodeConditionTypeSchedulable, !view.cordoned)},
			DiskStatus: map[string]*longhorn.DiskStatus{"disk": {DiskUUID: diskID(name), StorageAvailable: size, StorageMaximum: size,
				Type: longhorn.DiskTypeFilesystem, Conditions: []longhorn.Condition{isReady, condition(longhorn.DiskConditionTypeSchedulable, true)}}}},
	})
	put(l, &m.object, l.Longhorn.InstanceManagers(LonghornNamespace), &longhorn.InstanceManager{
		ObjectMeta: metav1.ObjectMeta{Name: managerName(name), Labels: m.labels()},
		Spec:       longhorn.InstanceManagerSpec{NodeID: name, Type: longhorn.InstanceManagerTypeAllInOne, DataEngine: longhorn.DataEngineTypeV1},
		Status:     longhorn.InstanceManagerStatus{OwnerID: name, CurrentState: view.state},
	})
}

func diskID(node string) string { return "disk-" + node }

func condition(kind string, holds bool) longhorn.Condition {
	return longhorn.Condition{Type: kind, Status: choose(holds, longhorn.ConditionStatusTrue, longhorn.ConditionStatusFalse)}
}
