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
func (k *virt) openMigrations() map[string]*migrationObject {
	open := map[string]*migrationObject{}
	for _, m := range k.migrations.list() {
		if first := open[m.Spec.VMIName]; !k.ended[m.UID] && (first == nil || m.CreationTimestamp.Before(&first.CreationTimestamp)) {
			open[m.Spec.VMIName] = m
		}
	}
	return open
}

// createMigration leaves the target to the scheduler if node is empty.
func (k *virt) createMigration(name, prefix, node string) {
	object := &migrationObject{TypeMeta: kubevirtType("VirtualMachineInstanceMigration"), ObjectMeta: metav1.ObjectMeta{GenerateName: prefix},
		Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: name}}
	if node != "" {
		object.Spec.AddedNodeSelector = map[string]string{corev1.LabelHostname: node}
	}
	_, err := k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Create(k.lab.t.Context(), object, metav1.CreateOptions{})
	k.lab.failed(err)
}

func (k *virt) stepMigration(v *vm, open *migrationObject) {
	if v.migration == nil && open != nil {
		v.migration = &migration{object: open}
		v.now.Attempts++
		k.setMigrationPhase(v.migration, virtv1.MigrationPending)
	}
	switch m := v.migration; {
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
		m.target, m.createdAt = k.lab.createPod(k.targetLauncher(v)), time.Now()
		k.setMigrationPhase(m, virtv1.MigrationScheduling)
	}
}

func (k *virt) hasSlot(node string) bool {
	var here, everywhere int
	for _, v := range k.vms {
		if v.migration != nil && v.migration.target != nil {
			everywhere++
			here += choose(v.now.Node == node, 1, 0)
		}
	}
	return here < migrationsPerNode && everywhere < migrationsPerCluster
}

func (k *virt) targetLauncher(v *vm) *corev1.Pod {
	pod, request := k.launcher(v, ""), v.migration.object
	pod.Spec.NodeSelector = labels.Merge(request.Spec.AddedNodeSelector, pod.Spec.NodeSelector)
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{virtv1.CreatedByLabel: string(v.instance.uid)}}}}}}
	pod.Labels[virtv1.MigrationJobLabel], pod.Annotations[heldAnnotation] = string(request.UID), "true"
	return pod
}

func (k *virt) stepTransfer(v *vm, m *migration) {
	l := k.lab
	target, _ := l.lookup(m.target)
	if target != nil {
		m.node = target.Spec.NodeName
	}
	switch {
	case l.ending(m.target) || m.node == "" && l.due(m.createdAt.Add(unschedulableTimeout)):
		k.endMigration(v, virtv1.MigrationFailed)
	case target == nil || !l.isUp(m.node):
	case !ready(target):
		if disk := l.volume(v.Name); disk == nil || l.storage.startMigration(disk, m.node) {
			l.setPhase(target, corev1.PodRunning)
		}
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

func (k *virt) startTransfer(v *vm, m *migration) {
	m.startedAt = time.Now()
	v.instance.migration = &virtv1.VirtualMachineInstanceMigrationState{MigrationUID: m.object.UID, StartTimestamp: new(metav1.Now()),
		SourceNode: v.now.Node, SourcePod: v.instance.pod.name, TargetNode: m.node, TargetPod: m.target.name, Mode: virtv1.MigrationPreCopy}
	k.setMigrationPhase(m, virtv1.MigrationRunning)
	k.lab.note("%s starts to migrate to %s", v.Name, m.node)
	k.lab.wakeModels()
}

func (k *virt) switchOver(v *vm, m *migration) {
	source, _ := k.lab.lookup(v.instance.pod)
	v.instance.pod = m.target
	v.now.Migrations++
	k.moveGuest(v, m.node)
	k.endMigration(v, virtv1.MigrationSucceeded)
	if source != nil {
		k.lab.setPhase(source, corev1.PodSucceeded) // it stays on the node
	}
}

func (k *virt) endMigration(v *vm, phase virtv1.VirtualMachineInstanceMigrationPhase) {
	l, m, succeeded := k.lab, v.migration, phase == virtv1.MigrationSucceeded
	if m == nil {
		return
	}
	v.migration, k.ended[m.object.UID] = nil, true
	if disk := l.volume(v.Name); disk != nil {
		l.storage.endMigration(disk, succeeded)
	}
	if !m.startedAt.IsZero() {
		state := v.instance.migration
		state.Completed, state.Failed, state.EndTimestamp = true, !succeeded, new(metav1.Now())
	}
	if !succeeded {
		l.removePod(m.target)
	}
	k.reportInstance(v)
	k.setMigrationPhase(m, phase)
	l.note("%s %s", v.Name, choose(succeeded, "has moved live to "+m.node, "did not migrate"))
	l.wakeModels()
}

func (k *virt) setMigrationPhase(m *migration, phase virtv1.VirtualMachineInstanceMigrationPhase) {
	if k.migrations.gone(m.object.UID) {
		return
	}
	_, err := k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Patch(k.lab.t.Context(), m.object.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase), metav1.PatchOptions{}, "status")
	k.lab.failed(err)
}
