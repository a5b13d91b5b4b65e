package lab

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

func (k *kubevirtModel) add(v *vm) {
	k.vms = append(k.vms, v)
	if v.Ownerless {
		return
	}
	machine := &virtv1.VirtualMachine{TypeMeta: kubevirtType("VirtualMachine"),
		ObjectMeta: metav1.ObjectMeta{Name: v.Name, Annotations: v.MachineAnnotations},
		Spec:       virtv1.VirtualMachineSpec{Template: k.template(v), RunStrategy: &v.RunStrategy}}
	if v.UseRunning {
		machine.Spec.RunStrategy = nil
		machine.Spec.Running = new(true) //nolint:staticcheck // Older VMs still use the field.
	}
	k.lab.ignoreMarks("VirtualMachine", v.Name, v.MachineAnnotations)
	putSpec(k.lab, &v.machine, k.lab.KubeVirt.VirtualMachines(Namespace), machine)
}

func (k *kubevirtModel) template(v *vm) *virtv1.VirtualMachineInstanceTemplateSpec {
	spec := virtv1.VirtualMachineInstanceSpec{EvictionStrategy: &v.Strategy,
		Domain: virtv1.DomainSpec{CPU: &virtv1.CPU{Model: virtv1.CPUModeHostModel}, Machine: &virtv1.Machine{Type: machineType},
			Memory: &virtv1.Memory{Guest: new(resource.MustParse(v.Memory))}}}
	if v.Beside != "" {
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: sameNodeAs("app", v.Beside)}}
	}
	if v.HostDevice || v.Pinned {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: v.Node}
	}
	if k.lab.volume(v.Name) != nil {
		spec.Volumes = []virtv1.Volume{{Name: "root", VolumeSource: virtv1.VolumeSource{PersistentVolumeClaim: &virtv1.PersistentVolumeClaimVolumeSource{
			PersistentVolumeClaimVolumeSource: *mount(v.Name).PersistentVolumeClaim}}}}
	}
	return &virtv1.VirtualMachineInstanceTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: v.Annotations}, Spec: spec}
}

// stepMachine follows syncRunStrategy in virt-controller. For an ownerless VMI, it acts as the user who creates it.
func (k *kubevirtModel) stepMachine(v *vm) {
	if v.Ownerless && v.instance == nil && v.startRequested {
		k.createInstance(v, k.template(v), nil)
	}
	machine := k.machines.get(Namespace, v.Name)
	if machine == nil {
		return
	}
	strategy, err := machine.RunStrategy()
	if k.lab.failed(err) {
		return
	}
	switch {
	case v.instance == nil:
		if v.starts(strategy) {
			k.createInstance(v, machine.Spec.Template, controlledBy(virtv1.GroupVersion.String(), "VirtualMachine", v.Name, machine.UID))
		}
	case strategy == virtv1.RunStrategyHalted, strategy == virtv1.RunStrategyAlways && v.instance.final():
		k.deleteInstance(v)
	case strategy == virtv1.RunStrategyRerunOnFailure && v.instance.final() && !v.instance.deleted:
		v.startRequested = v.instance.phase == virtv1.Failed
		k.deleteInstance(v)
	}
	if k.lab.site.Harvester {
		k.lab.storeRunStrategy(machine, strategy)
	}
	v.seenStrategy = strategy
	k.reportMachine(v)
}

// starts reports whether a VM without a VMI gets one.
func (v *vm) starts(strategy virtv1.VirtualMachineRunStrategy) bool {
	switch strategy {
	case virtv1.RunStrategyAlways, virtv1.RunStrategyOnce:
		return true
	case virtv1.RunStrategyRerunOnFailure:
		return v.startRequested || v.seenStrategy != strategy
	case virtv1.RunStrategyManual:
		return v.startRequested
	default:
		return false
	}
}

func (k *kubevirtModel) reportMachine(v *vm) {
	status := virtv1.VirtualMachineStatus{RunStrategy: v.seenStrategy, Created: v.instance != nil, Ready: v.now.Node != "",
		PrintableStatus: virtv1.VirtualMachineStatusStopped}
	if v.instance != nil && !v.instance.final() {
		status.PrintableStatus = choose(status.Ready, virtv1.VirtualMachineStatusRunning, virtv1.VirtualMachineStatusStarting)
		if pod, _ := k.lab.cachedPod(v.instance.pod); pod != nil && unschedulable(pod) != nil {
			status.PrintableStatus = virtv1.VirtualMachineStatusUnschedulable
		}
	}
	want := marshal(k.lab, struct {
		Status virtv1.VirtualMachineStatus `json:"status"`
	}{status})
	patchChange(k.lab, k.lab.KubeVirt.VirtualMachines(Namespace), v.Name, &v.machine.status, want, "status")
}
