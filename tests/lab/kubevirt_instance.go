package lab

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

// instance is one VMI, from its creation until its finalizer goes.
type instance struct {
	uid       types.UID
	spec      virtv1.VirtualMachineInstanceSpec
	phase     virtv1.VirtualMachineInstancePhase
	lastNode  string
	deleted   bool
	pod       *podRef
	hotplug   *podRef
	migration *virtv1.VirtualMachineInstanceMigrationState // the latest that began to transfer
	reported  []byte
}

func (i *instance) final() bool { return i.phase == virtv1.Succeeded || i.phase == virtv1.Failed }

// instanceReport is the part of a VMI that KubeVirt's controllers write.
type instanceReport struct {
	Metadata metav1.ObjectMeta                   `json:"metadata"`
	Status   virtv1.VirtualMachineInstanceStatus `json:"status"`
}

func (k *kubevirtModel) createInstance(v *vm, template *virtv1.VirtualMachineInstanceTemplateSpec, owner []metav1.OwnerReference) {
	created, err := k.lab.KubeVirt.VirtualMachineInstances(Namespace).Create(k.lab.t.Context(), &virtv1.VirtualMachineInstance{
		TypeMeta: kubevirtType("VirtualMachineInstance"), Spec: template.Spec,
		ObjectMeta: metav1.ObjectMeta{Name: v.Name, OwnerReferences: owner, Labels: template.ObjectMeta.Labels, Annotations: template.ObjectMeta.Annotations},
	}, metav1.CreateOptions{})
	if !k.lab.failed(err) {
		k.adopt(v, created)
	}
}

func (k *kubevirtModel) adopt(v *vm, vmi *virtv1.VirtualMachineInstance) {
	v.startRequested = false
	v.instance = &instance{uid: vmi.UID, spec: vmi.Spec, phase: virtv1.Scheduling, reported: marshal(k.lab, instanceReport{Status: vmi.Status})}
	k.reportInstance(v)
}

func (k *kubevirtModel) deleteInstance(v *vm) {
	if !v.instance.deleted {
		v.instance.deleted = true
		k.lab.failed(k.lab.KubeVirt.VirtualMachineInstances(Namespace).Delete(k.lab.t.Context(), v.Name,
			metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(v.instance.uid))}))
	}
}

func (k *kubevirtModel) stepInstance(v *vm) {
	l := k.lab
	cached := k.instances.get(Namespace, v.Name)
	if v.instance == nil {
		if cached == nil || k.ended[cached.UID] {
			return
		}
		k.adopt(v, cached) // someone has made an ownerless VMI again
	}
	i := v.instance
	if k.instances.gone(i.uid) || cached != nil && cached.UID == i.uid && cached.DeletionTimestamp != nil {
		i.deleted = true
	}
	pod, gone := l.cachedPod(i.pod)
	switch {
	case i.deleted && (i.final() || i.pod == nil):
		k.releaseInstance(v)
	case i.final():
	case i.pod == nil:
		node := choose(v.placed, "", v.Node)
		i.pod = l.createPod(k.launcher(v, node))
		v.placed = true
	case gone && v.now.Node == "":
		k.endGuest(v, virtv1.Failed)
	case gone:
		v.now.Stops++
		l.logEvent("%s has shut down", v.Name)
		k.endGuest(v, virtv1.Succeeded)
	case pod == nil || pod.DeletionTimestamp != nil:
	case i.deleted:
		l.failed(l.Kube.CoreV1().Pods(Namespace).Delete(l.t.Context(), pod.Name, metav1.DeleteOptions{}))
	case v.now.Node == "" && ready(pod) && l.isUp(pod.Spec.NodeName):
		i.phase = virtv1.Running
		k.moveGuest(v, pod.Spec.NodeName)
		l.logEvent("%s runs on %s", v.Name, v.now.Node)
	case i.hotplug != nil && l.podEnds(i.hotplug):
		l.harm(DiskYanked, v.Name)
		i.hotplug = nil
	}
}

