package lab

import (
	"slices"

	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

const longhornComponentLabel = "longhorn.io/component"

// longhornPod is a pod that longhorn-manager makes for one of its objects. The lab has no such object, only the reference to it.
func longhornPod(component, ownerKind, name string, extra labels.Set) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: component + "-" + name, Namespace: LonghornNamespace,
			Labels:          labels.Merge(extra, labels.Set{longhornComponentLabel: component, "longhorn.io/managed-by": longhornManager}),
			Annotations:     map[string]string{componentAnnotation: component},
			OwnerReferences: controlledBy(longhorn.SchemeGroupVersion.String(), ownerKind, name, types.UID(component+"-"+name))},
		Spec: corev1.PodSpec{PriorityClassName: longhornPriority, RestartPolicy: corev1.RestartPolicyNever},
	}
}

// stepImageManager keeps a backing-image-manager on the node. The pod names its node, so a cordon does not keep it away.
func (s *longhornModel) stepImageManager(m *storageNode) {
	if !m.manager.runs() || !s.lab.clearFailed(m.imageManager) {
		return
	}
	node := m.node.Name
	pod := longhornPod("backing-image-manager", "BackingImageManager", node, labels.Set{"longhorn.io/node": node, "longhorn.io/disk-uuid": diskID(node)})
	pod.Spec.NodeName = node
	m.imageManager = s.lab.createPod(pod)
}

// stepSidecarBudgets protects the attacher and the provisioner for as long as any volume is attached.
func (s *longhornModel) stepSidecarBudgets() {
	l := s.lab
	api := l.Kube.PolicyV1().PodDisruptionBudgets(LonghornNamespace)
	wanted := slices.ContainsFunc(s.volumes, func(v *volume) bool { return v.attached != "" })
	if wanted == s.sidecarBudgets {
		return
	}
	s.sidecarBudgets = wanted
	for _, name := range []string{csiAttacher, csiProvisioner} {
		if wanted {
			putSpec(l, &lastWritten{}, api, budget(name, 1, component{name: name}.selector()))
		} else {
			l.failed(api.Delete(l.t.Context(), name, metav1.DeleteOptions{}))
		}
	}
}
