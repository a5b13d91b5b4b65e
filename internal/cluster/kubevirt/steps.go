package kubevirt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// Migrate creates a migration on behalf of that node.
func (k *KubeVirt) Migrate(ctx context.Context, node string, s model.Migrate) error {
	migration := &virtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name, Annotations: map[string]string{
			model.MigrationAnnotation:                                node,
			virtv1.MigrationUnschedulablePodTimeoutSecondsAnnotation: strconv.Itoa(int(s.Patience.Seconds())),
		}},
		Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: s.VMIName},
	}
	if s.Hostname != "" { // KubeVirt before 1.6 drops the field, and the scheduler chooses
		migration.Spec.AddedNodeSelector = map[string]string{corev1.LabelHostname: s.Hostname}
	}
	_, err := k.client.VirtualMachineInstanceMigrations(s.Namespace).Create(ctx, migration, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// DeleteMigration aborts a migration.
func (k *KubeVirt) DeleteMigration(ctx context.Context, s model.DeleteMigration) error {
	return kube.IgnoreGone(k.client.VirtualMachineInstanceMigrations(s.Namespace).Delete(ctx, s.Name, metav1.DeleteOptions{}))
}

type vmSpec struct {
	Running     *bool  `json:"running,omitempty"`
	RunStrategy string `json:"runStrategy,omitempty"`
	Template    struct {
		Spec struct {
			NodeSelector map[string]*string `json:"nodeSelector"` // nil removes a key
		} `json:"spec"`
	} `json:"template,omitzero"`
}

// SetRunStrategy changes the strategy, the mark and any hostname in one patch.
func (k *KubeVirt) SetRunStrategy(ctx context.Context, version string, s model.SetRunStrategy) error {
	patch := kube.Patch[vmSpec]{
		Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: kube.MarkPatch(model.StopAnnotation, s.Mark)},
		Spec:     vmSpec{RunStrategy: s.RunStrategy},
	}
	if s.UsesRunning { // the two fields exclude each other
		patch.Spec = vmSpec{Running: new(s.RunStrategy != model.RunHalted)}
	}
	if s.Hostname != nil {
		hostname := s.Hostname
		if *hostname == "" {
			hostname = nil
		}
		patch.Spec.Template.Spec.NodeSelector = map[string]*string{corev1.LabelHostname: hostname}
	}
	_, err := k.client.VirtualMachines(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	return err
}

// DeleteVMI shuts the guest down within its own grace period.
func (k *KubeVirt) DeleteVMI(ctx context.Context, s model.DeleteVMI) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(s.UID)}
	return kube.IgnoreGone(k.client.VirtualMachineInstances(s.Namespace).Delete(ctx, s.Name, options))
}

// CreateVMI creates a VMI from its manifest. It fails for as long as another has the
// name, but makes room if that one has finished. It is NotFound only if the namespace is gone.
func (k *KubeVirt) CreateVMI(ctx context.Context, s model.CreateVMI) error {
	err := k.createVMI(ctx, s, metav1.CreateOptions{})
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsAlreadyExists(err):
		return errors.Join(err, k.deleteFinishedVMI(ctx, s.Ref))
	case apierrors.IsNotFound(err) && ptr.Deref(status.Status().Details, metav1.StatusDetails{}).Kind != "namespaces":
		return errors.New(kube.Explain(err))
	}
	return err
}

// deleteFinishedVMI removes what KubeVirt keeps of an ownerless VMI that has failed. The agent's role has no get.
func (k *KubeVirt) deleteFinishedVMI(ctx context.Context, ref model.Ref) error {
	list, err := k.client.VirtualMachineInstances(ref.Namespace).List(ctx, metav1.ListOptions{FieldSelector: kube.Named(ref.Name).FieldSelector})
	if err != nil || len(list.Items) == 0 || !list.Items[0].IsFinal() {
		return err
	}
	return k.DeleteVMI(ctx, model.DeleteVMI{Ref: ref, UID: string(list.Items[0].UID)})
}

// DryRunCreateVMI succeeds if the API server would take the manifest.
func (k *KubeVirt) DryRunCreateVMI(ctx context.Context, s model.DryRunCreateVMI) error {
	return kube.Admitted(k.createVMI(ctx, model.CreateVMI{Ref: s.Ref, Manifest: s.Manifest}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
}

func (k *KubeVirt) createVMI(ctx context.Context, s model.CreateVMI, options metav1.CreateOptions) error {
	saved, err := decodeManifest(s.Manifest, s.Hostname)
	if err != nil {
		return fmt.Errorf("its saved manifest: %w", err)
	}
	request := k.client.RESTClient().Post().Namespace(s.Namespace).Resource(vmiResource).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(saved.encode())).Do(ctx).Error()
}

// CancelEvacuation needs KubeVirt 1.7. An older one answers that there is no such resource.
func (k *KubeVirt) CancelEvacuation(ctx context.Context, node string, s model.CancelEvacuation) error {
	options, err := json.Marshal(struct {
		EvacuationNodeName string `json:"evacuationNodeName"`
	}{node})
	if err != nil {
		return err
	}
	request := k.client.RESTClient().Put().AbsPath("/apis", virtv1.SubresourceGroupName, "v1")
	request = request.Namespace(s.Namespace).Resource(vmiResource).Name(s.Name).SubResource("evacuate", "cancel")
	return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(options).Do(ctx).Error()
}
