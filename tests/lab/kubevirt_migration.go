package lab

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	virtv1 "kubevirt.io/api/core/v1"
)

const (
	userMigration       = "user-"
	evacuationMigration = "kubevirt-evacuation-"

	migrationsPerNode    = 2
	migrationsPerCluster = 5
	unschedulableTimeout = 15 * time.Second // 300 s upstream
	evacuationRetry      = 2 * time.Second  // 20 s and more upstream
)

type migrationObject = virtv1.VirtualMachineInstanceMigration

// migration is the one that a VM is working on.
type migration struct {
	object    *migrationObject
	target    *podRef // nil while it waits for a slot
	node      string  // of the target, once it is bound
	createdAt time.Time
	startedAt time.Time
}

// openMigrations returns each VM's oldest migration that has not ended.
func (k *kubevirtModel) openMigrations() map[string]*migrationObject {
	open := map[string]*migrationObject{}
	for _, m := range k.migrations.list() {
		if first := open[m.Spec.VMIName]; !k.ended[m.UID] && (first == nil || m.CreationTimestamp.Before(&first.CreationTimestamp)) {
			open[m.Spec.VMIName] = m
		}
	}
	return open
}

// createMigration leaves the target to the scheduler if node is empty.
func (k *kubevirtModel) createMigration(name, prefix, node string) {
	object := &migrationObject{TypeMeta: kubevirtType("VirtualMachineInstanceMigration"), ObjectMeta: metav1.ObjectMeta{GenerateName: prefix},
		Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: name}}
	if node != "" {
		object.Spec.AddedNodeSelector = map[string]string{corev1.LabelHostname: node}
	}
	_, err := k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Create(k.lab.t.Context(), object, metav1.CreateOptions{})
	k.lab.failed(err)
}

func (k *kubevirtModel) stepMigration(v *vm, open *migrationObject) {
	if v.migration == nil && open != nil {
		v.migration = &migration{object: open}
		v.now.Attempts++
		k.setMigrationPhase(v.migration, virtv1.MigrationPending)
	}
	m := v.migration
	switch {
	case m == nil:
		if v.now.Evacuating && v.Strategy != virtv1.EvictionStrategyExternal && k.lab.due(v.retryAt) {
			v.retryAt = time.Now().Add(evacuationRetry)
			k.createMigration(v.Name, evacuationMigration, "")
		}
	case k.migrations.gone(m.object.UID) || v.instance == nil || v.instance.final():
		k.endMigration(v, virtv1.MigrationFailed)
	case m.target != nil:
		k.stepTransfer(v, m)
	case v.now.Node != "" && k.hasSlot(v.now.Node):
		m.target = k.lab.createPod(k.targetLauncher(v))
		m.createdAt = time.Now()
		k.setMigrationPhase(m, virtv1.MigrationScheduling)
	}
}

func (k *kubevirtModel) hasSlot(node string) bool {
	var here, everywhere int
	for _, v := range k.vms {
		if v.migration != nil && v.migration.target != nil {
			everywhere++
			if v.now.Node == node {
				here++
			}
		}
	}
	return here < migrationsPerNode && everywhere < migrationsPerCluster
}

func (k *kubevirtModel) targetLauncher(v *vm) *corev1.Pod {
	pod := k.launcher(v, "")
	request := v.migration.object
	pod.Spec.NodeSelector = labels.Merge(request.Spec.AddedNodeSelector, pod.Spec.NodeSelector)
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{virtv1.CreatedByLabel: string(v.instance.uid)}}}}}}
	pod.Labels[virtv1.MigrationJobLabel] = string(request.UID)
	pod.Annotations[heldAnnotation] = "true"
	return pod
}

func (k *kubevirtModel) stepTransfer(v *vm, m *migration) {
	l := k.lab
	target, _ := l.cachedPod(m.target)
	if target != nil {
		m.node = target.Spec.NodeName
	}
	switch {
	case l.podEnds(m.target) || m.node == "" && l.due(m.createdAt.Add(unschedulableTimeout)):
		k.endMigration(v, virtv1.MigrationFailed)
	case target == nil || !l.isUp(m.node):
	case !ready(target):
		k.startTarget(v, target)
	case m.startedAt.IsZero():
		k.startTransfer(v, m)
	case k.paused || !l.due(m.startedAt.Add(v.MigrationTime)):
	case v.FailFirst > 0:
		v.FailFirst--
		k.endMigration(v, virtv1.MigrationFailed)
	default:
		k.switchOver(v, m)
	}
}

// startTarget starts the target pod once the VM's volume is attached to its node too.
func (k *kubevirtModel) startTarget(v *vm, target *corev1.Pod) {
	l := k.lab
	if disk := l.volume(v.Name); disk != nil {
		l.storage.startMigration(disk, target.Spec.NodeName)
		if disk.migrating != target.Spec.NodeName {
			return
		}
	}
	l.setPhase(target, corev1.PodRunning)
}

func (k *kubevirtModel) startTransfer(v *vm, m *migration) {
	m.startedAt = time.Now()
	v.instance.migration = &virtv1.VirtualMachineInstanceMigrationState{MigrationUID: m.object.UID, StartTimestamp: new(metav1.Now()),
		SourceNode: v.now.Node, SourcePod: v.instance.pod.name, TargetNode: m.node, TargetPod: m.target.name, Mode: virtv1.MigrationPreCopy}
	k.setMigrationPhase(m, virtv1.MigrationRunning)
	k.lab.logEvent("%s starts to migrate to %s", v.Name, m.node)
	k.lab.wakeModels()
}

func (k *kubevirtModel) switchOver(v *vm, m *migration) {
	source, _ := k.lab.cachedPod(v.instance.pod)
	v.instance.pod = m.target
	v.now.Migrations++
	k.moveGuest(v, m.node)
	k.endMigration(v, virtv1.MigrationSucceeded)
	if source != nil {
		k.lab.setPhase(source, corev1.PodSucceeded) // it stays on the node
	}
}

func (k *kubevirtModel) endMigration(v *vm, phase virtv1.VirtualMachineInstanceMigrationPhase) {
	l := k.lab
	m := v.migration
	succeeded := phase == virtv1.MigrationSucceeded
	if m == nil {
		return
	}
	v.migration = nil
	k.ended[m.object.UID] = true
	if disk := l.volume(v.Name); disk != nil {
		l.storage.endMigration(disk, succeeded)
	}
	if !m.startedAt.IsZero() {
		state := v.instance.migration
		state.Completed = true
		state.Failed = !succeeded
		state.EndTimestamp = new(metav1.Now())
	}
	if !succeeded {
		l.removePod(m.target)
	}
	k.reportInstance(v)
	k.setMigrationPhase(m, phase)
	l.logEvent("%s %s", v.Name, choose(succeeded, "has moved live to "+m.node, "did not migrate"))
	l.wakeModels()
}

func (k *kubevirtModel) setMigrationPhase(m *migration, phase virtv1.VirtualMachineInstanceMigrationPhase) {
	if k.migrations.gone(m.object.UID) {
		return
	}
	_, err := k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Patch(k.lab.t.Context(), m.object.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase), metav1.PatchOptions{}, "status")
	k.lab.failed(err)
}
