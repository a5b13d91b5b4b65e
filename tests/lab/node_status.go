package lab

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

// report is the kubelet's status update, and virt-handler's heartbeat.
func (n *Node) report() {
	l := n.lab
	n.reportedAt = time.Now()
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods: resource.MustParse("1000")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", "node-uuid": n.uuid()}},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{BootID: n.bootID},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.NewTime(n.reportedAt), LastTransitionTime: metav1.NewTime(n.readySince)}}},
	}
	if n.shuttingDown() {
		ready := &node.Status.Conditions[0]
		ready.Status = corev1.ConditionFalse
		ready.Reason = "KubeletNotReady"
		ready.Message = "node is shutting down"
	}
	if slices.Contains(l.site.Etcd, n.Name) {
		node.Labels["node-role.kubernetes.io/etcd"] = "true"
	}
	if n.isServer() {
		node.Labels[controlPlaneRole] = "true"
	}
	if l.virt != nil {
		maps.Copy(node.Labels, virtHandlerLabels())
		node.Annotations = map[string]string{virtv1.VirtHandlerHeartbeat: timestamp(n.reportedAt)}
	}
	put(l, &n.object, l.Kube.CoreV1().Nodes(), node)
}

// renewLeases runs apart from the models, so that a busy lab does not lose its nodes.
func (l *Lab) renewLeases() {
	leases := make([]lastWritten, len(l.nodes))
	for ctx := l.t.Context(); ctx.Err() == nil; {
		for i, n := range l.nodes {
			if n.up.Load() && l.HasQuorum() {
				putSpec(l, &leases[i], l.Kube.CoordinationV1().Leases(corev1.NamespaceNodeLease), &coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{Name: n.Name},
					Spec:       coordinationv1.LeaseSpec{HolderIdentity: &n.Name, RenewTime: new(metav1.NowMicro())}})
			}
		}
		select {
		case <-time.After(nodeGracePeriod / 5):
		case <-ctx.Done():
		}
	}
}

// isServer reports whether the node has the control-plane role. A site without members of etcd
// has that role only for the sake of KubeVirt's pods.
func (n *Node) isServer() bool {
	site := n.lab.site
	if len(site.Etcd) > 0 {
		return slices.Contains(site.Etcd, n.Name)
	}
	return n.lab.virt != nil && !site.NoSystemPods
}

func (n *Node) uuid() string { return "uuid-" + n.Name }

// readyInAPI is what Kubernetes believes, which trails the truth.
func (n *Node) readyInAPI() bool {
	return slices.ContainsFunc(n.Object().Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
