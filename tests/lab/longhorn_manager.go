package lab

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// manager is a node's longhorn-manager, which runs Longhorn's controllers. Its
// pod is the DaemonSet's, and this model starts it in the kubelet's place.
type manager struct {
	pod       *corev1.Pod // nil while there is none
	seenAt    time.Time   // when that pod was made
	startedAt time.Time   // zero unless it runs
	ready     bool
	held      bool // see HoldManager

	seemsReady bool   // it has lost its power, and its pod may still say that it is ready
	patched    string // the version of the pod whose status has been written
}

func (m *manager) runs() bool { return !m.startedAt.IsZero() }

func (m *manager) stop() {
	m.startedAt = time.Time{}
	m.ready = false
}

func (m *manager) losePower() {
	m.seemsReady = m.seemsReady || m.ready
	m.stop()
}

// HoldManager keeps the node's longhorn-manager from starting after a boot, or lets it again.
func (n *Node) HoldManager(held bool) {
	defer n.lab.lockAndWake()()
	n.lab.storage.nodes[n.Name].manager.held = held
}

func isLonghornManager(pod *corev1.Pod) bool {
	return pod.Annotations[componentAnnotation] == longhornManager
}

func (s *longhornModel) managerRuns(node string) bool {
	m := s.nodes[node]
	return m != nil && m.manager.runs()
}

// runningManager names a node whose manager runs, if there is one.
func (s *longhornModel) runningManager() string {
	if i := slices.IndexFunc(s.lab.site.Nodes, s.managerRuns); i >= 0 {
		return s.lab.site.Nodes[i]
	}
	return ""
}

// serves reports whether a manager is ready to answer for the webhook and the REST API.
func (s *longhornModel) serves() bool {
	return slices.ContainsFunc(s.lab.nodes, func(n *Node) bool { return s.nodes[n.Name].manager.ready })
}

func (s *longhornModel) onManagerPod(pod *corev1.Pod, deleted bool) {
	node := s.nodes[pod.Spec.NodeName]
	if node == nil {
		return
	}
	m := &node.manager
	ends := deleted || finished(pod) || pod.DeletionTimestamp != nil
	known := m.pod != nil && m.pod.UID == pod.UID
	switch {
	case ends && known:
		m.pod = nil
		m.stop()
	case ends:
	case known:
		m.pod = pod
	default:
		m.pod = pod
		m.seenAt = time.Now()
		m.stop()
	}
}

// stepManager starts the container some time after the kubelet, and makes it ready some time after that.
func (s *longhornModel) stepManager(node *storageNode) {
	m := &node.manager
	n := node.node
	if m.pod == nil || !n.up.Load() {
		return
	}
	if !m.runs() {
		if m.held || !s.lasted(n.history.UpAt, s.times.ManagerStart) || !s.lasted(m.seenAt, s.times.ManagerStart) {
			return
		}
		m.startedAt = time.Now()
		m.seemsReady = false
		s.lab.logEvent("longhorn-manager starts on %s", n.Name)
	}
	// It is ready only once its Node has been shown as not ready, however busy the machine is.
	m.ready = m.ready || !node.shown.diskReady && s.lasted(m.startedAt, s.times.ManagerProbe)
	running := runningContainer(m.pod)
	current := running != nil && running.StartedAt.Unix() == m.startedAt.Unix() && ready(m.pod) == m.ready
	if !current && m.patched != m.pod.ResourceVersion {
		m.patched = m.pod.ResourceVersion
		s.lab.setStatus(m.pod, corev1.PodRunning, runningSince(metav1.NewTime(m.startedAt)), m.ready)
	}
}
