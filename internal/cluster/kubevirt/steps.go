package kubevirt

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// preferenceSeconds is how long a migration waits for room on the preferred
// node. Then it fails, and the next may go anywhere.
const preferenceSeconds = "10"

// Migrate creates a migration on behalf of that node.
func (k *KubeVirt) Migrate(ctx context.Context, node string, s model.Migrate) error {
	migration := &virtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name, Annotations: map[string]string{model.MigrationAnnotation: node}},
		Spec:       virtv1.VirtualMachineInstanceMigrationSpec{VMIName: s.VMIName},
	}
	if s.Hostname != "" { // KubeVirt before 1.6 drops the field, and the scheduler chooses
		migration.Spec.AddedNodeSelector = map[string]string{corev1.LabelHostname: s.Hostname}
		migration.Annotations[virtv1.MigrationUnschedulablePodTimeoutSecondsAnnotation] = preferenceSeconds
	}
	_, err := k.client.VirtualMachineInstanceMigrations(s.Namespace).Create(ctx, migration, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// DeleteMigration aborts a migration, or removes a finished one.
func (k *KubeVirt) DeleteMigration(ctx context.Context, s model.DeleteMigration) error {
	return kube.IgnoreGone(k.client.VirtualMachineInstanceMigrations(s.Namespace).Delete(ctx, s.Name, metav1.DeleteOptions{}))
}

type vmSpec struct {
	Running     *bool  `json:"running,omitempty"`
	RunStrategy string `json:"runStrategy,omitempty"`
}

// SetRunStrategy changes the strategy and the mark in one patch.
func (k *KubeVirt) SetRunStrategy(ctx context.Context, version string, s model.SetRunStrategy) error {
	patch := kube.Patch[vmSpec]{
		Metadata: kube.PatchMeta{ResourceVersion: version, Annotations: kube.MarkPatch(model.StopAnnotation, s.Mark)},
		Spec:     vmSpec{RunStrategy: s.RunStrategy},
	}
	if s.UsesRunning { // the two fields exclude each other
		patch.Spec = vmSpec{Running: new(s.RunStrategy != model.RunHalted)}
	}
	_, err := k.client.VirtualMachines(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch.Bytes(), metav1.PatchOptions{})
	return err
}

// DeleteVMI shuts the guest down within its own grace period.
func (k *KubeVirt) DeleteVMI(ctx context.Context, s model.DeleteVMI) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(s.UID)}
	return kube.IgnoreGone(k.client.VirtualMachineInstances(s.Namespace).Delete(ctx, s.Name, options))
}

// CreateVMI creates a VMI from its manifest. It fails for as long as the deleted VMI,
// finished or not, still has the name.
func (k *KubeVirt) CreateVMI(ctx context.Context, s model.CreateVMI) error {
	var saved manifest
	if err := json.Unmarshal(s.Manifest, &saved); err != nil {
		return fmt.Errorf("its saved manifest: %w", err)
	}
	saved.SetGroupVersionKind(virtv1.VirtualMachineInstanceGroupVersionKind)
	request := k.client.RESTClient().Post().Namespace(s.Namespace).Resource(vmiResource)
	err := request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(saved.encode())).Do(ctx).Error()
	return kube.IgnoreGone(err) // the namespace has been deleted, so the VMI is not wanted any more
}
