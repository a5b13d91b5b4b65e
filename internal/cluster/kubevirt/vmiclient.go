package kubevirt

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
