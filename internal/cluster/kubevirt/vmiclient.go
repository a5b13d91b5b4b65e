package kubevirt

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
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
	version := kind.GroupVersion()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(kind, &vmiObject{})
	scheme.AddKnownTypeWithName(version.WithKind(kind.Kind+"List"), &vmiList{})
	metav1.AddToGroupVersion(scheme, version)

	config := c.Config()
	config.APIPath = "/apis"
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.HTTP())
	if err != nil {
		return nil, err
	}
	return gentype.NewClientWithList(vmiResource, client, runtime.NewParameterCodec(scheme), metav1.NamespaceAll,
		func() *vmiObject { return &vmiObject{} }, func() *vmiList { return &vmiList{} }), nil
}
