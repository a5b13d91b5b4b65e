package lab

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	virtv1 "kubevirt.io/api/core/v1"
)

const (
	launcherPrefix = "virt-launcher-"
	// launcherExitTime is how long a launcher outlives its guest. Meanwhile the VMI is final, and its pod runs.
	launcherExitTime = 200 * time.Millisecond

	cpuModel    = "EPYC-Rome"
	cpuFeature  = "invtsc"
	machineType = "q35"
)

// launcherSelector is what KubeVirt adds to every launcher's node selector.
func launcherSelector() labels.Set {
	return labels.Set{virtv1.NodeSchedulable: "true", corev1.LabelArchStable: "amd64", virtv1.SupportedMachineTypeLabel + machineType: "true"}
}

// hostCPUSelector is what it adds for a migration's target: the CPU that the guest has started on.
func hostCPUSelector() labels.Set {
	return labels.Set{virtv1.SupportedHostModelMigrationCPU + cpuModel: "true", virtv1.CPUFeatureLabel + cpuFeature: "true",
		virtv1.CPUModelVendorLabel + "AMD": "true"}
}

// virtHandlerLabels are those that virt-handler gives its node. Every node has the same CPU.
func virtHandlerLabels() labels.Set {
	all := labels.Merge(launcherSelector(), hostCPUSelector())
	all[virtv1.HostModelCPULabel+cpuModel] = "true"
	all[virtv1.HostModelRequiredFeaturesLabel+cpuFeature] = "true"
	return all
}

// Launchers returns the VM's launcher pods, finished or not. They must not be changed.
func (l *Lab) Launchers(name string) (pods []*corev1.Pod) {
	for _, pod := range l.pods.list() {
		if pod.Annotations[virtv1.DomainAnnotation] == name {
			pods = append(pods, pod)
		}
	}
	return pods
}

// createLauncher returns nil if that fails.
func (k *kubevirtModel) createLauncher(v *vm, pod *corev1.Pod) *podRef {
	created := k.lab.createPod(pod)
	if created != nil {
		v.instance.launchers = append(v.instance.launchers, created)
	}
	return created
}

// launcher leaves the node to the scheduler if it is empty.
func (k *kubevirtModel) launcher(v *vm, node string) *corev1.Pod {
	i := v.instance
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse(v.Memory)}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: launcherPrefix + v.Name + "-", Namespace: Namespace,
			OwnerReferences: controlledBy(virtv1.GroupVersion.String(), "VirtualMachineInstance", v.Name, i.uid),
			Labels:          map[string]string{virtv1.AppLabel: "virt-launcher", virtv1.CreatedByLabel: string(i.uid)},
			Annotations:     map[string]string{virtv1.DomainAnnotation: v.Name, stopTimeAnnotation: (v.ShutdownTime + launcherExitTime).String()}},
		Spec: corev1.PodSpec{NodeName: node, NodeSelector: labels.Merge(i.spec.NodeSelector, launcherSelector()),
			Containers: []corev1.Container{{Name: "compute", Image: "none", Resources: corev1.ResourceRequirements{Requests: requests}}},
			Affinity:   i.spec.Affinity.DeepCopy(), Volumes: []corev1.Volume{emptyDir("private")}},
	}
	if len(i.spec.Volumes) > 0 {
		pod.Spec.Volumes = append(pod.Spec.Volumes, mount(v.Name))
	}
	return pod
}

// targetLauncher keeps the migration's addedNodeSelector for as long as it lives. No later launcher inherits that.
func (k *kubevirtModel) targetLauncher(v *vm) *corev1.Pod {
	pod := k.launcher(v, "")
	request := v.migration.object
	pod.Spec.NodeSelector = labels.Merge(request.Spec.AddedNodeSelector, pod.Spec.NodeSelector)
	maps.Copy(pod.Spec.NodeSelector, hostCPUSelector())
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: sameNodeAs(virtv1.CreatedByLabel, string(v.instance.uid))}
	pod.Labels[virtv1.MigrationJobLabel] = string(request.UID)
	pod.Annotations[virtv1.MigrationJobNameAnnotation] = request.Name
	pod.Annotations[heldAnnotation] = "true"
	return pod
}

func sameNodeAs(label, value string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: value}}}}
}
