package kubevirt

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

type settings struct {
	perNode, perCluster int
	strategy            string
	selector            map[string]string // of every launcher
}

type instance struct {
	model.VMI
	placement kube.Placement
	hostModel bool // its CPU is that of the node it started on
}

func convertSettings(kv *virtv1.KubeVirt) (s settings, keep bool) {
	config := kv.Spec.Configuration
	if config.EvictionStrategy != nil {
		s.strategy = string(*config.EvictionStrategy)
	}
	if config.DeveloperConfiguration != nil {
		s.selector = config.DeveloperConfiguration.NodeSelectors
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

func convertInstance(object *instanceObject) (instance, bool) {
	vmi := &object.VirtualMachineInstance
	if vmi.IsFinal() {
		return instance{}, false
	}
	vm := model.VMI{Ref: kube.RefOf(vmi), UID: string(vmi.UID), Node: vmi.Status.NodeName, Running: vmi.Status.Phase == virtv1.Running,
		Deleting: vmi.DeletionTimestamp != nil, Policy: vmi.Annotations[model.DrainPolicyAnnotation],
		Evacuating: vmi.Status.EvacuationNodeName != "", Claims: claims(vmi)}
	if vmi.Spec.EvictionStrategy != nil {
		vm.EvictionStrategy = string(*vmi.Spec.EvictionStrategy)
	}
	for _, c := range vmi.Status.Conditions {
		if c.Type == virtv1.VirtualMachineInstanceIsMigratable {
			vm.Migratable, vm.WhyNotMigratable = c.Status == corev1.ConditionTrue, cmp.Or(c.Message, c.Reason)
		}
	}
	if m := vmi.Status.MigrationState; m != nil && !m.Completed && !m.Failed {
		vm.MigrationUID = string(m.MigrationUID)
	}
	if owner := metav1.GetControllerOf(vmi); owner == nil {
		vm.Manifest = object.manifest()
	} else {
		vm.OwnedByVM = owner.Kind == virtv1.VirtualMachineGroupVersionKind.Kind
	}
	return instance{VMI: vm, placement: kube.NewPlacement(vmi.Spec.NodeSelector, vmi.Spec.Affinity, vmi.Spec.Tolerations),
		hostModel: vmi.Spec.Domain.CPU != nil && vmi.Spec.Domain.CPU.Model == virtv1.CPUModeHostModel}, true
}

func claims(vmi *virtv1.VirtualMachineInstance) (refs []model.Ref) {
	add := func(name string) {
		if ref := (model.Ref{Namespace: vmi.Namespace, Name: name}); name != "" && !slices.Contains(refs, ref) {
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
	if keepsState(vmi.Spec.Domain) { // before 1.3 the status names no claims, and this one has a fixed name
		add("persistent-state-for-" + vmi.Name)
	}
	return refs
}

func keepsState(domain virtv1.DomainSpec) bool {
	set := func(flag *bool) bool { return flag != nil && *flag }
	tpm, firmware := domain.Devices.TPM, domain.Firmware
	return tpm != nil && set(tpm.Persistent) ||
		firmware != nil && firmware.Bootloader != nil && firmware.Bootloader.EFI != nil && set(firmware.Bootloader.EFI.Persistent)
}

func convertMachine(vm *virtv1.VirtualMachine) (model.VM, bool) {
	strategy, _ := vm.RunStrategy() // it fails only for a spec that admission refuses
	return model.VM{Ref: kube.RefOf(vm), ResourceVersion: vm.ResourceVersion, Policy: vm.Annotations[model.DrainPolicyAnnotation],
		RunStrategy: string(strategy), UsesRunning: vm.Spec.Running != nil, //nolint:staticcheck // deprecated, but VMs still use it
		Mark: kube.ReadMark[model.StopMark](vm.Annotations, model.StopAnnotation)}, true
}

func convertMigration(m *virtv1.VirtualMachineInstanceMigration) (model.Migration, bool) {
	return model.Migration{Ref: kube.RefOf(m), UID: string(m.UID), VMIName: m.Spec.VMIName, Phase: string(m.Status.Phase),
		Deleting: m.DeletionTimestamp != nil, DrainedNode: m.Annotations[model.MigrationAnnotation]}, true
}
