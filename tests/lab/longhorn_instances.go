package lab

import (
	"cmp"
	"slices"
	"time"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// instanceManager runs a node's engines and replicas.
type instanceManager struct {
	running   bool
	pod       *podRef
	createdAt time.Time // of the pod
	oldPod    bool      // the pod is from before a power-off
	lostPower bool      // it went down with the host, and has not run since

	shown          longhorn.InstanceManagerState
	object, budget lastWritten
}

func instanceManagerName(node string) string { return "instance-manager-" + node }

func instanceManagerLabels(node string) map[string]string {
	return map[string]string{longhornComponentLabel: "instance-manager", "longhorn.io/node": node,
		"longhorn.io/instance-manager-type": "aio", "longhorn.io/data-engine": "v1"}
}

// RunsInstanceManager reports whether Longhorn's instance manager runs on the node, whatever its object says.
func (n *Node) RunsInstanceManager() bool {
	defer n.lab.lock()()
	return n.lab.storage.runsInstances(n.Name)
}

// runsInstances reports whether the node's instance manager runs, whatever its object says.
func (s *longhornModel) runsInstances(node string) bool {
	m := s.nodes[node]
	return m != nil && m.instances.running
}

// schedulable reports whether the node's instance manager runs, and no cordon is about to end it.
func (s *longhornModel) schedulable(node string) bool {
	return s.runsInstances(node) && !s.nodes[node].node.history.Cordoned
}

// stopInstances takes the node's engines and copies away. A detached copy keeps
// its healthy-looking object, as in Longhorn.
func (s *longhornModel) stopInstances(m *storageNode, withHost bool) {
	im := &m.instances
	im.oldPod = im.oldPod || withHost && im.pod != nil
	if !im.running {
		return
	}
	im.running = false
	im.lostPower = withHost
	node := m.node.Name
	for _, v := range s.volumes {
		hasEngine := v.attached == node
		if c := v.copyOn(node); c != nil && c.state != Failed {
			s.checkPeersRebuilt(v, c)
			s.loseCopy(v, c)
			switch {
			case v.attached == "" || hasEngine || s.isLastCopy(v, c):
			case withHost && c.state == Healthy:
				s.failUnnoticed(v, c)
			default:
				s.fail(v, c)
			}
		}
		if hasEngine && v.forUser && v.inUse() {
			s.lab.harm(EngineStopped, v.Name)
		}
		if hasEngine || v.attached != "" && s.liveCopy(v, nil) == nil {
			s.stopEngine(v, engineLost)
		}
		s.stepBackup(v)
	}
}

// stepInstances leaves the pod and its object as they are until the node's own manager runs.
func (s *longhornModel) stepInstances(m *storageNode) {
	l := s.lab
	im := &m.instances
	pod, gone := l.cachedPod(im.pod)
	ended := im.oldPod || pod != nil && finished(pod)
	if im.running && (ended || l.podEnds(im.pod)) {
		l.logEvent("%s loses its instance manager", m.node.Name)
		s.stopInstances(m, false)
	}
	s.reportInstances(m)
	if !m.manager.runs() || !m.shown.hasDisk {
		return
	}
	switch {
	case im.pod == nil:
		if !m.node.history.Cordoned { // a cordoned node gets no new one
			s.createInstanceManager(m)
		}
	case gone || ended:
		l.removePod(im.pod)
		im.pod = nil
		im.oldPod = false
		l.wakeModels()
	case !im.running && ready(pod) && !l.podEnds(im.pod) && s.lasted(im.createdAt, s.times.InstanceManager):
		im.running = true
		im.lostPower = false
		m.unplugged = false
		l.wakeModels()
	}
	s.reportInstances(m)
	s.stepBudget(m)
}

func (s *longhornModel) createInstanceManager(m *storageNode) {
	node := m.node.Name
	name := instanceManagerName(node)
	m.instances.createdAt = time.Now()
	m.instances.pod = s.lab.createPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: LonghornNamespace, Labels: instanceManagerLabels(node),
			OwnerReferences: controlledBy(longhorn.SchemeGroupVersion.String(), "InstanceManager", name, m.instances.object.uid)},
		Spec: corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyNever},
	})
}

// stepBudget follows Longhorn's default policy, block-if-contains-last-replica.
func (s *longhornModel) stepBudget(m *storageNode) {
	node := m.node.Name
	exists := m.instances.budget.uid != ""
	switch {
	case !exists && s.schedulable(node):
		putSpec(s.lab, &m.instances.budget, s.lab.Kube.PolicyV1().PodDisruptionBudgets(LonghornNamespace),
			budget(instanceManagerName(node), 1, &metav1.LabelSelector{MatchLabels: instanceManagerLabels(node)}))
	case exists && m.node.history.Cordoned && !slices.ContainsFunc(s.volumes, func(v *volume) bool { return s.needsInstances(v, node) }):
		s.deleteBudget(m)
	}
}

func (s *longhornModel) deleteBudget(m *storageNode) {
	l := s.lab
	m.instances.budget = lastWritten{}
	l.failed(l.Kube.PolicyV1().PodDisruptionBudgets(LonghornNamespace).Delete(l.t.Context(), instanceManagerName(m.node.Name), metav1.DeleteOptions{}))
}

// needsInstances reports whether the volume still needs the node's instance manager, for its engine or its last good copy.
func (s *longhornModel) needsInstances(v *volume, node string) bool {
	return v.node == node || v.migrating == node ||
		v.copyOn(node) != nil && v.find(func(c *replica) bool { return c.state == Healthy && s.schedulable(c.node) }) == nil
}

// instancesState is what the InstanceManager should say now. A peer's manager touches it only while the Node is not Ready.
func (s *longhornModel) instancesState(m *storageNode) longhorn.InstanceManagerState {
	im := &m.instances
	switch {
	case !m.node.readyInAPI():
		return choose(im.shown == longhorn.InstanceManagerStateError, im.shown, longhorn.InstanceManagerStateUnknown)
	case !m.manager.runs():
		return im.shown
	case im.running:
		return longhorn.InstanceManagerStateRunning
	case im.createdAt.IsZero():
		return longhorn.InstanceManagerStateStopped
	case im.oldPod || s.lab.podEnds(im.pod):
		return longhorn.InstanceManagerStateError
	default:
		return longhorn.InstanceManagerStateStarting
	}
}

func (s *longhornModel) reportInstances(m *storageNode) {
	im := &m.instances
	state := cmp.Or(s.instancesState(m), longhorn.InstanceManagerStateStopped)
	if !m.shown.hasDisk || state == im.shown {
		return
	}
	im.shown = state
	node := m.node.Name
	put(s.lab, &im.object, s.lab.Longhorn.InstanceManagers(LonghornNamespace), &longhorn.InstanceManager{
		ObjectMeta: metav1.ObjectMeta{Name: instanceManagerName(node), Labels: instanceManagerLabels(node)},
		Spec:       longhorn.InstanceManagerSpec{NodeID: node, Type: longhorn.InstanceManagerTypeAllInOne, DataEngine: longhorn.DataEngineTypeV1},
		Status:     longhorn.InstanceManagerStatus{OwnerID: node, CurrentState: state},
	})
}
