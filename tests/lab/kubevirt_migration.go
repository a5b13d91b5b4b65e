package lab

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

const (
	userMigration       = "user-"
	evacuationMigration = "kubevirt-evacuation-"

	migrationsPerNode    = 2
	migrationsPerCluster = 5
	unschedulableTimeout = 300 * time.Second
	evacuationRetry      = 2 * time.Second // 20 s and more upstream
	abortTime            = 300 * time.Millisecond
	// preparationTime is how long each phase between Scheduling and Running lasts. It is part of VM.MigrationTime.
	preparationTime = 50 * time.Millisecond
)

type migrationObject = virtv1.VirtualMachineInstanceMigration

// migration is one VirtualMachineInstanceMigration, from when its VM takes it up until it is gone.
type migration struct {
	object    *migrationObject
	phase     virtv1.VirtualMachineInstanceMigrationPhase
	overQuota bool
	target    *podRef // nil while it waits for a slot
	node      string  // of the target, once it is bound
	// state is nil until virt-controller hands the migration to virt-handler.
	state *virtv1.VirtualMachineInstanceMigrationState

	createdAt time.Time // of the target
	readyAt   time.Time // of the target
	deletedAt time.Time

	reported []byte
	released bool // its finalizer is gone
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

// createMigration passes by the webhooks, so it adds what the mutating one would.
func (k *kubevirtModel) createMigration(name, prefix string, selector map[string]string) {
	object := &migrationObject{TypeMeta: kubevirtType("VirtualMachineInstanceMigration"), ObjectMeta: metav1.ObjectMeta{GenerateName: prefix},
		Spec: virtv1.VirtualMachineInstanceMigrationSpec{VMIName: name, AddedNodeSelector: selector}}
	addMigrationDefaults(object)
	_, err := k.lab.KubeVirt.VirtualMachineInstanceMigrations(Namespace).Create(k.lab.t.Context(), object, metav1.CreateOptions{})
	k.lab.failed(err)
}

func (k *kubevirtModel) stepMigration(v *vm, open *migrationObject) {
	if v.migration == nil && open != nil && !k.ended[open.UID] {
		v.migration = &migration{object: open, phase: virtv1.MigrationPending, reported: []byte("{}")}
		v.now.Attempts++
		k.lab.wakeModels()
		return
	}
	m := v.migration
	if m == nil {
		k.evacuate(v)
		return
	}
	if cached := k.migrations.get(Namespace, m.object.Name); cached != nil && cached.UID == m.object.UID {
		m.object = cached
	}
	if m.deletedAt.IsZero() && k.isDeleted(m) {
		m.deletedAt = time.Now()
	}
	switch {
	case v.instance == nil || v.instance.final() || k.isAborted(v, m):
		k.endMigration(v, virtv1.MigrationFailed)
	case m.target != nil:
		k.stepTarget(v, m)
	case v.now.Node != "" && k.hasSlot(v.now.Node):
		k.createTarget(v, m)
	}
}

func (k *kubevirtModel) evacuate(v *vm) {
	if v.now.Evacuating && v.Strategy != virtv1.EvictionStrategyExternal && k.lab.due(v.retryAt) {
		v.retryAt = time.Now().Add(evacuationRetry)
		k.createMigration(v.Name, evacuationMigration, nil)
	}
}

func (k *kubevirtModel) isDeleted(m *migration) bool {
	cached := k.migrations.get(Namespace, m.object.Name)
	return k.migrations.gone(m.object.UID) || cached != nil && cached.UID == m.object.UID && cached.DeletionTimestamp != nil
}

// isAborted reports whether the migration's deletion has taken effect. Once virt-handler has it, that takes time.
func (k *kubevirtModel) isAborted(v *vm, m *migration) bool {
	switch {
	case m.deletedAt.IsZero():
		return false
	case m.state == nil:
		return true
	default:
		return !v.TooLateToAbort && k.lab.due(m.deletedAt.Add(abortTime))
	}
}

// hasSlot counts the migrations that have a target pod, scheduled or not.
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

// createTarget leaves a migration that the quota refuses Pending, with no time limit.
func (k *kubevirtModel) createTarget(v *vm, m *migration) {
	m.overQuota = v.OverQuota
	if m.overQuota {
		return
	}
	m.target = k.createLauncher(v, k.targetLauncher(v))
	m.createdAt = time.Now()
	m.phase = virtv1.MigrationScheduling
}

func (m *migration) unschedulableTimeout() time.Duration {
	seconds, err := strconv.Atoi(m.object.Annotations[virtv1.MigrationUnschedulablePodTimeoutSecondsAnnotation])
	if err != nil {
		return unschedulableTimeout
	}
	return time.Duration(seconds) * time.Second
}

func (k *kubevirtModel) stepTarget(v *vm, m *migration) {
	l := k.lab
	target, _ := l.cachedPod(m.target)
	if target != nil {
		m.node = target.Spec.NodeName
	}
	switch {
	case l.podEnds(m.target) || m.node == "" && l.due(m.createdAt.Add(m.unschedulableTimeout())):
		k.endMigration(v, virtv1.MigrationFailed)
	case target == nil || !l.isUp(m.node):
	case !ready(target):
		k.startTarget(v, target)
	case m.phase != virtv1.MigrationRunning:
		k.prepare(v, m)
	case k.paused || !l.due(m.readyAt.Add(v.MigrationTime)):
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
	if disk := l.volume(v.Name); disk != nil && !l.storage.attachTarget(disk, target.Spec.NodeName) {
		return
	}
	l.setPhase(target, corev1.PodRunning)
}

// prepare takes a migration whose target pod is ready to its next phase.
func (k *kubevirtModel) prepare(v *vm, m *migration) {
	l := k.lab
	lasted := func(phases time.Duration) bool { return l.due(m.readyAt.Add(phases * preparationTime)) }
	switch {
	case m.phase == virtv1.MigrationScheduling:
		m.phase = virtv1.MigrationScheduled
		m.readyAt = time.Now()
	case m.phase == virtv1.MigrationScheduled && lasted(1):
		m.phase = virtv1.MigrationPreparingTarget
		m.state = &virtv1.VirtualMachineInstanceMigrationState{MigrationUID: m.object.UID,
			SourceNode: v.now.Node, SourcePod: v.instance.pod.name, TargetNode: m.node, TargetPod: m.target.name}
		v.instance.migration = m.state
	case m.phase == virtv1.MigrationPreparingTarget && lasted(2):
		m.phase = virtv1.MigrationTargetReady
	case m.phase == virtv1.MigrationTargetReady && lasted(3):
		m.phase = virtv1.MigrationRunning
		m.state.StartTimestamp = new(metav1.Now())
		m.state.Mode = virtv1.MigrationPreCopy
		l.logEvent("%s starts to migrate to %s", v.Name, m.node)
	}
}

// switchOver leaves the source pod on its node, finished.
func (k *kubevirtModel) switchOver(v *vm, m *migration) {
	source, _ := k.lab.cachedPod(v.instance.pod)
	v.instance.pod = m.target
	v.now.Migrations++
	k.moveGuest(v, m.node)
	k.endMigration(v, virtv1.MigrationSucceeded)
	k.reportInstance(v)
	k.reportMigrations(v)
	if source != nil {
		k.lab.setPhase(source, corev1.PodSucceeded)
	}
}

func (k *kubevirtModel) endMigration(v *vm, phase virtv1.VirtualMachineInstanceMigrationPhase) {
	l := k.lab
	m := v.migration
	if m == nil {
		return
	}
	succeeded := phase == virtv1.MigrationSucceeded
	m.phase = phase
	v.migration = nil
	v.finished = append(v.finished, m)
	k.ended[m.object.UID] = true
	if disk := l.volume(v.Name); disk != nil {
		l.storage.endMigration(disk, succeeded)
	}
	if m.state != nil {
		m.state.Completed = true
		m.state.Failed = !succeeded
		m.state.EndTimestamp = new(metav1.Now())
	}
	if !succeeded {
		k.endTarget(m)
	}
	l.logEvent("%s %s", v.Name, choose(succeeded, "has moved live to "+m.node, "did not migrate"))
	l.wakeModels()
}

// endTarget deletes the target pod of a migration that has failed early. One that virt-handler has used stays, finished.
func (k *kubevirtModel) endTarget(m *migration) {
	target, _ := k.lab.cachedPod(m.target)
	if m.state == nil || target == nil {
		k.lab.removePod(m.target)
		return
	}
	k.lab.setPhase(target, corev1.PodFailed)
}
