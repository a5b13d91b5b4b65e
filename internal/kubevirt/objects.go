package kubevirt

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/kube"
	"github.com/zedkube/zedkube/internal/plan"
)

type settings struct {
	perNode, perCluster int
	strategy            string
}

type instance struct {
	plan.VM
	placement kube.Placement
}

func convertSettings(kv *virtv1.KubeVirt) (s settings, keep bool) {
	config := kv.Spec.Configuration
	if config.EvictionStrategy != nil {
		s.strategy = string(*config.EvictionStrategy)
	}
	if m := config.MigrationConfiguration; m != nil {
		if m.ParallelOutboundMigrationsPerNode != nil {
			s.perNode = int(*m.ParallelOutboundMigrationsPerNode)
		}
		if m.ParallelMigrationsPerCluster != nil {
			s.perCluster = int(*m.ParallelMigrationsPerCluster)
		}
	}
	return s, true
}

func convertInstance(vmi *virtv1.VirtualMachineInstance) (instance, bool) {
	if vmi.IsFinal() {
		return instance{}, false
	}
	vm := plan.VM{Ref: kube.RefOf(vmi), UID: string(vmi.UID), Node: vmi.Status.NodeName, Running: vmi.Status.Phase == virtv1.Running,
		Deleting: vmi.DeletionTimestamp != nil, Policy: vmi.Annotations[plan.DrainPolicyAnnotation],
		Evacuating: vmi.Status.EvacuationNodeName != "", Claims: claims(vmi)}
	if vmi.Spec.EvictionStrategy != nil {
		vm.Strategy = string(*vmi.Spec.EvictionStrategy)
	}
	for _, c := range vmi.Status.Conditions {
		if c.Type == virtv1.VirtualMachineInstanceIsMigratable {
			vm.Migratable, vm.Unmovable = c.Status == corev1.ConditionTrue, cmp.Or(c.Message, c.Reason)
		}
	}
	if m := vmi.Status.MigrationState; m != nil && !m.Completed && !m.Failed {
		vm.Transfer = string(m.MigrationUID)
	}
	if owner := metav1.GetControllerOf(vmi); owner == nil {
		vm.Manifest = manifest(vmi)
	} else {
		vm.HasMachine = owner.Kind == virtv1.VirtualMachineGroupVersionKind.Kind
	}
	return instance{VM: vm, placement: kube.NewPlacement(vmi.Spec.NodeSelector, vmi.Spec.Affinity, vmi.Spec.Tolerations)}, true
}

func claims(vmi *virtv1.VirtualMachineInstance) (refs []plan.Ref) {
	add := func(name string) {
		if ref := (plan.Ref{Namespace: vmi.Namespace, Name: name}); name != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	for _, v := range vmi.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			add(v.PersistentVolumeClaim.ClaimName)
		case v.DataVolume != nil:
			add(v.DataVolume.Name)
		case v.Ephemeral != nil && v.Ephemeral.PersistentVolumeClaim != nil:
			add(v.Ephemeral.PersistentVolumeClaim.ClaimName)
		}
	}
	for _, v := range vmi.Status.VolumeStatus { // also has the claim of a persistent TPM or EFI state
		if v.PersistentVolumeClaimInfo != nil {
			add(v.PersistentVolumeClaimInfo.ClaimName)
		}
	}
	return refs
}

// manifest is the VMI without what KubeVirt has added to it and would refuse in a new one.
func manifest(vmi *virtv1.VirtualMachineInstance) json.RawMessage {
	labels, annotations := maps.Clone(vmi.Labels), maps.Clone(vmi.Annotations)
	for _, reserved := range []string{virtv1.CreatedByLabel, virtv1.MigrationJobLabel, virtv1.NodeNameLabel,
		virtv1.MigrationTargetNodeNameLabel, virtv1.NodeSchedulable, virtv1.InstallStrategyLabel, virtv1.OutdatedLauncherImageLabel} {
		delete(labels, reserved)
	}
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasSuffix(key, "-observed-api-version") })
	data, _ := json.Marshal(virtv1.VirtualMachineInstance{Spec: vmi.Spec, // it has just been decoded from JSON
		ObjectMeta: metav1.ObjectMeta{Namespace: vmi.Namespace, Name: vmi.Name, Labels: labels, Annotations: annotations}})
	return data
}

func convertMachine(vm *virtv1.VirtualMachine) (plan.Machine, bool) {
	strategy, _ := vm.RunStrategy() // it fails only for a spec that admission refuses
	return plan.Machine{Ref: kube.RefOf(vm), Version: vm.ResourceVersion, Policy: vm.Annotations[plan.DrainPolicyAnnotation],
		RunStrategy: string(strategy), UsesRunning: vm.Spec.Running != nil, //nolint:staticcheck // deprecated, but VMs still use it
		Mark: kube.ReadMark[plan.StopMark](vm.Annotations, plan.StopAnnotation)}, true
}

func convertMigration(m *virtv1.VirtualMachineInstanceMigration) (plan.Migration, bool) {
	return plan.Migration{Ref: kube.RefOf(m), UID: string(m.UID), VM: m.Spec.VMIName, Phase: string(m.Status.Phase),
		Deleting: m.DeletionTimestamp != nil, By: m.Annotations[plan.MigrationAnnotation]}, true
}
