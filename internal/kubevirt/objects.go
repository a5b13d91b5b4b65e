package kubevirt

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"

	"github.com/zedkube/zedkube/internal/kube"
	"github.com/zedkube/zedkube/internal/plan"
)

type settings struct {
	perNode, perCluster int
	strategy            string
	selector            map[string]string // of every launcher
}

type instance struct {
	plan.VM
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
		vm.Manifest = object.manifest()
	} else {
		vm.HasMachine = owner.Kind == virtv1.VirtualMachineGroupVersionKind.Kind
	}
	return instance{VM: vm, placement: kube.NewPlacement(vmi.Spec.NodeSelector, vmi.Spec.Affinity, vmi.Spec.Tolerations),
		hostModel: vmi.Spec.Domain.CPU != nil && vmi.Spec.Domain.CPU.Model == virtv1.CPUModeHostModel}, true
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
