package kubevirt

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const instanceResource = "virtualmachineinstances"

// manifest makes a VMI again. The spec stays as the server sent it: our types
// would drop what a newer KubeVirt has added, such as a kind of volume.
type manifest struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
}

func (m manifest) encode() json.RawMessage {
	data, _ := json.Marshal(m) // it has been decoded from JSON
	return data
}

// instanceObject is a VMI that, if no controller owns it, also keeps its spec's text.
type instanceObject struct {
	virtv1.VirtualMachineInstance
	spec json.RawMessage
}

func (o *instanceObject) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &o.VirtualMachineInstance); err != nil || metav1.GetControllerOfNoCopy(o) != nil {
		return err
	}
	var m manifest
	err := json.Unmarshal(data, &m)
	o.spec = m.Spec
	return err
}

func (o *instanceObject) DeepCopyObject() runtime.Object {
	return &instanceObject{VirtualMachineInstance: *o.DeepCopy(), spec: slices.Clone(o.spec)}
}

// manifest leaves out what KubeVirt has added, and would refuse in a new VMI.
func (o *instanceObject) manifest() json.RawMessage {
	labels, annotations := maps.Clone(o.Labels), maps.Clone(o.Annotations)
	for _, reserved := range []string{virtv1.CreatedByLabel, virtv1.MigrationJobLabel, virtv1.NodeNameLabel,
		virtv1.MigrationTargetNodeNameLabel, virtv1.NodeSchedulable, virtv1.InstallStrategyLabel, virtv1.OutdatedLauncherImageLabel} {
		delete(labels, reserved)
	}
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasSuffix(key, "-observed-api-version") })
	return manifest{Spec: o.spec, Metadata: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name,
		Labels: labels, Annotations: annotations, OwnerReferences: o.OwnerReferences}}.encode()
}

type instanceList struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`
	Items           []instanceObject `json:"items"`
}

func (l *instanceList) DeepCopyObject() runtime.Object {
	out := &instanceList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: make([]instanceObject, len(l.Items))}
	for i := range l.Items {
		out.Items[i] = instanceObject{VirtualMachineInstance: *l.Items[i].DeepCopy(), spec: slices.Clone(l.Items[i].spec)}
	}
	return out
}

// newInstanceClient lists and watches the VMIs of all namespaces as instanceObjects.
func newInstanceClient(c *kube.Connection) (cache.Client[*instanceList], error) {
	kind := virtv1.VirtualMachineInstanceGroupVersionKind
	version, scheme := kind.GroupVersion(), runtime.NewScheme()
	scheme.AddKnownTypeWithName(kind, &instanceObject{})
	scheme.AddKnownTypeWithName(version.WithKind(kind.Kind+"List"), &instanceList{})
	metav1.AddToGroupVersion(scheme, version)

	config := c.Config()
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &version, serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.HTTP())
	if err != nil {
		return nil, err
	}
	return gentype.NewClientWithList(instanceResource, client, runtime.NewParameterCodec(scheme), metav1.NamespaceAll,
		func() *instanceObject { return &instanceObject{} }, func() *instanceList { return &instanceList{} }), nil
}
