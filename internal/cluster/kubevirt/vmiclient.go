package kubevirt

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/typed"
)

const vmiResource = "virtualmachineinstances"

type vmiList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []vmiObject `json:"items"`
}

func (l *vmiList) DeepCopyObject() runtime.Object {
	out := &vmiList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: make([]vmiObject, len(l.Items))}
	for i := range l.Items {
		out.Items[i] = vmiObject{VirtualMachineInstance: *l.Items[i].DeepCopy(), spec: slices.Clone(l.Items[i].spec)}
	}
	return out
}

// newVMIClient lists and watches the VMIs of all namespaces as vmiObjects.
func newVMIClient(c *kube.Connection) (cache.ListerWatcher[*vmiList], error) {
	kind := virtv1.VirtualMachineInstanceGroupVersionKind
	group, err := typed.NewCustomGroup(c, kind.GroupVersion(), func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypeWithName(kind, &vmiObject{})
		scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), &vmiList{})
		return nil
	})
	return typed.NewClient[vmiObject, vmiList](group, vmiResource, metav1.NamespaceAll), err
}