// moveGuest records where the guest runs, if anywhere, and takes its hot-plug pod along.
func (k *kubevirtModel) moveGuest(v *vm, node string) {
	i := v.instance
	v.now.Node = node
	v.now.Evacuating = false
	k.lab.removePod(i.hotplug)
	i.hotplug = nil
	if node == "" {
		return
	}
	i.lastNode = node
	if v.Hotplug {
		i.hotplug = k.lab.createPod(&corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, ObjectMeta: metav1.ObjectMeta{
			GenerateName: "hp-volume-", Namespace: Namespace, Labels: map[string]string{virtv1.AppLabel: "hotplug-disk"},
			OwnerReferences: controlledBy("v1", "Pod", i.pod.name, i.pod.uid)}})
	}
}

// endGuest leaves a finished VMI, which stays until someone deletes it.
func (k *kubevirtModel) endGuest(v *vm, phase virtv1.VirtualMachineInstancePhase) {
	k.endMigration(v, virtv1.MigrationFailed)
	k.lab.removePod(v.instance.pod)
	v.instance.phase = phase
	v.instance.pod = nil
	k.moveGuest(v, "")
	k.lab.wakeModels()
}

func (k *kubevirtModel) releaseInstance(v *vm) {
	l := k.lab
	if !k.instances.gone(v.instance.uid) {
		_, err := l.KubeVirt.VirtualMachineInstances(Namespace).Patch(l.t.Context(), v.Name, types.MergePatchType,
			[]byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		l.failed(err)
	}
	k.ended[v.instance.uid] = true
	v.instance = nil
	l.wakeModels()
}

func (k *kubevirtModel) launcher(v *vm, node string) *corev1.Pod {
	i := v.instance
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: launcherPrefix + v.Name + "-", Namespace: Namespace,
			OwnerReferences: controlledBy(virtv1.GroupVersion.String(), "VirtualMachineInstance", v.Name, i.uid),
			Labels:          map[string]string{virtv1.AppLabel: "virt-launcher", virtv1.CreatedByLabel: string(i.uid)},
			Annotations:     map[string]string{virtv1.DomainAnnotation: v.Name, stopTimeAnnotation: v.ShutdownTime.String()}},
		Spec: corev1.PodSpec{NodeName: node, NodeSelector: labels.Merge(i.spec.NodeSelector, labels.Set{virtv1.NodeSchedulable: "true"}),
			Volumes: []corev1.Volume{{Name: "private", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}},
	}
	if len(i.spec.Volumes) > 0 {
		pod.Spec.Volumes = append(pod.Spec.Volumes, mount(v.Name))
	}
	return pod
}

func (k *kubevirtModel) reportInstance(v *vm) {
	i := v.instance
	if i == nil || k.instances.gone(i.uid) {
		return
	}
	report := instanceReport{
		Metadata: metav1.ObjectMeta{Finalizers: []string{virtv1.VirtualMachineInstanceFinalizer}, Labels: map[string]string{}},
		Status:   virtv1.VirtualMachineInstanceStatus{Phase: i.phase, NodeName: i.lastNode, MigrationState: i.migration},
	}
	if i.lastNode != "" {
		report.Metadata.Labels[virtv1.NodeNameLabel] = i.lastNode
		report.Status.Conditions = []virtv1.VirtualMachineInstanceCondition{
			{Type: virtv1.VirtualMachineInstanceReady, Status: choose(i.final(), corev1.ConditionFalse, corev1.ConditionTrue)},
			{Type: virtv1.VirtualMachineInstanceIsMigratable, Status: choose(v.HostDevice, corev1.ConditionFalse, corev1.ConditionTrue),
				Reason: choose(v.HostDevice, virtv1.VirtualMachineInstanceReasonHostDeviceNotMigratable, "")},
		}
	}
	if v.now.Node != "" {
		report.Status.ActivePods = map[types.UID]string{i.pod.uid: v.now.Node}
	}
	if v.now.Evacuating {
		report.Status.EvacuationNodeName = v.now.Node
	}
	if m := v.migration; m != nil && !m.startedAt.IsZero() {
		report.Metadata.Labels[virtv1.MigrationTargetNodeNameLabel] = m.node
	}
	patchChange(k.lab, k.lab.KubeVirt.VirtualMachineInstances(Namespace), v.Name, &i.reported, marshal(k.lab, report))
}
