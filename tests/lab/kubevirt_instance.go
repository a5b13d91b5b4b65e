package lab

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

const noFinalizers = `{"metadata": {"finalizers": null}}`

// instance is one VMI, from its creation until its finalizer goes.
type instance struct {
	uid       types.UID
	spec      virtv1.VirtualMachineInstanceSpec
	phase     virtv1.VirtualMachineInstancePhase
	lastNode  string
	deleted   bool
	pod       *podRef
	launchers []*podRef // pod, a migration's target, and those that migrations have left behind
	hotplug   *podRef
	stopAt    time.Time                                    // when the guest will have shut down
	migration *virtv1.VirtualMachineInstanceMigrationState // the latest that virt-handler was given
	reported  []byte
}

func (i *instance) final() bool { return i.phase == virtv1.Succeeded || i.phase == virtv1.Failed }

// instanceReport is the part of a VMI that KubeVirt's controllers write.
type instanceReport struct {
	Metadata metav1.ObjectMeta                   `json:"metadata"`
	Status   virtv1.VirtualMachineInstanceStatus `json:"status"`
}

func (k *kubevirtModel) createInstance(v *vm, template *virtv1.VirtualMachineInstanceTemplateSpec, owner []metav1.OwnerReference) {
	if v.Invalid && v.placed {
		return
	}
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
	case i.deleted && gone && (i.final() || i.pod == nil):
		k.releaseInstance(v)
	case i.final():
	case i.pod == nil:
		node := choose(v.placed, "", v.Node)
		i.pod = k.createLauncher(v, k.launcher(v, node))
		v.placed = true
	case pod == nil || pod.DeletionTimestamp != nil:
	case i.deleted:
		l.failed(l.Kube.CoreV1().Pods(Namespace).Delete(l.t.Context(), pod.Name, metav1.DeleteOptions{}))
	case v.now.Node == "" && ready(pod) && l.isUp(pod.Spec.NodeName):
		i.phase = virtv1.Running
		k.moveGuest(v, pod.Spec.NodeName)
		l.logEvent("%s runs on %s", v.Name, v.now.Node)
	}
}

// stepGuest shuts the guest down when its launcher is deleted, which needs no controller.
func (k *kubevirtModel) stepGuest(v *vm) {
	l := k.lab
	i := v.instance
	if i == nil || i.final() || i.pod == nil {
		return
	}
	_, gone := l.cachedPod(i.pod)
	switch {
	case !l.podEnds(i.pod):
		if i.hotplug != nil && l.podEnds(i.hotplug) {
			l.harm(DiskYanked, v.Name)
			i.hotplug = nil
		}
	case v.now.Node == "":
		k.endGuest(v, virtv1.Failed)
	case i.stopAt.IsZero():
		i.stopAt = time.Now().Add(v.ShutdownTime)
		l.wakeModels()
	case gone || l.due(i.stopAt):
		v.now.Stops++
		l.logEvent("%s has shut down", v.Name)
		k.endGuest(v, virtv1.Succeeded)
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
	v.instance.phase = phase
	k.moveGuest(v, "")
	k.lab.wakeModels()
}

func (k *kubevirtModel) releaseInstance(v *vm) {
	l := k.lab
	for _, pod := range v.instance.launchers {
		l.removePod(pod)
	}
	if !k.instances.gone(v.instance.uid) {
		_, err := l.KubeVirt.VirtualMachineInstances(Namespace).Patch(l.t.Context(), v.Name, types.MergePatchType,
			[]byte(noFinalizers), metav1.PatchOptions{})
		l.failed(err)
	}
	k.ended[v.instance.uid] = true
	v.instance = nil
	l.wakeModels()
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
	if pod, _ := k.lab.cachedPod(i.pod); pod != nil && unschedulable(pod) != nil {
		refusal := unschedulable(pod)
		report.Status.Conditions = append(report.Status.Conditions, virtv1.VirtualMachineInstanceCondition{
			Type: virtv1.VirtualMachineInstanceConditionType(refusal.Type), Status: refusal.Status, Reason: refusal.Reason, Message: refusal.Message})
	}
	report.Status.ActivePods = k.activePods(i)
	if v.now.Evacuating {
		report.Status.EvacuationNodeName = v.now.Node
	}
	if m := v.migration; m != nil && m.state != nil {
		report.Metadata.Labels[virtv1.MigrationTargetNodeNameLabel] = m.node
	}
	patchChange(k.lab, k.lab.KubeVirt.VirtualMachineInstances(Namespace), v.Name, &i.reported, marshal(k.lab, report))
	k.labelLauncher(i)
}

// labelLauncher tells on the launcher in which the guest runs where that is, as virt-controller does.
func (k *kubevirtModel) labelLauncher(i *instance) {
	pod, _ := k.lab.cachedPod(i.pod)
	if pod == nil || pod.Spec.NodeName != i.lastNode || pod.Labels[virtv1.NodeNameLabel] == i.lastNode {
		return
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, virtv1.NodeNameLabel, i.lastNode)
	_, err := k.lab.Kube.CoreV1().Pods(Namespace).Patch(k.lab.t.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	k.lab.failed(err)
}

// activePods gives the node of each launcher that has one, finished or not.
func (k *kubevirtModel) activePods(i *instance) map[types.UID]string {
	i.launchers = slices.DeleteFunc(i.launchers, func(ref *podRef) bool { return k.lab.pods.gone(ref.uid) })
	nodes := map[types.UID]string{}
	for _, ref := range i.launchers {
		if pod, _ := k.lab.cachedPod(ref); pod != nil && pod.Spec.NodeName != "" {
			nodes[ref.uid] = pod.Spec.NodeName
		}
	}
	return nodes
}
